"""Static nonlinearities that are not linear in their parameters."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from uijax.model.inputs import Expansion, Input
from uijax.model.kernels import Flat
from uijax.model.nonlinearities import MOST_FEATURES
from uijax.model.parameters import flatten, replace, whole_number


class WithParameters(eqx.Module):
    function: Callable[[Any, Array], Array]
    parameters: Any

    def __call__(self, x: Array) -> Array:
        return self.function(self.parameters, x)


class Parametric(Input):
    """Any function of one number, whose floating-point leaves are learned.

    Args:
        function: An Equinox module, or with `parameters`, `function(parameters, x)`.
        parameters: Where the search starts.
        optimizer: An optax optimizer for the M-step. If left out, a few parameters take
            Gauss-Newton steps and many take Adam's.
    """

    functions: tuple[Any, ...]  # one for each channel
    optimizer: Any = eqx.field(static=True)
    fixes_scale: ClassVar[bool] = False

    def __init__(self, function: Any, parameters: Any = None, *, optimizer: Any = None) -> None:
        if not callable(function):
            raise TypeError(f"function must be callable, not {function!r}")
        if parameters is not None:
            function = WithParameters(function, jax.tree.map(lambda x: x * 1.0, parameters))
        self.process, self.functions, self.optimizer = None, (function,), optimizer

    def adapted(self, u: Array, valid: Array) -> Self:
        return replace(self, functions=self.functions * (u.shape[1] // len(self.functions)))

    def signal(self, u: Array) -> Array:
        return jnp.stack([elementwise(f, x) for f, x in zip(self.functions, u.T)], axis=1)


def elementwise(function: Callable[[Array], Array], x: Array) -> Array:
    if isinstance(function, eqx.nn.MLP | eqx.nn.Linear) and (
        getattr(function, "in_size", None) == 1 or getattr(function, "in_features", None) == 1
    ):
        x = x[:, None]
    return jax.vmap(function)(x).reshape(len(x))


class TwoLimits(Parametric):
    """A function with two corners, which start at quantiles of the input unless given."""

    fixes_scale: ClassVar[bool] = True  # the slope is one
    start: ClassVar[tuple[float, float]]

    @staticmethod
    def shape(limits: Any, x: Array) -> Array:
        raise NotImplementedError

    def __init__(self, lower: Any = None, upper: Any = None, *, optimizer: Any = None) -> None:
        super().__init__(type(self).shape, (lower, upper), optimizer=optimizer)

    def adapted(self, u: Array, valid: Array) -> Self:
        def started(function: WithParameters, x: Array) -> WithParameters:
            guesses = jnp.nanquantile(x, jnp.array(self.start, x.dtype))
            limits = [g if p is None else p for p, g in zip(function.parameters, guesses)]
            return replace(function, parameters=tuple(limits))

        functions = super().adapted(u, valid).functions
        return replace(
            self, functions=tuple(map(started, functions, jnp.where(valid, u, jnp.nan).T))
        )

    @property
    def limits(self) -> Any:
        """The lower and upper corner of the first channel."""
        return self.functions[0].parameters


class Saturation(TwoLimits):
    """The input, clipped to a lower and an upper limit."""

    start = (0.2, 0.8)

    @staticmethod
    def shape(limits: Any, x: Array) -> Array:
        return jnp.clip(x, *limits)


class DeadZone(TwoLimits):
    """Zero between a lower and an upper limit, and of slope one outside them."""

    start = (0.35, 0.65)

    @staticmethod
    def shape(limits: Any, x: Array) -> Array:
        return x - jnp.clip(x, *limits)


class Linearized(Expansion):
    """A parametric input near its estimate, for bands and draws."""

    origin: Parametric
    sizes: Array | float

    @property
    def fixes_scale(self) -> bool:  # type: ignore[override]
        return self.origin.fixes_scale

    def signal(self, u: Array) -> Array:
        return self.origin.signal(u)

    def features(self, u: Array) -> Array:
        def jacobian(function: Any, x: Array) -> Array:
            flat, rebuild = flatten(function)
            whole_number("the number of parameters", len(flat), 1, MOST_FEATURES)
            at = jax.grad(lambda p, x: elementwise(rebuild(p), x[None])[0])
            return jax.vmap(at, (None, 0))(flat, x)

        return jnp.stack(list(map(jacobian, self.origin.functions, u.T)), axis=1) / self.sizes


def linearized(origin: Parametric, u: Array, valid: Array) -> Linearized:
    """No parameter is believed, beforehand, to move the signal by more than its own size."""
    raw = Linearized((Flat(),) * u.shape[1], origin, 1.0, process=origin.process)
    sizes = jnp.abs(raw.features(u)).max(0, where=valid[..., None], initial=0)
    peak = jnp.abs(origin.signal(u)).max(0, where=valid, initial=0)[:, None]
    return replace(raw, sizes=jnp.where(sizes > 0, sizes / peak, 1))
