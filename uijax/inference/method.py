"""What methods share: their interface, and the ascent of those that are deterministic."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array, lax

from uijax.inference.beliefs import Beliefs, Rule
from uijax.inference.design import Design
from uijax.inference.driver import Evaluation, Outcome, ascend, choose
from uijax.inference.start import input_power, output_power
from uijax.inference.sweep import Sweep, is_exact, precompute, sweep
from uijax.model.data import Data
from uijax.model.inputs import Subspace, Unseen
from uijax.model.model import Hyperparameters, Model
from uijax.model.noise import Autoregressive
from uijax.model.parameters import flatten, log_of, whole_number

SCOUTING = 3  # sweeps given to each of several starts


class Solution(NamedTuple):
    hyperparameters: Array  # flattened
    found: Sweep
    averages: tuple[Array, Array, Array | None] | None = (
        None  # a chain's system, coefficients, deviation
    )

    def hyper(self, design: Design) -> Hyperparameters:
        return flatten(design.model.hyperparameters())[1](self.hyperparameters)


class Method(eqx.Module):
    """A way to fit a model. `tolerance` is the gain in log evidence that counts as none."""

    tolerance: float = eqx.field(static=True, default=1e-2, kw_only=True)
    max_iterations: int = eqx.field(static=True, default=1000, kw_only=True)
    calibrates: ClassVar[bool] = True  # whether the data set the scales at which it starts

    def __check_init__(self) -> None:
        log_of("tolerance", self.tolerance)
        whole_number("max_iterations", self.max_iterations, 1, 10**6)

    def rule(self, model: Model) -> Rule:
        return Rule()

    def prepare(self, model: Model, data: Data, key: Array) -> Model:
        """The model as this method sees it."""
        return model

    def fixed_point(self) -> "Ascent | None":
        """An ascent that stands still at this method's solution: derivatives go through it."""
        return None

    def solve(self, design: Design, starts: Beliefs, key: Array) -> Outcome[Solution]:
        """`starts` are stacked along a first axis."""
        raise NotImplementedError


class Ascent(Method):
    """Sweep, propose better hyperparameters, and repeat. A subclass defines `propose`."""

    accelerate: bool = eqx.field(static=True, default=True, kw_only=True)
    monotone: ClassVar[bool] = True
    second_order: ClassVar[bool] = False

    def propose(
        self, design: Design, hyper: Hyperparameters, found: Sweep
    ) -> tuple[Hyperparameters, Array]:
        """Better hyperparameters, and the gain they promise, or zero if that is not known."""
        raise NotImplementedError

    def fixed_point(self) -> "Ascent":
        return self

    def solve(self, design: Design, starts: Beliefs, key: Array) -> Outcome[Solution]:
        cache, rule, units = precompute(design), self.rule(design.model), _units(design)
        first, rebuild = flatten(design.model.hyperparameters())
        newton = self.second_order and _promise_is_whole(design)

        tolerance: Any = self.tolerance
        if newton:  # the error squares at each step, so the last digits cost next to nothing
            tolerance /= 20
        elif isinstance(design.model.input, Subspace | Unseen):
            tolerance /= 10  # a filter that system and input could both hold changes hands slowly
        elif rule.point_input and not rule.modal_weights and design.samples is not None:
            tolerance *= 1 + design.samples.free.sum(dtype=design.dtype)  # each is a parameter

        def pack(hyperparameters: Array, beliefs: Beliefs) -> Array:
            """The point that is searched and extrapolated."""
            if is_exact(design):
                return hyperparameters
            return jnp.concatenate([hyperparameters, (beliefs.mean / units).ravel()])

        @jax.jit
        def evaluate(point: Array, beliefs: Beliefs) -> Evaluation:
            flat, mean = jnp.split(point, [len(first)])
            if len(mean):
                beliefs = beliefs._replace(mean=mean.reshape(units.shape) * units)
            found = sweep(design, cache, rule, rebuild(flat), beliefs)
            proposal, promised = self.propose(design, rebuild(flat), found)
            settled, proposed = (pack(x, found.beliefs) for x in (flat, flatten(proposal)[0]))
            scores = found.objective, found.rounding, promised
            return Evaluation(*scores, settled, proposed, found.beliefs, Solution(flat, found))

        def run(point: Array, beliefs: Beliefs, limit: Array | None = None) -> Outcome:
            return ascend(
                evaluate,
                point,
                beliefs,
                tolerance=tolerance,
                capacity=self.max_iterations,
                limit=limit,
                patience=0 if newton else 1 if self.second_order else 3,
                accelerate=self.accelerate and not newton,
                safeguard=self.monotone,
                wary=not (newton or rule.point_input),
            )

        def start(index: Array | int) -> tuple[Array, Beliefs]:
            beliefs = jax.tree.map(lambda x: x[index], starts)
            return pack(first, beliefs), beliefs

        if len(starts.mean) == 1 and starts.centring is None:
            outcome = run(*start(0))
        else:
            outcome = _best_of(len(starts.mean), start, run, self.max_iterations)
        return outcome._replace(state=outcome.state.result)


def _best_of(count: int, start: Callable, run: Callable, limit: int) -> Outcome:
    """A short run from each start, then the best one to its end: all by one compiled loop."""

    def attempt(leader: tuple, index: Array) -> tuple[tuple, Outcome]:
        last = index == count
        point, beliefs = choose(last, leader[1:], start(jnp.minimum(index, count - 1)))
        if beliefs.centring is not None:
            beliefs = beliefs._replace(centring=beliefs.centring * ~last)
        outcome = run(point, beliefs, jnp.where(last, limit, min(limit, SCOUTING)))
        challenger = outcome.state.objective, outcome.state.proposal, outcome.state.carried
        return choose(challenger[0] > leader[0], challenger, leader), outcome

    nobody = jnp.array(-jnp.inf, start(0)[0].dtype), *start(0)
    return jax.tree.map(lambda x: x[-1], lax.scan(attempt, nobody, jnp.arange(count + 1))[1])


def holding(hyper: Hyperparameters, given: Hyperparameters) -> Hyperparameters:
    """`hyper`, with every part that is not learned taken from `given`."""

    def is_part(node: Any) -> bool:
        return isinstance(node, eqx.Module)

    def pick(new: Any, old: Any) -> Any:
        return new if getattr(old, "learned", True) and not getattr(old, "fixed", False) else old

    return jax.tree.map(pick, hyper, given, is_leaf=is_part)


def _promise_is_whole(design: Design) -> bool:
    """Whether Newton's step covers everything that is learned."""
    model = design.model
    others = model.system.is_parametric or isinstance(model.noise, Autoregressive)
    return is_exact(design) and not (others or design.outputs > 1)


def _units(design: Design) -> Array:
    """(coefficients, outputs): the change in the system that counts like one in a log scale."""
    model, data = design.model, design.data
    lagged = jnp.repeat(input_power(model, data), design.width)
    sizes = jnp.pad(lagged, (0, design.size - len(lagged)), constant_values=1)
    return jnp.sqrt(output_power(model, data) / sizes[:, None]) / 10
