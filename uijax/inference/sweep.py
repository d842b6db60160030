"""One pass over the unknowns: the input given the system, then the system given the input.

Every method is this sweep. They differ in what it passes on (two moments, a point or a draw)
and in how they move the hyperparameters afterward.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from uijax.algebra.gaussian import Conditional, Regression, condition
from uijax.algebra.moments import Moments, second_moment
from uijax.inference import free_samples, input_half, system_half
from uijax.inference.beliefs import (
    Beliefs,
    Randomness,
    Rule,
    output_precision,
    system_second,
    with_target,
)
from uijax.inference.design import Design
from uijax.inference.system_half import spreads
from uijax.model.model import Hyperparameters
from uijax.model.noise import Autoregressive, Noise
from uijax.model.parametric import Parametric


class Cache(NamedTuple):
    """The parts of a sweep that never change, computed once."""

    moments: Moments | None = None
    gram: Array | None = None
    regression: Regression | None = None


class Sweep(NamedTuple):
    objective: Array  # the evidence or its lower bound; for draws, the log joint density
    rounding: Array
    beliefs: Beliefs
    system: Conditional
    input: Conditional | None
    input_given_mean: Conditional | None
    samples: free_samples.Samples | None
    coefficients: Array  # of the columns
    error: Array  # (outputs, outputs): the expected weighted sum of squared residuals
    weights: Array | None
    measurement_weights: Array | None
    noise_slope: Array | None  # of the error, in an autoregressive noise's denominator


def has_closed_form(design: Design) -> bool:
    """Whether one sweep gives the exact posterior and evidence."""
    return not (
        design.has_features or design.samples is not None or design.model.noise.heavy_tailed
    )


def is_exact(design: Design) -> bool:
    """Whether a sweep needs nothing of the system from the one before."""
    return has_closed_form(design) and not isinstance(design.model.input, Parametric)


def precompute(design: Design) -> Cache:
    model = design.model
    varying = design.samples is not None or not (design.has_features or is_exact(design))
    if varying or model.noise.heavy_tailed or isinstance(model.noise, Autoregressive):
        return Cache()
    moments = design.read(design.columns, model.noise)
    if design.has_features:
        return Cache(moments)
    gram = moments.system_gram(second_moment(input_half.with_fixed(design, None)))
    if model.system.is_parametric or design.outputs > 1:
        return Cache(moments, gram)
    mean, one = system_half.prior_mean(design, None), output_precision(None, gram)
    return Cache(moments, gram, system_half.regression(design, gram, mean, one))


def sweep(
    design: Design,
    cache: Cache,
    rule: Rule,
    hyper: Hyperparameters,
    beliefs: Beliefs,
    randomness: Randomness | None = None,
) -> Sweep:
    noise, input_noise = hyper.noise, design.model.tied(hyper.noise, hyper.input_noise)
    scale, precision = jnp.exp(-noise.log_variance), output_precision(hyper.mixing, beliefs.mean)

    def part(number: int) -> Randomness | None:
        return randomness and randomness.folded(number)

    weights = _weights(noise, beliefs.squares, design.present, rule, part(0))
    row_weights = design.present if weights is None else weights
    measurement_weights = measurement_precision = None
    if design.measurements is not None and input_noise is not None:
        seen = design.measurements.present
        measurement_weights = _weights(input_noise, beliefs.input_squares, seen, rule, part(1))
        measurement_precision = seen if measurement_weights is None else measurement_weights
        measurement_precision *= jnp.exp(-input_noise.log_variance)

    # The input, given the system.
    given = scale * system_second(beliefs.mean, beliefs.spread, precision)
    penalty, deviation = jnp.zeros((), design.dtype), beliefs.deviation
    if beliefs.input_parameters is not None:
        parameters = beliefs.input_parameters
        if rule.inner_steps is not None:
            parameters = input_half.best_parameters(
                design, noise, weights, given, deviation, parameters, rule.inner_steps
            )
        design = design.with_signal(input_half.parametric_signal(design, parameters))
        beliefs = beliefs._replace(input_parameters=parameters)
    columns = input_half.with_deviation(design, deviation)
    moments = (cache.moments or design.read(columns, noise, weights))._replace(
        centring=beliefs.centring
    )
    coefficients, features, factor, samples = input_half.with_fixed(design, None), None, None, None

    def condition_input(given: Array) -> Conditional:
        problem = input_half.regression(design, moments, given, columns, measurement_precision)
        return condition(problem, spreads(hyper.input, design.input_positions))

    given_mean = None
    if design.has_features:
        features = condition_input(given)
        if rule.given_mean_too:
            given_mean = condition_input(scale * system_second(beliefs.mean, None, precision))
        value, factor, cost = _summarize(features, rule.point_input, part(2), beliefs.input_draw)
        coefficients, penalty = input_half.with_fixed(design, features.root @ value), penalty + cost
        factor = None if factor is None else features.root @ factor
        beliefs = beliefs._replace(input_draw=randomness and value)
    second = second_moment(coefficients, factor)
    if deviation is not None and hyper.process is not None:
        samples = free_samples.update(
            design, hyper.process, given, row_weights, measurement_precision, coefficients,
            deviation, rule.point_input, part(3),
        )  # fmt: skip
        columns, penalty = (
            input_half.with_deviation(design, samples.deviation),
            penalty + samples.divergence,
        )
        moments = design.read(columns, noise, weights)._replace(centring=beliefs.centring)
        beliefs = beliefs._replace(deviation=samples.deviation)
    bands = samples and samples.bands

    # The system, given the input.
    gram = cache.gram
    if gram is None:
        gram = system_half.expected_gram(moments, second, bands, row_weights)
    priors = spreads(hyper.system, design.system_positions)
    if beliefs.system_parameters is not None and rule.inner_steps is not None:
        parameters = system_half.best_parameters(
            design, scale * gram, priors, beliefs, rule.inner_steps
        )
        beliefs = beliefs._replace(system_parameters=parameters)
        penalty += system_half.anchor_penalty(beliefs, parameters)
    mean = system_half.prior_mean(design, beliefs.system_parameters)
    problem = cache.regression or system_half.regression(design, gram, mean, precision)
    system = condition(problem.scaled(scale), priors)
    value, system_factor, cost = _summarize(system, False, part(4), beliefs.system_draw)
    mean, penalty = mean + system_half.to_coefficients(design, system.root @ value), penalty + cost
    error, spread = _error(design, gram, precision, system, mean, system_factor, scale)
    beliefs = beliefs._replace(
        mean=mean,
        spread=None if beliefs.spread is None else spread,
        system_draw=randomness and value,
    )

    # The noise, given both.
    def expected_error(noise: Noise, weights: Array | None) -> Array:
        reread = design.read(columns, noise, weights)
        rows = design.present if weights is None else weights
        gram = system_half.expected_gram(reread, second, bands, rows)
        return jnp.vdot(gram, system_second(mean, spread, precision))

    if weights is not None:
        squares = jax.grad(expected_error, 1)(noise, weights)
        beliefs = beliefs._replace(squares=jnp.maximum(squares, 0) * design.present)
    if design.measurements is not None:
        squares = (
            design.measurements.values - input_half.input_signal(design, columns, coefficients)
        ) ** 2
        if factor is not None:
            squares += jnp.sum(input_half.feature_factor(design, factor) ** 2, axis=-1)
        if samples is not None:
            squares += samples.variance
        beliefs = beliefs._replace(input_squares=squares * design.measurements.present)
    slope = None
    if isinstance(noise, Autoregressive):
        slope = jax.grad(expected_error)(noise, None).denominator

    objective = (
        log_likelihood(design, noise, input_noise, beliefs, jnp.vdot(error, precision)) - penalty
    )
    energy = scale * jnp.vdot(gram[design.size :, design.size :], precision)
    rounding = 4 * jnp.finfo(design.dtype).eps * (energy + jnp.abs(objective))
    return Sweep(
        objective, rounding, beliefs, system, features, given_mean, samples, coefficients, error, weights,
        measurement_weights, slope,
    )  # fmt: skip


def log_likelihood(
    design: Design, noise: Noise, input_noise: Noise | None, beliefs: Beliefs, error: Array
) -> Array:
    """Expected, with the weights of heavy-tailed noise integrated out."""
    if beliefs.squares is None:
        count = design.present.sum() * design.outputs
        total = count * noise.log_density(error / count)
    else:
        total = jnp.sum(design.present * noise.log_density(beliefs.squares))
    if design.measurements is not None and input_noise is not None:
        assert beliefs.input_squares is not None
        total += jnp.sum(
            design.measurements.present * input_noise.log_density(beliefs.input_squares)
        )
    return total


def _weights(
    noise: Noise, squares: Array | None, present: Array, rule: Rule, randomness: Randomness | None
) -> Array | None:
    if not noise.heavy_tailed or squares is None:
        return None
    if randomness is not None:
        return present * noise.draw_weights(randomness.key, squares)
    return present * (noise.modal_weights if rule.modal_weights else noise.weights)(squares)


def _summarize(
    conditional: Conditional, point: bool, randomness: Randomness | None, last: Array | None
) -> tuple[Array, Array | None, Array]:
    """A whitened value, a covariance factor if one is passed on, and what the prior charges."""
    value = conditional.mean
    if randomness is None and not point:
        return value, conditional.factor, conditional.divergence
    if randomness is not None and last is not None:
        fresh = conditional.fluctuation(randomness.normal(value))
        value = value + randomness.relaxation * (last - value) + fresh
    return value, None, value @ value / 2


def _error(
    design: Design,
    gram: Array,
    precision: Array,
    system: Conditional,
    mean: Array,
    factor: Array | None,
    scale: Array,
) -> tuple[Array, Array | None]:
    """The expected products of residuals, and the system's covariance as `Beliefs` holds it."""
    error = with_target(mean).T @ gram @ with_target(mean)
    if factor is None:
        return error, None
    factors = system_half.to_coefficients(design, system.root @ factor)
    if design.outputs == 1:
        return (system.expected_error / scale)[None, None], factors[:, 0] @ factors[:, 0].T
    error += jnp.einsum("ior,ij,jpr->op", factors, gram[: design.size, : design.size], factors)
    return error, jnp.einsum("ior,op,jpr->ij", factors, precision, factors)
