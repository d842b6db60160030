"""Static nonlinearities that are linear in their coefficients."""

from collections.abc import Callable
from typing import Any, ClassVar, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from uijax.model.inputs import Expansion
from uijax.model.kernels import GaussianSpectrum, Independent, Kernel, White
from uijax.model.parameters import log_of, replace, whole_number

MOST_FEATURES = 2000
SECANT = 0.3  # of the half range: the stretch whose slope carries on outside the range


def legendre(x: Array, degree: int) -> Array:
    """Legendre polynomials 0 to `degree` on [-1, 1], along a new last axis."""

    def raise_degree(pair: tuple[Array, Array], k: Array) -> tuple[tuple[Array, Array], Array]:
        previous, current = pair
        return (current, ((2 * k + 1) * x * current - k * previous) / (k + 1)), current

    first = jnp.zeros_like(x), jnp.ones_like(x)
    return jnp.moveaxis(
        lax.scan(raise_degree, first, jnp.arange(degree + 1, dtype=x.dtype))[1], 0, -1
    )


class Ranged(Expansion):
    """Features of the input scaled to [-1, 1], continued by straight lines outside."""

    limits: Array | None

    def adapted(self, u: Array, valid: Array) -> Self:
        adapted = super().adapted(u, valid)
        if self.limits is not None:
            return adapted
        low, high = u.min(0, where=valid, initial=np.inf), u.max(0, where=valid, initial=-np.inf)
        return replace(adapted, limits=jnp.stack([low, high]))

    def inside(self, x: Array) -> Array:
        raise NotImplementedError

    def scaled(self, u: Array) -> Array:
        assert self.limits is not None
        low, high = self.limits
        return 2 * (u - low) / jnp.where(high > low, high - low, 1) - 1

    def features(self, u: Array) -> Array:
        x = self.scaled(u)
        clipped = jnp.clip(x, -1, 1)
        probes = jnp.tile(jnp.array([[-1], [SECANT - 1], [1 - SECANT], [1]], x.dtype), x.shape[1])
        ends, values = jnp.split(self.inside(jnp.vstack([probes, clipped])), [4])
        slope = jnp.where(x[..., None] < 0, ends[1] - ends[0], ends[3] - ends[2]) / SECANT
        return values + (x - clipped)[..., None] * slope


class Polynomial(Ranged):
    """A polynomial, with variances that decay with the degree of its Legendre terms."""

    degree: int = eqx.field(static=True)

    def __init__(self, degree: int) -> None:
        self.degree = whole_number("degree", degree, 1, 100)
        self.process, self.limits, self.kernels = None, None, (Independent(decay=0.9),)

    def inside(self, x: Array) -> Array:
        return legendre(x, self.degree)

    def features(self, u: Array) -> Array:
        if self.degree > 3:
            return super().features(u)
        x = self.scaled(u)  # a low degree is tame enough to be followed outside the range
        terms = [jnp.ones_like(x), x, 1.5 * x**2 - 0.5, (2.5 * x**2 - 1.5) * x]
        return jnp.stack(terms[: self.degree + 1], axis=-1)


class SquaredExponential(Ranged):
    """The thesis's Gaussian process, `exp(-(a - b)² / width)`, for inputs scaled to [-1, 1]."""

    sines: ClassVar[int] = 64
    reach: ClassVar[float] = 1.8  # the sines vanish at this distance from the centre
    is_parametric: ClassVar[bool] = False

    def __init__(self, width: Any = 0.03) -> None:
        self.process, self.limits = None, None
        self.kernels = (GaussianSpectrum(log_of("width", width)),)

    def frequencies(self) -> np.ndarray:
        return np.pi * np.arange(1, self.sines + 1) / (2 * self.reach)

    def positions(self, features: int) -> tuple[np.ndarray, ...]:
        return (self.frequencies(),)

    def inside(self, x: Array) -> Array:
        return jnp.sin((x[..., None] + self.reach) * jnp.asarray(self.frequencies(), x.dtype))


class GaussianProcess(SquaredExponential):
    """A squared-exponential process plus Legendre polynomials with decaying variances.

    Each has its own scale, so the evidence weighs a local against a polynomial shape.
    """

    sines: ClassVar[int] = 24
    reach: ClassVar[float] = 1.25
    degree: ClassVar[int] = 23

    def __init__(self) -> None:
        super().__init__(0.1)
        self.kernels = (*self.kernels, Independent(decay=0.8))

    def positions(self, features: int) -> tuple[np.ndarray, ...]:
        return self.frequencies(), np.arange(self.degree + 1.0)

    def inside(self, x: Array) -> Array:
        return jnp.concatenate([super().inside(x), legendre(x, self.degree)], axis=-1)


class Basis(Expansion):
    """A combination of your own functions.

    Args:
        functions: A list of elementwise functions, or one that maps a number to a vector, in
            `jax.numpy`. It may be an Equinox module; `log_evidence` is differentiable in it.
        kernel: The prior of the coefficients. If left out, every function gets the same
            expected share of the signal.
        mean: A function that the combination is added to: the prior mean.
    """

    functions: Any
    mean: Callable[[Array], Array] | None
    sizes: Any

    def __init__(self, functions: Any, kernel: Kernel | None = None, mean: Any = None) -> None:
        functions = tuple(functions) if isinstance(functions, list | tuple) else functions
        if not all(map(callable, functions if isinstance(functions, tuple) else [functions])):
            raise TypeError("a basis must be a function of the input, or a list of functions")
        self.process, self.functions, self.mean = None, functions, mean
        self.kernels = (White() if kernel is None else kernel,)
        self.sizes = None if kernel is None else np.ones(())

    @property
    def fixes_scale(self) -> bool:  # type: ignore[override]
        return self.mean is not None

    def adapted(self, u: Array, valid: Array) -> Self:
        adapted = super().adapted(u, valid)
        if self.sizes is not None:
            return adapted
        sizes = jnp.abs(self._raw(u)).max(0, where=valid[..., None], initial=0)
        return replace(adapted, sizes=jnp.where(sizes > 0, sizes, 1))

    def signal(self, u: Array) -> Array | None:
        return None if self.mean is None else jax.vmap(jax.vmap(self.mean))(u)

    def features(self, u: Array) -> Array:
        return self._raw(u) / self.sizes

    def _raw(self, u: Array) -> Array:
        def at(x: Array) -> Array:
            if isinstance(self.functions, tuple):
                return jnp.stack([jnp.asarray(f(x), x.dtype) for f in self.functions])
            return jnp.ravel(jnp.asarray(self.functions(x), x.dtype))

        values = jax.vmap(jax.vmap(at))(u)
        whole_number("the number of basis functions", values.shape[-1], 1, MOST_FEATURES)
        return values
