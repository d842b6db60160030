"""Gaussian priors on a sequence: an impulse response, or the coefficients of a basis.

Positions count from the first lag that may be nonzero. Leaves are unconstrained, so any
optimizer may move them.
"""

import math
from typing import Any, ClassVar, Self

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from uijax.model.parameters import log_of, log_rate_of, replace


class Kernel(eqx.Module):
    """A covariance, times a scale that every kernel has.

    A subclass holds its unconstrained parameters as fields and defines `evaluate`.
    """

    log_scale: Any = eqx.field(default=0.0, kw_only=True)
    learned: ClassVar[bool] = True

    def evaluate(self, i: Array, j: Array) -> Array:
        """The covariance between positions `i` and `j`, which broadcast, at unit scale."""
        raise NotImplementedError(f"{type(self).__name__} must define evaluate(i, j)")

    def covariance(self, positions: Array) -> Array:
        """The covariance matrix of the sequence at these positions."""
        return jnp.exp(self.log_scale) * self.evaluate(positions[:, None], positions[None, :])

    def frame(self, size: int, dtype: Any) -> Array:
        """A fixed matrix that maps the coordinates of `spread` to the sequence."""
        return jnp.eye(size, dtype=dtype)

    def spread(self, positions: Array) -> Array:
        """The prior of the coordinates: a covariance, or log variances if they are independent."""
        return self.covariance(positions)

    def total_variance(self, positions: Array) -> Array:
        return jnp.trace(self.covariance(positions))

    def scaled(self, log_factor: Array) -> Self:
        return replace(self, log_scale=self.log_scale + log_factor)

    @property
    def scale(self) -> Array:
        return jnp.exp(self.log_scale)

    def __add__(self, other: "Kernel") -> "Sum":
        return Sum((self, other))


class DiagonalKernel(Kernel):
    """A kernel with independent coordinates, which is several times faster to learn.

    A subclass defines `log_variances`, and `frame` unless that is the identity.
    """

    def log_variances(self, positions: Array) -> Array:
        raise NotImplementedError(f"{type(self).__name__} must define log_variances(positions)")

    def spread(self, positions: Array) -> Array:
        logs = self.log_variances(positions)
        # Far below rounding, but clear of underflow, so that ratios of variances stay finite.
        floor = logs.max() + math.log(jnp.finfo(logs.dtype).tiny) / 2
        return self.log_scale + jnp.maximum(logs, floor)

    def covariance(self, positions: Array) -> Array:
        frame = self.frame(len(positions), positions.dtype)
        return frame * jnp.exp(self.spread(positions)) @ frame.T

    def total_variance(self, positions: Array) -> Array:
        frame = self.frame(len(positions), positions.dtype)
        return jnp.sum(frame**2, axis=0) @ jnp.exp(self.spread(positions))


class Decaying(Kernel):
    """A kernel whose variance falls by the factor `decay` at each lag.

    Left out, the decay is 0.9, and a fit starts from a guess based on the data.
    """

    log_rate: Any
    guessed: bool = eqx.field(static=True)

    def __init__(self, scale: Any = 1.0, decay: Any = None) -> None:
        self.log_scale, self.guessed = log_of("scale", scale), decay is None
        self.log_rate = log_rate_of("decay", 0.9 if decay is None else decay)

    @property
    def rate(self) -> Array:
        return jnp.exp(self.log_rate)

    @property
    def decay(self) -> Array:
        return jnp.exp(-self.rate)


class TC(Decaying, DiagonalKernel):
    """The tuned-correlated, or first-order stable spline, kernel: `decay ** max(i, j)`."""

    __init__ = Decaying.__init__

    def frame(self, size: int, dtype: Any) -> Array:
        # The response is the sum, from its tail, of independent increments.
        return jnp.tri(size, dtype=dtype).T

    def log_variances(self, positions: Array) -> Array:
        increments = jnp.log(-jnp.expm1(-self.rate * jnp.diff(positions)))
        return jnp.pad(increments, (0, 1)) - self.rate * positions


class Independent(Decaying, DiagonalKernel):
    """Independent terms with the variances `decay ** i`."""

    __init__ = Decaying.__init__

    def log_variances(self, positions: Array) -> Array:
        return -self.rate * positions


class DC(Decaying):
    """The diagonal-correlated kernel: `decay ** ((i + j) / 2) * correlation ** |i - j|`."""

    raw_correlation: Any

    def __init__(self, scale: Any = 1.0, decay: Any = None, correlation: Any = 0.8) -> None:
        super().__init__(scale, decay)
        above, below = (log_of("1 ± correlation", 1 + s * correlation) for s in (1, -1))
        self.raw_correlation = (above - below) / 2

    @property
    def correlation(self) -> Array:
        return jnp.tanh(self.raw_correlation)

    def evaluate(self, i: Array, j: Array) -> Array:
        distance = jnp.abs(i - j)
        log_size = jnp.log(self.correlation**2 + jnp.finfo(i.dtype).eps ** 2) / 2
        sign = jnp.where((self.correlation < 0) & (distance % 2 == 1), -1, 1)
        return sign * jnp.exp(log_size * distance - self.rate * (i + j) / 2)


class SS(Decaying):
    """The second-order stable spline kernel, for smooth responses."""

    __init__ = Decaying.__init__

    def evaluate(self, i: Array, j: Array) -> Array:
        later, third = jnp.maximum(i, j), self.rate / 3
        return 1.5 * jnp.exp(-third * (i + j + later)) - 0.5 * jnp.exp(-self.rate * later)


class White(DiagonalKernel):
    """Independent terms of equal variance."""

    def log_variances(self, positions: Array) -> Array:
        return jnp.zeros_like(positions)


class Flat(White):
    """A prior far wider than the data, which is not learned: least squares."""

    learned: ClassVar[bool] = False


class RandomWalk(DiagonalKernel):
    """The variances of a random walk's coefficients on cosines."""

    def log_variances(self, positions: Array) -> Array:
        return -2 * jnp.log1p(positions)


class GaussianSpectrum(DiagonalKernel):
    """The variances, at these frequencies, of a process with the kernel `exp(-x² / width)`."""

    log_width: Any

    def log_variances(self, positions: Array) -> Array:
        return -jnp.exp(self.log_width) * (positions**2 - positions[0] ** 2) / 4


class Sum(Kernel):
    """A sum of kernels, each with its own scale; also written `first + second`."""

    terms: tuple[Kernel, ...]

    def evaluate(self, i: Array, j: Array) -> Array:
        return jnp.stack([term.covariance(i.ravel()) for term in self.terms]).sum(0)


class Repeated(Kernel):
    """Several independent sequences under one kernel."""

    kernel: Kernel
    count: int = eqx.field(static=True)

    def spread(self, positions: Array) -> Array:
        one = self.kernel.scaled(self.log_scale).spread(positions)
        if one.ndim == 1:
            return jnp.tile(one, self.count)
        return jnp.kron(jnp.eye(self.count, dtype=one.dtype), one)
