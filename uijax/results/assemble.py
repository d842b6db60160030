"""From the engine's estimate to a `Fit`: normalized, in the data's terms, with bands."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from uijax.inference import bands
from uijax.inference.beliefs import output_precision
from uijax.inference.design import Design
from uijax.inference.estimate import Estimate, frozen
from uijax.inference.input_half import input_signal, with_deviation
from uijax.inference.status import Status
from uijax.model.inputs import Filtered, Known, Subspace
from uijax.model.model import Model
from uijax.model.noise import Autoregressive
from uijax.model.parameters import replace
from uijax.results.channels import as_series
from uijax.results.curve import Curve
from uijax.results.fit import Fit
from uijax.results.normalization import gains, squeezed


def assemble(estimate: Estimate, learned: bool) -> Fit:
    design, model, found = estimate.design, estimate.model, estimate.found
    covariance = bands.joint(design, estimate.local, learned)
    outcome = {
        "log_evidence": found.objective,
        "iterations": estimate.iterations,
        "status": estimate.status,
        "history": estimate.history,
    }
    stage = None
    if isinstance(model.input, Filtered) and covariance.coefficients is not None:
        assert model.input_noise is not None and design.measurements is not None
        first = replace(design.stage, model=replace(model.input.stage, noise=model.input_noise))
        mean, factor = (
            first.frames @ x[design.fixed :]
            for x in (estimate.coefficients, covariance.coefficients)
        )
        weights = found.measurement_weights
        stage = _fit(
            first.model, first, mean[:, None], jnp.ones(len(first.owners), design.dtype), None,
            bands.Joint(factor[:, None], None, None, None),
            None if weights is None else weights[design.width - 1 :, 0], None,
            outcome | {"first_stage": None, "beliefs": None},
        )  # fmt: skip
    return _fit(
        model, design, estimate.mean, estimate.coefficients, estimate.deviation, covariance,
        found.weights, found.measurement_weights,
        outcome | {"first_stage": stage, "beliefs": frozen(found.beliefs)},
    )  # fmt: skip


def _fit(
    model: Model,
    design: Design,
    mean: Array,
    coefficients: Array,
    deviation: Array | None,
    covariance: bands.Joint,
    weights: Array | None,
    input_weights: Array | None,
    others: dict[str, Any],
) -> Fit:
    timeline, inputs, rank = design.timeline, design.inputs, covariance.system.shape[-1]
    moved = covariance.coefficients
    moved = jnp.zeros((len(coefficients), rank), design.dtype) if moved is None else moved
    inside = timeline.place(jnp.arange(len(design.data.output)) < design.data.count)
    column_means = design.level + design.columns.mean(0, where=inside[:, None])

    def constants(mean: Array, coefficients: Array) -> tuple[Array, ...]:
        responses, gain = design.responses(mean)[:, :inputs], gains(design, mean)
        level, typical = (
            design.owner[:inputs] @ (x * coefficients) + design.input_shift
            for x in (design.level, column_means)
        )
        offset = model.offset * (mean[-1] + design.output_level - level @ responses.sum(0))
        past = gain * typical * (model.initial != "rest")
        if design.stage is not None and model.initial == "rest":
            past = (
                design.owner[:inputs] @ ((design.columns[0] + design.level) * coefficients)
                + design.input_shift
            )
        return (responses / gain[:, None]).swapaxes(1, 2), gain, offset, past

    (responses, gain, offset, past), push = jax.linearize(constants, mean, coefficients)
    response_factor, gain_factor, offset_factor, past_factor = jax.vmap(push, -1, -1)(
        covariance.system, moved
    )

    columns = with_deviation(design, deviation)
    channels = design.combine(columns, coefficients)
    signal = input_signal(design, columns, coefficients) + design.input_shift
    variance, factor = jnp.zeros_like(signal), bands.input_factor(design, covariance)
    if factor is not None:
        variance = jnp.sum((gain[:, None] * factor + signal[..., None] * gain_factor) ** 2, axis=-1)
    if covariance.samples is not None:
        variance += gain**2 * covariance.samples.variance
    output_variance = bands.output_variance(design, covariance, channels, mean)

    def part(start: int, stop: int) -> Array:
        """The output due to a stretch of the system's coefficients."""
        index = jnp.arange(design.size)[:, None]
        return timeline.take_rows(
            design.predict(channels, mean * ((index >= start) & (index < stop)))
        )

    lagged, nothing = design.channels * design.width, jnp.zeros_like(design.data.output)
    spoiled = jnp.where(others["status"] >= Status.NOT_FINITE.value, jnp.nan, 1).astype(
        design.dtype
    )

    def series(signal: Array) -> Any:
        return as_series(spoiled * squeezed(signal, 1), timeline.lengths)

    def root(variance: Array) -> Array:
        positive = variance > 0  # the square root has no slope at zero
        return jnp.where(positive, jnp.sqrt(jnp.where(positive, variance, 1)), 0 * variance)

    curve = None
    if design.has_features and not isinstance(model.input, Known | Subspace | Filtered):
        own = coefficients[design.fixed :].reshape(inputs, -1)
        curve = Curve(
            design.model.input,
            spoiled * own,
            moved[design.fixed :].reshape(*own.shape, rank),
            gain,
            gain_factor,
        )
    weights = timeline.take_rows((design.usable if weights is None else weights)[:, None])
    return Fit(
        impulse_response=spoiled * squeezed(responses, 1, 2),
        impulse_response_std=spoiled * squeezed(root(jnp.sum(response_factor**2, axis=-1)), 1, 2),
        input=series(timeline.take(gain * signal)),
        input_std=series(timeline.take(root(variance))),
        output=series(part(0, design.size) + design.output_level),
        output_std=series(timeline.take_rows(root(output_variance))),
        transient=series(
            part(inputs * design.width, lagged) if lagged > inputs * design.width else nothing
        ),
        drift=series(part(lagged, lagged + model.drift) if model.drift else nothing),
        weights=series(weights),
        input_weights=None if input_weights is None else series(timeline.take(input_weights)),
        noise_variance=spoiled * squeezed(_noise_variance(model, mean), 0),
        input_noise_variance=spoiled
        * (0 if model.input_noise is None else model.input_noise.variance),
        offset=spoiled * squeezed(offset, 0),
        past_input=past,
        response_factor=response_factor,
        offset_factor=offset_factor,
        past_factor=past_factor,
        curve=curve,
        model=model,
        data=design.data,
        **others | {"log_evidence": spoiled * others["log_evidence"]},
    )


def _noise_variance(model: Model, like: Array) -> Array:
    variance = model.noise.variance * jnp.diag(jnp.linalg.inv(output_precision(model.mixing, like)))
    if isinstance(model.noise, Autoregressive):
        variance /= model.noise.innovation_share
    return variance
