"""The joint covariance of system and input, which mean field leaves out.

Mean field credits the system with information that it shares with the input. Eliminating the
input from the Gauss-Newton Hessian of both leaves what the data really say of the system: a
regression, in which its kernel is learned again, for the bands alone.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from uijax.algebra.convolution import convolve, over_rows, windows
from uijax.algebra.gaussian import Conditional, Regression, cholesky, condition, split
from uijax.algebra.moments import band_gram
from uijax.algebra.rational import all_zero
from uijax.inference.beliefs import output_precision
from uijax.inference.design import Design
from uijax.inference.free_samples import Samples, free_span
from uijax.inference.input_half import with_deviation
from uijax.inference.kernel_uncertainty import finite_or, relearned, widened
from uijax.inference.sweep import Sweep
from uijax.inference.system_half import spreads, to_coefficients
from uijax.model.kernels import Kernel
from uijax.model.noise import Autoregressive

SHARES_REMOVED = (1.0, 0.999, 0.97, 0.7, 0.0)
BATCH_ELEMENTS = 2**22


class Joint(NamedTuple):
    """Covariance factors that share their last axis."""

    system: Array  # (coefficients, outputs, rank)
    coefficients: Array | None  # (columns, rank)
    deviation: Array | None  # (time, inputs, rank)
    samples: Samples | None  # what remains of the free samples' covariance, given the system


def joint(design: Design, found: Sweep, learned: bool) -> Joint:
    """`found` is a sweep of moments at the design's hyperparameters, which were `learned` from
    the data, and so are uncertain themselves, or else were given."""
    hyper, positions = design.model.hyperparameters(), design.system_positions

    def factor_of(priors: tuple[Kernel, ...], where: tuple[Array, ...], half: Conditional) -> Array:
        return widened(priors, where, half) if learned else half.root @ half.factor

    if found.input is None and found.samples is None:
        coordinates = factor_of(hyper.system, positions, found.system)
        return Joint(to_coefficients(design, coordinates), None, None, None)
    size = len(found.system.mean)
    gram, across, coupling = _gauss_newton(
        design, found, to_coefficients(design, jnp.eye(size, dtype=design.dtype))
    )
    shared = jnp.zeros_like(gram)
    if found.input is not None:
        factor = found.input.root @ found.input.factor
        across = factor.T @ across
        shared += across.T @ across
    if found.samples is not None and design.samples is not None:
        span, free = free_span(design), coupling * design.samples.free[..., None]
        solved = [f.solve(free[span, c]) for c, f in enumerate(found.samples.factors)]
        response = jnp.zeros_like(free).at[span].set(jnp.stack(solved, axis=1))
        shared += jnp.tensordot(free, response, [(0, 1), (0, 1)])

    gram, mean, old = (
        _remainder(gram, shared),
        found.system.root @ found.system.mean,
        found.system.regression,
    )
    regression = Regression(gram, old.projection + (gram - old.gram) @ mean, mean @ gram @ mean)
    priors = relearned(hyper.system, positions, regression) if learned else hyper.system
    system = condition(regression, spreads(priors, positions))
    shift = system.root @ system.mean - mean
    coordinates = jnp.column_stack([factor_of(priors, positions, system), shift])
    narrow = found.system.root @ found.system.factor
    coordinates = finite_or(
        coordinates, jnp.pad(narrow, [(0, 0), (0, coordinates.shape[1] - size)])
    )

    coefficients, deviation, own = None, None, jnp.zeros((0, 0))
    if found.input is not None:
        own = factor_of(hyper.input, design.input_positions, found.input)
        coefficients = jnp.hstack([-factor @ (across @ coordinates), own])
        coefficients = jnp.pad(coefficients, [(design.fixed, 0), (0, 0)])
    coordinates = jnp.pad(coordinates, [(0, 0), (0, own.shape[1])])
    if found.samples is not None:
        deviation = -response @ coordinates
    return Joint(to_coefficients(design, coordinates), coefficients, deviation, found.samples)


def _remainder(gram: Array, shared: Array) -> Array:
    """`gram - shared`, backing off where rounding would leave it indefinite."""
    info = jnp.finfo(gram.dtype)
    gram += jnp.diag(len(gram) * info.eps * jnp.diag(gram) + info.tiny**0.5)
    kept, (whole, part) = jnp.array(SHARES_REMOVED, gram.dtype), lax.stop_gradient((gram, shared))

    def fails(index: Array) -> Array:
        return (index < len(kept) - 1) & ~jnp.isfinite(cholesky(whole - kept[index] * part)).all()

    return gram - kept[lax.while_loop(fails, lambda index: index + 1, jnp.int32(0))] * shared


def _gauss_newton(design: Design, found: Sweep, directions: Array) -> tuple[Array, Any, Any]:
    """The Hessian in these directions of the system; and the mixed ones with the features,
    (features, rank), and with the input's samples, (time, inputs, rank)."""
    model, mean = design.model, found.beliefs.mean
    channels = design.combine(with_deviation(design, found.beliefs.deviation), found.coefficients)
    weights = design.usable if found.weights is None else found.weights
    whitener = cholesky(output_precision(model.mixing, mean) / model.noise.variance)

    def whitened(outputs: Array) -> Array:
        if isinstance(model.noise, Autoregressive):
            filtered = all_zero(model.noise.denominator, outputs)
            early = outputs * jnp.sqrt(model.noise.early_weight)
            outputs = jnp.where(design.present > 0, filtered.T, early.T).T
        return jnp.einsum("to...,op->tp...", outputs, whitener)

    extras = design.signals[:, : -design.outputs]
    outputs = whitened(
        over_rows(partial(_moved, design, directions), channels, extras, total=False)
    )
    weighted = weights[:, None, None] * outputs
    across = coupling = None
    if found.input is not None:
        across = jnp.tensordot(whitened(_feature_outputs(design, mean)), weighted, [(0, 1), (0, 1)])
    if found.samples is not None:
        pull = jax.vjp(lambda x: whitened(design.predict(x, mean)), channels)[1]
        coupling = _by_direction(lambda x: pull(x)[0][:, : design.inputs], weighted, len(channels))
    return jnp.tensordot(weighted, outputs, [(0, 1), (0, 1)]), across, coupling


def _moved(design: Design, factor: Array, channels: Array, extras: Array) -> Array:
    """(rows, outputs, rank): how some rows of the output move with the system's coefficients."""
    lagged = design.channels * design.width
    regressors = windows(channels, design.width).reshape(len(extras), lagged)
    total = regressors @ design.responses(factor)[::-1].reshape(lagged, -1)
    total += extras @ factor[lagged:].reshape(extras.shape[1], total.shape[1])
    return total.reshape(len(extras), *factor.shape[1:])


def _feature_outputs(design: Design, mean: Array) -> Array:
    """(rows, outputs, features): the system's response to each feature."""
    responses = design.responses(mean)[:, np.array(design.owners[design.fixed :])]
    features = design.columns[:, design.fixed :]
    return jax.vmap(lambda x, g: convolve(x[:, None], g[:, None]), 1, -1)(features, responses)


def _by_direction(function: Callable[[Array], Array], factor: Array, length: int) -> Array:
    """Map over a factor's last axis, a few directions at a time if the record is long."""
    if length * factor.shape[-1] <= BATCH_ELEMENTS:
        return jax.vmap(function, -1, -1)(factor)
    return jnp.moveaxis(lax.map(function, jnp.moveaxis(factor, -1, 0)), 0, -1)


def input_factor(design: Design, covariance: Joint) -> Array | None:
    """(time, inputs, rank)."""
    factor = covariance.deviation
    if covariance.coefficients is not None:
        columns = design.columns + design.level
        own = design.combine(columns, covariance.coefficients)[:, : design.inputs]
        factor = own if factor is None else own + factor
    return factor


def output_variance(design: Design, covariance: Joint, channels: Array, mean: Array) -> Array:
    """(rows, outputs), of the noise-free output."""
    responses = design.responses(mean)[:, : design.inputs]
    parts = [design.signals[:, : -design.outputs]]
    if covariance.coefficients is not None:
        parts.append(_feature_outputs(design, mean))
    if covariance.deviation is not None:
        parts.append(
            _by_direction(lambda x: convolve(x, responses), covariance.deviation, len(channels))
        )

    def variance(channels: Array, rows: Array) -> Array:
        pieces = split(rows, [math.prod(part.shape[1:]) for part in parts], axis=1)
        extras, *others = (x.reshape(len(rows), *p.shape[1:]) for x, p in zip(pieces, parts))
        if covariance.coefficients is not None:
            others[0] = others[0] @ covariance.coefficients[design.fixed :]
        return jnp.sum(sum(others, _moved(design, covariance.system, channels, extras)) ** 2, -1)

    rows = jnp.hstack([part.reshape(len(part), math.prod(part.shape[1:])) for part in parts])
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
