"""The joint covariance of system and input, which mean field leaves out.

The bound's Hessian in the two means has the halves' precisions on its diagonal and their
coupling beside it. Its inverse is the linear response of the means, a covariance.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from uijax.algebra.convolution import convolve, over_rows, windows
from uijax.algebra.gaussian import cholesky, covariance_factor
from uijax.algebra.moments import band_gram
from uijax.algebra.rational import all_zero
from uijax.inference.beliefs import output_precision
from uijax.inference.design import Design
from uijax.inference.free_samples import Samples, first_free
from uijax.inference.input_half import with_deviation
from uijax.inference.sweep import Sweep
from uijax.inference.system_half import to_coefficients
from uijax.model.noise import Autoregressive

COUPLING_KEPT = (1 - 1e-6, 1 - 1e-3, 0.97, 0.7, 0.0)
BATCH_ELEMENTS = 2**22


class Joint(NamedTuple):
    """Covariance factors that share their last axis."""

    system: Array  # (coefficients, outputs, rank)
    coefficients: Array | None  # (columns, rank)
    deviation: Array | None  # (time, inputs, rank)
    samples: Samples | None  # what remains of the free samples' covariance, given the system


def joint(design: Design, found: Sweep) -> Joint:
    """`found` is a sweep of moments at the design's own hyperparameters."""
    system = to_coefficients(design, found.system, found.system.factor)
    if found.input is None and found.samples is None:
        return Joint(system, None, None, None)
    coupling, rank = _coupling(design, found, system), system.shape[-1]
    lost = jnp.zeros((rank, rank), design.dtype)
    coefficients = deviation = None
    if found.input is not None:
        factor = jnp.pad(found.input.root @ found.input.factor, [(design.fixed, 0), (0, 0)])
        owned = design.columns[:, None] * design.owner[: design.inputs]
        across = factor.T @ jnp.tensordot(owned, coupling, [(0, 1), (0, 1)])
        lost += across.T @ across
    if found.samples is not None and design.samples is not None:
        start, free = first_free(design), coupling * design.samples.free[..., None]
        solved = [f.solve(free[start:, c]) for c, f in enumerate(found.samples.factors)]
        deviation = jnp.pad(jnp.stack(solved, axis=1), [(start, 0), (0, 0), (0, 0)])
        lost += jnp.tensordot(free, deviation, [(0, 1), (0, 1)])
    widen, extra = _widening(lost), 0
    if found.input is not None:
        coefficients, extra = jnp.hstack([-factor @ across @ widen, factor]), factor.shape[1]
    padding = [(0, 0), (0, 0), (0, extra)]
    deviation = None if deviation is None else jnp.pad(-deviation @ widen, padding)
    return Joint(jnp.pad(system @ widen, padding), coefficients, deviation, found.samples)


def _widening(lost: Array) -> Array:
    """A factor of the inverse of `I - lost`, backing off where a fit stopped short of a peak."""
    identity, kept = jnp.eye(len(lost), dtype=lost.dtype), jnp.array(COUPLING_KEPT, lost.dtype)
    works = lax.map(
        lambda k: jnp.isfinite(cholesky(identity - k * lax.stop_gradient(lost))).all(), kept
    )
    return covariance_factor(cholesky(identity - kept[jnp.argmax(works)] * lost))


def _coupling(design: Design, found: Sweep, factor: Array) -> Array:
    """(time, inputs, rank): the cost's mixed derivative in the input and the whitened system."""
    model, mean = design.model, found.beliefs.mean
    channels = design.combine(with_deviation(design, found.beliefs.deviation), found.coefficients)
    weights = design.present if found.weights is None else found.weights
    precision = output_precision(model.mixing, mean) / model.noise.variance

    def cost(channels: Array, mean: Array) -> Array:
        residual = design.signals[:, -design.outputs :] - design.predict(channels, mean)
        if isinstance(model.noise, Autoregressive):
            residual = all_zero(model.noise.denominator, residual)
        return weights @ jnp.sum(residual @ precision * residual, axis=1) / 2

    respond = jax.linearize(lambda mean: jax.grad(cost)(channels, mean)[:, : design.inputs], mean)[
        1
    ]
    return _by_direction(respond, factor, len(channels))


def _by_direction(function: Callable[[Array], Array], factor: Array, length: int) -> Array:
    """Map over a factor's last axis, a few directions at a time if the record is long."""
    if length * factor.shape[-1] <= BATCH_ELEMENTS:
        return jax.vmap(function, -1, -1)(factor)
    return jnp.moveaxis(lax.map(function, jnp.moveaxis(factor, -1, 0)), 0, -1)


def input_factor(design: Design, covariance: Joint, raw: bool) -> Array | None:
    """(time, inputs, rank); of the centred input unless `raw`."""
    factor = covariance.deviation
    if covariance.coefficients is not None:
        columns = design.columns + raw * design.level
        own = design.combine(columns, covariance.coefficients)[:, : design.inputs]
        factor = own if factor is None else own + factor
    return factor


def output_variance(design: Design, covariance: Joint, channels: Array, mean: Array) -> Array:
    """(rows, outputs), of the noise-free output."""
    lagged = design.channels * design.width
    extras, rank = design.size - lagged, covariance.system.shape[-1]
    responses = design.responses(mean)[:, : design.inputs]
    rows, moved = design.signals[:, :extras], input_factor(design, covariance, raw=False)
    if moved is not None:
        through = _by_direction(lambda x: convolve(x, responses), moved, len(moved))
        rows = jnp.hstack([rows, through.reshape(len(rows), -1)])
    factor = design.responses(covariance.system)[::-1].reshape(lagged, -1)

    def variance(channels: Array, rows: Array) -> Array:
        total = windows(channels, design.width).reshape(len(rows), -1) @ factor
        total += rows[:, :extras] @ covariance.system[lagged:].reshape(extras, factor.shape[1])
        total += 0 if moved is None else rows[:, extras:]
        return jnp.sum(total.reshape(len(rows), -1, rank) ** 2, axis=-1)

    total = over_rows(variance, channels, rows, total=False)
    bands = covariance.samples and covariance.samples.bands
    if bands is None:
        return total

    def remaining(band: Array, response: Array) -> Array:
        return jax.grad(lambda w: response @ band_gram(band[None, None], w) @ response)(
            design.present
        )

    per_output = jax.vmap(lambda r: jax.vmap(remaining, (0, 1))(bands, r).sum(0), -1, -1)
    return total + per_output(responses)
