"""What is added to the simulated output, noise and drift, and its forecast."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from uijax.algebra.rational import to_reflections
from uijax.results.channels import joined, namespace
from uijax.results.outline import outline

if TYPE_CHECKING:
    from uijax.results.fit import Fit

DOUBLINGS = 30  # the stationary covariance is a sum over two to this power samples


class Disturbance(NamedTuple):
    """An autoregression plus a random walk; variances have one entry for each output."""

    denominator: Any  # None for white noise
    noise_variance: Any  # of the coloured noise itself
    level_variance: Any  # of the walk at the start; None without drift
    step_variance: Any

    @property
    def total_variance(self) -> Any:
        return self.noise_variance + (0 if self.level_variance is None else self.level_variance)


def disturbance_of(fit: Fit) -> Disturbance:
    model, xp = outline(fit), namespace(fit)
    variance = xp.ravel(fit.noise_variance)
    if model.noise_degrees is not None:
        # Student's t may have no variance. This Gaussian has about the same 95% band.
        variance = variance * (1 + 1.21 / model.noise_degrees + 1.9 / model.noise_degrees**2) ** 2
    if not model.drift:
        return Disturbance(model.noise_denominator, variance, None, None)
    drift = joined(fit.drift)
    if len(fit.data.lengths) > 1:  # each record keeps a level of its own
        return Disturbance(model.noise_denominator, variance, xp.var(drift, axis=0), 0 * variance)
    # A walk's steps are white, and the fitted cosines hold only this share of their power.
    step = xp.mean(xp.diff(drift, axis=0) ** 2, axis=0) * len(drift) / model.drift
    return Disturbance(model.noise_denominator, variance, step * len(drift) / 2, step)


def forecast(noise: Disturbance, errors: Array, seen: Array, steps: int) -> tuple[Array, Array]:
    """The mean and variance of each error, given those that were seen `steps` or more before."""
    if noise.denominator is None and noise.level_variance is None:
        return jnp.zeros_like(errors), jnp.broadcast_to(noise.noise_variance, errors.shape)
    axes = Disturbance(None, 0, 0, 0)
    return jax.vmap(_kalman, (axes, 1, 1, None), 1)(noise, errors, seen, min(steps, len(errors)))


def _kalman(noise: Disturbance, errors: Array, seen: Array, steps: int) -> tuple[Array, Array]:
    """The state is the latest noise samples, then the level."""
    dtype = errors.dtype
    denominator = jnp.zeros(1, dtype) if noise.denominator is None else noise.denominator
    size = len(denominator) + 1
    first, last = jnp.eye(size, dtype=dtype)[:: size - 1]
    dynamics = jnp.eye(size, k=-1, dtype=dtype).at[0, :-1].set(-denominator).at[-1].set(0)
    innovation = noise.noise_variance * jnp.prod(1 - to_reflections(denominator) ** 2)
    fresh, reading = innovation * jnp.diag(first), first + last

    def double(_: int, pair: tuple[Array, Array]) -> tuple[Array, Array]:
        covariance, power = pair
        return covariance + power @ covariance @ power.T, power @ power

    start = lax.fori_loop(0, DOUBLINGS, double, (fresh, dynamics))[0]
    if noise.level_variance is not None:
        start += (noise.level_variance - (steps - 1) * noise.step_variance) * jnp.diag(last)
        fresh += noise.step_variance * jnp.diag(last)
    dynamics += jnp.diag(last)

    def look_further(row: Array, _: None) -> tuple[Array, Array]:
        return row @ dynamics, row @ fresh @ row

    ahead, added = lax.scan(look_further, reading, length=steps - 1)

    def update(belief: tuple[Array, Array], sample: tuple[Array, Array]) -> tuple[Any, Any]:
        (state, covariance), (error, present) = belief, sample
        shared = covariance @ reading
        gain = present * shared / jnp.maximum(reading @ shared, jnp.finfo(dtype).tiny)
        updated = (
            dynamics @ (state + gain * (error - reading @ state)),
            dynamics @ (covariance - jnp.outer(gain, shared)) @ dynamics.T + fresh,
        )
        return updated, (ahead @ state, ahead @ covariance @ ahead + added.sum())

    # Starting early, on unseen samples, lines each forecast up with the sample that it is for.
    late: Any = [jnp.pad(x, (steps - 1, 0))[: len(x)] for x in (errors, seen)]
    return lax.scan(update, (0 * first, start), late)[1]
