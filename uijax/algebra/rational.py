"""Rational transfer functions and autoregressions.

A denominator is stored without its leading one: `y[t] + sum(a[k] * y[t - 1 - k])`.
"""

import jax.numpy as jnp
from jax import Array, lax

from uijax.algebra.convolution import correlate, pad_end, windows

LARGEST_REFLECTION = 0.9999


def from_reflections(reflections: Array) -> Array:
    """The denominator with these reflection coefficients: stable if all lie inside (-1, 1)."""
    order = len(reflections)

    def raise_order(polynomial: Array, step: tuple[Array, Array]) -> tuple[Array, None]:
        degree, reflection = step
        return polynomial + reflection * jnp.roll(polynomial[::-1], degree - order), None

    one = jnp.zeros(order + 1, reflections.dtype).at[0].set(1)
    return lax.scan(raise_order, one, (jnp.arange(1, order + 1), reflections))[0][1:]


def to_reflections(denominator: Array) -> Array:
    """The inverse of `from_reflections`; an unstable denominator is pulled inside."""
    order = len(denominator)

    def lower_order(polynomial: Array, degree: Array) -> tuple[Array, Array]:
        reflection = jnp.clip(polynomial[degree], -LARGEST_REFLECTION, LARGEST_REFLECTION)
        polynomial = polynomial.at[degree].set(reflection)
        mirrored = jnp.roll(polynomial[::-1], degree - order)
        return (polynomial - reflection * mirrored) / (1 - reflection**2), reflection

    full = jnp.concatenate([jnp.ones(1, denominator.dtype), denominator])
    return lax.scan(lower_order, full, jnp.arange(1, order + 1), reverse=True)[1]


def all_pole(denominator: Array, signal: Array, history: Array | None = None) -> Array:
    """Filter a signal by one over the denominator; `history` holds past outputs, newest first."""

    def step(past: Array, sample: Array) -> tuple[Array, Array]:
        value = sample - jnp.sum(denominator * past)
        return jnp.concatenate([value[None], past])[:-1], value

    return lax.scan(step, jnp.zeros_like(denominator) if history is None else history, signal)[1]


def all_zero(denominator: Array, signals: Array) -> Array:
    """Undo `all_pole`, from rest, along the first axis."""
    order, length = len(denominator), len(signals)
    padded = jnp.pad(signals, [(order, 0)] + [(0, 0)] * (signals.ndim - 1))
    return signals + sum(denominator[k] * padded[order - 1 - k :][:length] for k in range(order))


def solve_normal(gram: Array, projection: Array) -> Array:
    """Least squares, with a ridge at rounding level for regressors that are zero or collinear."""
    info = jnp.finfo(gram.dtype)
    ridge = 10 * info.eps * jnp.diag(gram).max() + info.tiny
    return jnp.linalg.solve(gram + ridge * jnp.eye(len(gram), dtype=gram.dtype), projection)


def autocovariance(signal: Array, order: int) -> Array:
    """Unnormalized, at lags 0 to `order`, of a signal that is zero outside its record."""
    return correlate(jnp.pad(signal, (order, 0))[:, None], signal[:, None])[0, :, 0]


def yule_walker(covariances: Array) -> tuple[Array, Array]:
    """Reflection coefficients of each order, and the innovation variance from order 0 on."""
    order = len(covariances) - 1
    eps = jnp.finfo(covariances.dtype).eps

    def extend(carry: tuple[Array, Array], degree: Array) -> tuple[tuple, tuple]:
        polynomial, variance = carry
        mirrored = jnp.roll(polynomial[::-1], degree - order)
        reflection = -(mirrored @ covariances) / variance
        reflection = jnp.clip(jnp.nan_to_num(reflection), -1 + 100 * eps, 1 - 100 * eps)
        variance = variance * (1 - reflection**2)
        return (polynomial + reflection * mirrored, variance), (reflection, variance)

    one = jnp.zeros_like(covariances).at[0].set(1)
    reflections, variances = lax.scan(extend, (one, covariances[0]), jnp.arange(1, order + 1))[1]
    return reflections, jnp.concatenate([covariances[:1], variances])


def backcast(denominator: Array, signal: Array, count: int) -> Array:
    """The `count` samples before an autoregression's record, predicted from that record."""
    history = pad_end(signal, len(denominator))[: len(denominator)]
    return all_pole(denominator, jnp.zeros(count, signal.dtype), history)[::-1]


def balanced_denominator(response: Array, order: int) -> Array:
    """The denominator of the balanced truncation of an impulse response."""
    hankel = windows(pad_end(response, len(response) - 1), len(response))
    values, vectors = jnp.linalg.eigh(hankel / jnp.linalg.norm(response))
    dominant = vectors[:, jnp.argsort(-jnp.abs(values))[:order]]
    dynamics = dominant[:-1].T @ dominant[1:]

    # Faddeev and LeVerrier's recursion, as accelerators have no nonsymmetric eigensolver.
    def next_coefficient(power: Array, degree: Array) -> tuple[Array, Array]:
        product = dynamics @ power
        coefficient = -jnp.trace(product) / degree
        return product + coefficient * identity, coefficient

    identity = jnp.eye(order, dtype=response.dtype)
    return lax.scan(next_coefficient, identity, jnp.arange(1, order + 1, dtype=response.dtype))[1]
