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
from uijax.inference.layout import with_signal
from uijax.inference.system_half import spreads
from uijax.model.model import Hyperparameters
from uijax.model.noise import Autoregressive, Noise
from uijax.model.parametric import Parametric


class Cache(NamedTuple):
    """The parts of a sweep that never change, computed once."""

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
    model, moments = design.model, design.moments
    if moments is None or design.has_features:
        return Cache()
    gram = moments.system_gram(second_moment(input_half.with_fixed(design, None)))
    if model.system.is_parametric or design.outputs > 1:
        return Cache(gram)
    mean, one = system_half.prior_mean(design, None), output_precision(None, gram)
    return Cache(gram, system_half.regression(design, gram, mean, one))


def sweep(
    design: Design,
    cache: Cache,
    rule: Rule,
    hyper: Hyperparameters,
    beliefs: Beliefs,
    randomness: Randomness | None = None,
) -> Sweep:
    setting = _setting(design, rule, hyper, beliefs, randomness)
    signal, beliefs = _update_input(design, setting, beliefs)
    design, noise = signal.design, hyper.noise
    gram = signal.gram(signal.moments, setting.weights) if cache.gram is None else cache.gram
    system, beliefs = _update_system(design, cache, setting, beliefs, gram)
    second = system_second(beliefs.mean, system.spread, setting.precision)

    def expected_error(noise: Noise, weights: Array | None) -> Array:
        return jnp.vdot(signal.gram(design.read(signal.columns, noise, weights), weights), second)

    # The error is linear in the weights, so its gradient holds each row's expected square.
    if setting.weights is not None:
        squares = jax.grad(expected_error, 1)(noise, setting.weights)
        beliefs = beliefs._replace(squares=jnp.maximum(squares, 0) * design.present)
    if design.measurements is not None:
        beliefs = beliefs._replace(input_squares=signal.measurement_squares())
    slope = None
    if isinstance(noise, Autoregressive):
        slope = jax.grad(
            lambda new: expected_error(new, None) - noise.variance * jnp.log(new.innovation_share)
        )(noise).denominator

    error = jnp.vdot(system.error, setting.precision)
    likelihood = log_likelihood(design, noise, setting.input_noise, beliefs, error)
    objective = likelihood - signal.penalty - system.penalty
    energy = setting.scale * jnp.vdot(gram[design.size :, design.size :], setting.precision)
    return Sweep(
        objective=objective,
        rounding=4 * jnp.finfo(design.dtype).eps * (energy + jnp.abs(objective)),
        beliefs=beliefs,
        system=system.conditional,
        input=signal.conditional,
        input_given_mean=signal.given_mean,
        samples=signal.samples,
        coefficients=signal.coefficients,
        error=system.error,
        weights=setting.weights,
        measurement_weights=setting.measurement_weights,
        noise_slope=slope,
    )


class _Setting(NamedTuple):
    """What stays fixed through one sweep."""

    rule: Rule
    hyper: Hyperparameters
    randomness: Randomness | None
    input_noise: Noise | None
    scale: Array  # one over the noise variance
    precision: Array  # across outputs
    weights: Array | None
    measurement_weights: Array | None
    measurement_precision: Array | None


def _setting(
    design: Design,
    rule: Rule,
    hyper: Hyperparameters,
    beliefs: Beliefs,
    randomness: Randomness | None,
) -> _Setting:
    input_noise = design.model.tied(hyper.noise, hyper.input_noise)
    weights = _weights(hyper.noise, beliefs.squares, design.present, rule, _part(randomness, 0))
    own = precision = None
    if design.measurements is not None and input_noise is not None:
        seen = design.measurements.present
        own = _weights(input_noise, beliefs.input_squares, seen, rule, _part(randomness, 1))
        precision = (seen if own is None else own) / input_noise.variance
    across = output_precision(hyper.mixing, beliefs.mean)
    return _Setting(
        rule,
        hyper,
        randomness,
        input_noise,
        1 / hyper.noise.variance,
        across,
        weights,
        own,
        precision,
    )


def _part(randomness: Randomness | None, number: int) -> Randomness | None:
    return randomness and randomness.folded(number)


class _Input(NamedTuple):
    design: Design  # with a parametric input at its new values
    columns: Array
    moments: Moments
    coefficients: Array
    factor: Array | None  # of the coefficients' covariance
    conditional: Conditional | None
    given_mean: Conditional | None
    samples: free_samples.Samples | None
    penalty: Array | float

    def gram(self, moments: Moments, weights: Array | None) -> Array:
        second, bands = (
            second_moment(self.coefficients, self.factor),
            self.samples and self.samples.bands,
        )
        rows = self.design.present if weights is None else weights
        return system_half.expected_gram(moments, second, bands, rows)

    def measurement_squares(self) -> Array:
        assert self.design.measurements is not None
        values, present = self.design.measurements
        squares = (
            values - input_half.input_signal(self.design, self.columns, self.coefficients)
        ) ** 2
        if self.factor is not None:
            squares += jnp.sum(input_half.feature_factor(self.design, self.factor) ** 2, axis=-1)
        return present * (squares if self.samples is None else squares + self.samples.variance)


def _update_input(design: Design, setting: _Setting, beliefs: Beliefs) -> tuple[_Input, Beliefs]:
    """Its parameters, its coefficients and its free samples in turn, as far as it has them."""
    rule, hyper, randomness, _, scale, precision, weights, _, measured = setting
    given = scale * system_second(beliefs.mean, beliefs.spread, precision)
    if (parameters := beliefs.input_parameters) is not None:
        if rule.inner_steps is not None:
            parameters = input_half.best_parameters(
                design, hyper.noise, weights, given, beliefs.deviation, parameters, rule.inner_steps
            )
        design = with_signal(design, input_half.parametric_signal(design, parameters))
        beliefs = beliefs._replace(input_parameters=parameters)

    def read(deviation: Array | None) -> tuple[Array, Moments]:
        columns = input_half.with_deviation(design, deviation)
        moments = design.moments or design.read(columns, hyper.noise, weights)
        return columns, moments._replace(centring=beliefs.centring)

    def conditional(given: Array) -> Conditional:
        problem = input_half.regression(design, found.moments, given, found.columns, measured)
        return condition(problem, spreads(hyper.input, design.input_positions))

    ones = input_half.with_fixed(design, None)
    found = _Input(design, *read(beliefs.deviation), ones, None, None, None, None, 0.0)
    if design.has_features:
        half = conditional(given)
        value, factor, penalty = _summarize(
            half, rule.point_input, _part(randomness, 2), beliefs.input_draw
        )
        at_mean = scale * system_second(beliefs.mean, None, precision)
        found = found._replace(
            coefficients=input_half.with_fixed(design, half.root @ value),
            factor=None if factor is None else half.root @ factor,
            conditional=half,
            given_mean=conditional(at_mean) if rule.given_mean_too else None,
            penalty=penalty,
        )
        beliefs = beliefs._replace(input_draw=randomness and value)
    if beliefs.deviation is not None and hyper.process is not None:
        samples = free_samples.update(
            design,
            hyper.process,
            given,
            design.present if weights is None else weights,
            measured,
            found.coefficients,
            beliefs.deviation,
            rule.point_input,
            _part(randomness, 3),
        )
        columns, moments = read(samples.deviation)
        penalty = found.penalty + samples.divergence
        found = found._replace(columns=columns, moments=moments, samples=samples, penalty=penalty)
        beliefs = beliefs._replace(deviation=samples.deviation)
    return found, beliefs


class _System(NamedTuple):
    conditional: Conditional
    spread: Array | None
    error: Array
    penalty: Array


def _update_system(
    design: Design, cache: Cache, setting: _Setting, beliefs: Beliefs, gram: Array
) -> tuple[_System, Beliefs]:
    """Its parameters, if it has any, and then the kernel's part."""
    scale, precision, steps = setting.scale, setting.precision, setting.rule.inner_steps
    priors, anchored = (
        spreads(setting.hyper.system, design.system_positions),
        jnp.zeros((), design.dtype),
    )
    if beliefs.system_parameters is not None and steps is not None:
        parameters = system_half.best_parameters(design, scale * gram, priors, beliefs, steps)
        beliefs = beliefs._replace(system_parameters=parameters)
        anchored += system_half.anchor_penalty(beliefs, parameters)
    mean = system_half.prior_mean(design, beliefs.system_parameters)
    problem = cache.regression or system_half.regression(design, gram, mean, precision)
    half = condition(problem.scaled(scale), priors)
    value, factor, penalty = _summarize(
        half, False, _part(setting.randomness, 4), beliefs.system_draw
    )
    mean += system_half.to_coefficients(design, half.root @ value)
    error, spread = _error(design, gram, precision, half, mean, factor, scale)
    beliefs = beliefs._replace(
        mean=mean,
        spread=None if beliefs.spread is None else spread,
        system_draw=setting.randomness and value,
    )
    return _System(half, spread, error, penalty + anchored), beliefs


def log_likelihood(
    design: Design, noise: Noise, input_noise: Noise | None, beliefs: Beliefs, error: Array
) -> Array:
    """Expected, with the weights of heavy-tailed noise integrated out."""
    if beliefs.squares is None:
        count = design.present.sum() * design.outputs
        total = count * noise.log_density(error / count)
    else:
        total = jnp.sum(design.present * noise.log_density(beliefs.squares))
    if isinstance(noise, Autoregressive):  # the first outputs, as one stationary sample
        total += jnp.where(noise.is_stable, jnp.log(noise.innovation_share) / 2, -jnp.inf)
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
