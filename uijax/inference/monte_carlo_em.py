"""EM with the E-step by Gibbs sampling: Algorithm 2 of the thesis, and two cheaper relatives."""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array, lax

from uijax.inference import gibbs, noise_step
from uijax.inference.beliefs import Beliefs, Rule
from uijax.inference.design import Design
from uijax.inference.driver import Outcome, choose, iterate, placeholder, verdict
from uijax.inference.kernel_step import best_priors, second_moment
from uijax.inference.method import Method, Solution
from uijax.inference.status import Status
from uijax.inference.sweep import precompute, sweep
from uijax.inference.variational import Variational
from uijax.model.parameters import flatten, whole_number


class _Statistics(NamedTuple):
    system: Array  # second moments
    input: Array | None
    others: Array  # the hyperparameters after the M-step of all but the kernels
    log_density: Array
    values: tuple[Array, Array, Array | None]  # the system, the coefficients, the free samples


class _State(NamedTuple):
    key: Array
    chain: gibbs.GibbsState
    statistics: _Statistics
    recent: Array  # the latest hyperparameters, newest first
    iteration: Array
    settled: Array


class MonteCarloEM(Method):
    """Monte Carlo EM, started from the variational fit.

    It stops when the hyperparameters' means over two consecutive windows of iterations differ
    by no more than their own Monte Carlo scatter. The estimates are then the means of
    `final_samples` draws, at the hyperparameters' average.
    """

    samples: int = eqx.field(static=True, default=50)
    burn_in: int = eqx.field(static=True, default=2, kw_only=True)
    final_samples: int = eqx.field(static=True, default=500, kw_only=True)
    window: int = eqx.field(static=True, default=5, kw_only=True)
    overrelaxation: float = eqx.field(static=True, default=gibbs.OVERRELAXATION, kw_only=True)
    max_iterations: int = eqx.field(static=True, default=200, kw_only=True)

    def __check_init__(self) -> None:
        for name, least in (("samples", 1), ("burn_in", 0), ("final_samples", 1), ("window", 2)):
            whole_number(name, getattr(self, name), least, 10**7)
        if not -1 < self.overrelaxation <= 0:
            raise ValueError(f"overrelaxation must be in (-1, 0], not {self.overrelaxation}")

    def gain(self, iteration: Array) -> Array:
        """The weight of the newest statistics."""
        return jnp.ones_like(iteration)

    def solve(self, design: Design, starts: Beliefs, key: Array) -> Outcome[Solution]:
        cache, rebuild = precompute(design), flatten(design.model.hyperparameters())[1]
        start = Variational().solve(design, starts, key).state

        @jax.jit
        def draw(flat: Array, key: Array, chain: gibbs.GibbsState) -> tuple[Any, _Statistics]:
            hyper = rebuild(flat)
            chain, info, found = gibbs.step(
                design, cache, Rule(), hyper, self.overrelaxation, key, chain
            )
            return chain, _Statistics(
                second_moment(found.system, chain.beliefs.system_draw),
                found.input and second_moment(found.input, chain.beliefs.input_draw),
                flatten(noise_step.propose(design, hyper, found))[0],
                info.log_density,
                gibbs.aligned(design, chain, start.found.beliefs.mean),
            )

        def step(state: _State) -> tuple[_State, Array, Array]:
            last = state.settled | (state.iteration == self.max_iterations - 1)
            flat = jnp.where(last, state.recent.mean(0), state.recent[0])
            count, (key, own) = (
                jnp.where(last, self.final_samples, self.samples),
                jax.random.split(state.key),
            )

            def accumulate(index: Array, carry: tuple) -> tuple:
                chain, new = draw(flat, jax.random.fold_in(own, index), carry[0])
                weight = ((index >= self.burn_in) / count).astype(design.dtype)
                return chain, jax.tree.map(lambda total, x: total + weight * x, carry[1], new)

            fresh = state.chain._replace(relaxation=0 * state.chain.relaxation), empty
            chain, new = lax.fori_loop(0, self.burn_in + count, accumulate, fresh)
            gain = jnp.where(last, 1, self.gain(state.iteration.astype(design.dtype)))
            mixed = jax.tree.map(lambda a, b: (1 - gain) * a + gain * b, state.statistics, new)
            hyper = rebuild(mixed.others)
            hyper = hyper._replace(
                system=best_priors(hyper.system, design.system_positions, mixed.system),
                input=best_priors(hyper.input, design.input_positions, mixed.input),
            )
            recent = choose(last, state.recent, jnp.vstack([flatten(hyper)[0], state.recent[:-1]]))
            newer, older = jnp.split(recent, 2)
            scatter = jnp.sqrt(newer.var(0, ddof=1) + older.var(0, ddof=1))
            steady = jnp.all(jnp.abs(newer.mean(0) - older.mean(0)) <= 2 * scatter + self.tolerance)
            settled = steady & (state.iteration + 1 >= 2 * self.window)
            status = verdict(jnp.isfinite(new.log_density), state.settled)
            return (
                _State(key, chain, mixed, recent, state.iteration + 1, settled),
                new.log_density,
                status,
            )

        chain = gibbs.init(design, start.found.beliefs)
        empty = placeholder(draw, start.hyperparameters, key, chain)[1]
        recent = jnp.tile(start.hyperparameters, (2 * self.window, 1))
        first = _State(key, chain, empty, recent, jnp.int32(0), jnp.array(False))
        outcome: Any = iterate(step, first, self.max_iterations, design.dtype)
        flat = outcome.state.recent.mean(0)
        found = sweep(design, cache, Rule(), rebuild(flat), start.found.beliefs)
        status = jnp.where(jnp.isfinite(found.objective), outcome.status, Status.NOT_FINITE.value)
        return outcome._replace(
            state=Solution(flat, found, outcome.state.statistics.values), status=status
        )


class StochasticEM(MonteCarloEM):
    """One draw for each M-step."""

    samples: int = eqx.field(static=True, default=1)
    burn_in: int = eqx.field(static=True, default=0, kw_only=True)
    window: int = eqx.field(static=True, default=50, kw_only=True)
    max_iterations: int = eqx.field(static=True, default=3000, kw_only=True)


class StochasticApproximationEM(MonteCarloEM):
    """A few draws for each M-step, averaged with ever smaller gains after the first window."""

    samples: int = eqx.field(static=True, default=5)
    burn_in: int = eqx.field(static=True, default=0, kw_only=True)
    window: int = eqx.field(static=True, default=15, kw_only=True)
    max_iterations: int = eqx.field(static=True, default=1000, kw_only=True)

    def gain(self, iteration: Array) -> Array:
        return jnp.maximum(1, iteration + 2 - self.window) ** -0.7
