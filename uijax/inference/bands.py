"""The joint covariance of system and input, which mean field leaves out.

Mean field credits the system with information that it shares with the input. Eliminating the
input from the Gauss-Newton Hessian of both leaves what the data really say of the system: a
regression, in which its kernel is learned again, for the bands alone.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from uijax.algebra.convolution import convolve, over_rows, windows
from uijax.algebra.gaussian import Conditional, Regression, cholesky, condition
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
    gram, coupling = _gauss_newton(
        design, found, to_coefficients(design, jnp.eye(size, dtype=design.dtype))
    )
    shared = jnp.zeros_like(gram)
    if found.input is not None:
        owned = (
            design.columns[:, None, design.fixed :] * design.owner[: design.inputs, design.fixed :]
        )
        factor = found.input.root @ found.input.factor
        across = factor.T @ jnp.tensordot(owned, coupling, [(0, 1), (0, 1)])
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


def _gauss_newton(design: Design, found: Sweep, directions: Array) -> tuple[Array, Array]:
    """The Hessian in these directions of the system, and the mixed one, (time, inputs, rank)."""
    model, mean = design.model, found.beliefs.mean
    channels = design.combine(with_deviation(design, found.beliefs.deviation), found.coefficients)
    weights = design.present if found.weights is None else found.weights
    whitener = cholesky(output_precision(model.mixing, mean) / model.noise.variance)

    def whitened(channels: Array, mean: Array) -> Array:
        output = design.predict(channels, mean)
        if isinstance(model.noise, Autoregressive):
            output = all_zero(model.noise.denominator, output)
        return output @ whitener

    pull_back = jax.vjp(lambda x: whitened(x, mean), channels)[1]
    outputs = _by_direction(
        lambda direction: whitened(channels, direction), directions, len(channels)
    )
    weighted = weights[:, None, None] * outputs
    coupling = _by_direction(lambda x: pull_back(x)[0][:, : design.inputs], weighted, len(channels))
    return jnp.tensordot(weighted, outputs, [(0, 1), (0, 1)]), coupling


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
