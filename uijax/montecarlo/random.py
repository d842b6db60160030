"""Random systems and signals, drawn on the device.

Every draw is made in float32 and then widened, so a key gives the same record in either precision.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from scipy.fft import next_fast_len

from uijax.algebra.convolution import convolve

MOST_ORDER = 100
OVERSAMPLING = 8  # frequencies for each lag


def uniform(key: Array, shape: tuple[int, ...] = (), limits: Any = (0, 1)) -> Array:
    low, high = limits
    return low + (high - low) * jax.random.uniform(key, shape, jnp.float32).astype(float)


def normal(key: Array, shape: tuple[int, ...] = ()) -> Array:
    return jax.random.normal(key, shape, jnp.float32).astype(float)


def integer(key: Array, limits: Any, shape: tuple[int, ...] = ()) -> Array:
    """Uniform between two limits, both included."""
    low, high = jnp.asarray(limits, jnp.int32)
    return jax.random.randint(key, shape, low, high + 1, jnp.int32)


def subset(key: Array, length: int, fraction: Any) -> Array:
    """A mask that holds this fraction of the samples, to the nearest one."""
    count = jnp.floor(fraction * length + 0.501)  # a half rounds up in either precision
    return jax.random.permutation(key, length) < count


def random_system(
    key: Array,
    lags: int,
    order: Any = 30,
    poles: Any = (0.0, 0.95),
    zeros: Any = (0.0, 0.95),
    *,
    fewer_zeros: Any = 0,
) -> Array:
    """The impulse response of a random system at lags 0 to `lags`: delayed by one, of unit norm.

    Poles and zeros come in conjugate pairs, uniform in phase and, between the given radii, in
    magnitude; an odd one is real. `order`, at most 100, and the radii may be traced.
    """
    size = next_fast_len(OVERSAMPLING * lags, real=True)
    # On a circle just outside the unit one, the tail that the transform folds back is rounding.
    damping = jnp.finfo(jnp.result_type(float)).eps ** (1 / size)
    shift = damping * jnp.exp(-2j * jnp.pi * jnp.arange(size // 2 + 1) / size)
    draws = uniform(key, (MOST_ORDER // 2, 2, 2))

    def factor(draw: Array, radii: Any, remaining: Array) -> Array:
        radius, cosine = radii[0] + (radii[1] - radii[0]) * draw[0], jnp.cos(jnp.pi * draw[1])
        linear = jnp.where(remaining > 1, 2 * cosine, jnp.sign(cosine) * (remaining == 1))
        return 1 - linear * radius * shift + (remaining > 1) * (radius * shift) ** 2

    def add_section(index: Array, transfer: Array) -> Array:
        remaining = order - 2 * index
        transfer *= factor(draws[index, 0], zeros, remaining - fewer_zeros)
        transfer /= factor(draws[index, 1], poles, remaining)
        return transfer / jnp.abs(transfer.real).max()

    transfer = lax.fori_loop(0, (order + 1) // 2, add_section, jnp.ones_like(shift))
    response = jnp.fft.irfft(transfer, size)[:lags] / damping ** jnp.arange(lags)
    return jnp.pad(response / jnp.linalg.norm(response), (1, 0))


def filtered(response: Array, signal: Array) -> Array:
    """The output, from rest, of the system with this impulse response."""
    return convolve(jnp.pad(signal, (len(response) - 1, 0))[:, None], response[:, None])


def noisy(key: Array, signal: Array, variance: Any) -> Array:
    return signal + jnp.sqrt(variance) * normal(key, signal.shape)


def switching_basis(key: Array, samples: int, levels: int) -> Array:
    """The basis of a piecewise-constant signal whose switching instants are random."""
    if levels > samples - 1:
        raise ValueError(f"levels must be below samples, which is {samples}, but is {levels}")
    # The last input never reaches the output, so no level starts there.
    switches = jnp.pad(jax.random.permutation(key, samples - 2) < levels - 1, 1)
    return (jnp.cumsum(switches)[:, None] == jnp.arange(levels)).astype(float)
