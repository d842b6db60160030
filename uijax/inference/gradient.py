"""Direct ascent of the evidence, or of its variational bound, by any optax optimizer."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import optax
from jax import Array

from uijax.inference.beliefs import Beliefs, Rule
from uijax.inference.design import Design
from uijax.inference.driver import Outcome, choose, iterate, placeholder, verdict
from uijax.inference.method import Ascent, Method, Solution, holding
from uijax.inference.minimize import optax_step
from uijax.inference.sweep import Sweep, precompute, sweep
from uijax.inference.variational import Posterior, Variational
from uijax.model.parameters import flatten

PATIENCE = 40  # steps without a gain; momentum makes the objective swing


class Gradient(Method):
    """Gradient ascent. `optimizer` is an optax optimizer, Adam if left out."""

    optimizer: Any = eqx.field(static=True, default=None)
    tolerance: float = eqx.field(static=True, default=1e-4, kw_only=True)
    max_iterations: int = eqx.field(static=True, default=3000, kw_only=True)

    def fixed_point(self) -> Ascent:
        return Variational()

    def solve(self, design: Design, starts: Beliefs, key: Array) -> Outcome[Solution]:
        optimizer, cache = self.optimizer or optax.adam(0.1, b2=0.99), precompute(design)
        given = design.model.hyperparameters()
        first, rebuild = flatten(given)
        beliefs = jax.tree.map(lambda x: x[0], starts)
        if len(starts.mean) > 1 or starts.centring is not None:
            beliefs = Posterior(max_iterations=5).solve(design, starts, key).state.found.beliefs

        @jax.jit
        def cost(flat: Array, beliefs: Beliefs) -> tuple[Array, Sweep]:
            found = sweep(
                design, cache, Rule(inner_steps=None), holding(rebuild(flat), given), beliefs
            )
            return -found.objective, found

        def step(state: tuple) -> tuple[tuple, Array, Array]:
            flat, memory, beliefs, best, mark, waited = state
            if beliefs.system_parameters is not None or beliefs.input_parameters is not None:
                beliefs = sweep(design, cache, Rule(), rebuild(flat), beliefs).beliefs
            (value, found), gradient = jax.value_and_grad(cost, has_aux=True)(flat, beliefs)
            best = choose(found.objective > best.found.objective, Solution(flat, found), best)
            gained = found.objective > mark + jnp.maximum(self.tolerance, found.rounding)
            mark, waited = (
                jnp.where(gained, found.objective, mark),
                jnp.where(gained, 0, waited + 1),
            )
            flat, memory = optax_step(
                optimizer, lambda x: cost(x, beliefs)[0], flat, memory, value, gradient
            )
            # Standing still counts only near the best value; a diverging optimizer is far from it.
            near = best.found.objective - found.objective < 0.1
            status = verdict(
                jnp.isfinite(best.found.objective),
                near & (waited > PATIENCE),
                waited > 10 * PATIENCE,
            )
            return (flat, memory, found.beliefs, best, mark, waited), found.objective, status

        empty = placeholder(cost, first, beliefs)[1]
        lowest = empty.objective - jnp.inf
        nothing = Solution(first, empty._replace(objective=lowest))
        state = first, optimizer.init(first), beliefs, nothing, lowest, jnp.int32(0)
        outcome: Any = iterate(step, state, self.max_iterations, design.dtype)
        return outcome._replace(state=outcome.state[3])
