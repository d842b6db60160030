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
from uijax.inference.sweep import Cache, Sweep, is_exact, precompute, sweep
from uijax.model.data import Data
from uijax.model.model import Hyperparameters, Model
from uijax.model.parameters import flatten, log_of, whole_number

WEIGHT = 10.0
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
    max_iterations: int = eqx.field(static=True, default=500, kw_only=True)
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

    def evaluator(
        self, design: Design, cache: Cache, rule: Rule
    ) -> Callable[[Array, Beliefs], Evaluation]:
        def evaluate(point: Array, beliefs: Beliefs) -> Evaluation:
            flat, hyper, beliefs = unpack(design, point, beliefs)
            found = sweep(design, cache, rule, hyper, beliefs)
            proposal, promised = self.propose(design, hyper, found)
            settled, proposed = (
                pack(design, h, found.beliefs) for h in (flat, flatten(proposal)[0])
            )
            return Evaluation(
                found.objective, found.rounding, promised, settled, proposed, found.beliefs,
                Solution(flat, found),
            )  # fmt: skip

        return evaluate

    def solve(self, design: Design, starts: Beliefs, key: Array) -> Outcome[Solution]:
        evaluate = jax.jit(self.evaluator(design, precompute(design), self.rule(design.model)))
        first = flatten(design.model.hyperparameters())[0]
        newton = self.second_order and is_exact(design) and first_is_last(design)

        def run(point: Array, beliefs: Beliefs, limit: Array | None = None) -> Outcome[Evaluation]:
            return ascend(
                evaluate, point, beliefs, tolerance=self.tolerance, capacity=self.max_iterations,
                limit=limit, patience=0 if newton else 1 if self.second_order else 3,
                accelerate=self.accelerate and not newton, safeguard=self.monotone,
            )  # fmt: skip

        count = len(starts.mean)

        def start(index: Array | int) -> tuple[Array, Beliefs]:
            beliefs = jax.tree.map(lambda x: x[index], starts)
            return pack(design, first, beliefs), beliefs

        # One loop serves the short runs and, last, the best one's continuation: one compilation.
        def attempt(leader: tuple, index: Array) -> tuple[tuple, Outcome]:
            last = index == count
            point, beliefs = choose(last, leader[1:], start(jnp.minimum(index, count - 1)))
            if beliefs.centring is not None:
                beliefs = beliefs._replace(centring=beliefs.centring * ~last)
            outcome = run(point, beliefs, jnp.where(last, self.max_iterations, SCOUTING))
            best = outcome.state
            return choose(
                best.objective > leader[0], (best.objective, best.proposal, best.carried), leader
            ), outcome

        if count == 1 and starts.centring is None:
            outcome: Any = run(*start(0))
        else:
            nobody = jnp.array(-jnp.inf, design.dtype), *start(0)
            outcome = jax.tree.map(
                lambda x: x[-1], lax.scan(attempt, nobody, jnp.arange(count + 1))[1]
            )
        return outcome._replace(state=outcome.state.result)


def holding(hyper: Hyperparameters, given: Hyperparameters) -> Hyperparameters:
    """`hyper`, with every part that is not learned taken from `given`."""

    def is_part(node: Any) -> bool:
        return isinstance(node, eqx.Module)

    def pick(new: Any, old: Any) -> Any:
        return new if getattr(old, "learned", True) and not getattr(old, "fixed", False) else old

    return jax.tree.map(pick, hyper, given, is_leaf=is_part)


def first_is_last(design: Design) -> bool:
    """Whether Newton's step covers every hyperparameter, so that its promise is the whole gain."""
    model = design.model
    simple = not (model.system.is_parametric or model.noise.fixed or design.outputs > 1)
    return simple and not hasattr(model.noise, "denominator") and model.input_noise is None


def _units(design: Design) -> tuple[Array, Array]:
    """The size of each of the system's coefficients, and of the squared output."""
    power = jnp.mean(design.signals[:, -design.outputs :] ** 2, axis=0)
    sizes = jnp.mean((design.columns**2 @ design.owner.T)[:, : design.inputs], axis=0)
    if design.has_features:
        sizes = (
            jnp.ones_like(sizes)
            if design.stage is None
            else jnp.mean(design.stage.signals[:, -1] ** 2)[None]
        )
    lagged = jnp.repeat(sizes, design.width)
    return jnp.sqrt(
        power
        / WEIGHT**2
        / jnp.pad(lagged, (0, design.size - len(lagged)), constant_values=1)[:, None]
    ), power[0]


def pack(design: Design, hyperparameters: Array, beliefs: Beliefs) -> Array:
    """The point that is searched and extrapolated, free of units."""
    if is_exact(design):
        return hyperparameters
    return jnp.concatenate([hyperparameters, (beliefs.mean / _units(design)[0]).ravel()])


def unpack(
    design: Design, point: Array, beliefs: Beliefs
) -> tuple[Array, Hyperparameters, Beliefs]:
    first, rebuild = flatten(design.model.hyperparameters())
    flat, rest = point[: len(first)], point[len(first) :]
    if not is_exact(design):
        beliefs = beliefs._replace(mean=rest.reshape(beliefs.mean.shape) * _units(design)[0])
    return flat, rebuild(flat), beliefs
