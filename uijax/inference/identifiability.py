"""Trouble that no iteration can cure, as a status."""

import jax.numpy as jnp
from jax import Array

from uijax.algebra.convolution import convolve
from uijax.inference.beliefs import Rule
from uijax.inference.design import Design
from uijax.inference.layout import observed_input, observed_output
from uijax.inference.status import Status
from uijax.inference.sweep import Sweep
from uijax.model.inputs import Stationary, Subspace, Unseen
from uijax.model.model import Model

LARGEST_GAIN_ERROR = 0.5  # the standard error of the gain, relative to it, that the split causes


def status(design: Design, rule: Rule, found: Sweep, mean: Array, otherwise: Array) -> Array:
    """The first reason why the fit means nothing, or else `otherwise`."""
    model, data = design.model, design.data
    (u, valid), seen = observed_input(data), observed_output(data)
    lowest = data.output.min(0, where=seen, initial=jnp.inf)
    silent = ~jnp.any(valid & (u != 0), axis=0)
    recorded = not isinstance(model.input, Unseen)
    troubles = {
        Status.NO_INPUT: silent.all()
        if isinstance(model.input, Subspace)
        else silent.any() & recorded,
        Status.CONSTANT_OUTPUT: jnp.any(data.output.max(0, where=seen, initial=-jnp.inf) <= lowest),
        Status.NOT_FINITE: ~jnp.isfinite(mean).all(),
    }
    process = model.input.process
    if rule.point_input and process is not None and not rule.modal_weights:
        troubles[Status.HIDDEN_INPUT] = _hides_an_input(design)
    if learns_both_noises(model):
        troubles[Status.UNKNOWN_NOISE_SPLIT] = _gain_error(design, mean) > LARGEST_GAIN_ERROR
    if found.input is not None and not model.input.fixes_scale:
        explained = found.input.regression.projection @ (found.input.root @ found.input.mean)
        troubles[Status.NO_RESPONSE] = explained < 1e-3  # in units of the noise variance
    return jnp.select(
        list(troubles.values()), [reason.value for reason in troubles], otherwise
    ).astype(jnp.int32)


def learns_both_noises(model: Model) -> bool:
    """Whether a noisy input comes with nothing that says how noisy it is."""
    if not isinstance(model.input, Stationary) or model.input.autocovariance is not None:
        return False
    fixed = model.noise.fixed or (model.input_noise is not None and model.input_noise.fixed)
    return model.noise_ratio is None and not fixed


def _hides_an_input(design: Design) -> Array:
    """Whether some missing input could reach an output, but reaches none that was measured."""
    timeline, data = design.timeline, design.data
    inside = jnp.arange(len(data.output)) < data.count
    reach = (jnp.arange(design.width) >= design.model.system.delay).astype(design.dtype)[:, None]

    def reached(rows: Array) -> Array:
        backward = jnp.pad(rows[::-1], timeline.lags).astype(design.dtype)
        return convolve(backward[:, None], reach)[::-1] > 0.5

    possible = reached(timeline.place(inside)[timeline.lags :])
    lost = timeline.place(inside[:, None] & ~data.valid(data.drive)).any(axis=1)
    return jnp.any(lost & possible & ~reached(design.present))


def _gain_error(design: Design, mean: Array) -> Array:
    """Input noise shows as output noise shaped like the system, and only that shape tells it
    from white output noise. This is Whittle's bound on what remains unknown of the gain."""
    model = design.model
    assert model.input.process is not None and model.input_noise is not None
    size, process = 4 * design.width, model.input.process
    gain = jnp.abs(jnp.fft.rfft(design.responses(mean)[:, : design.inputs, 0], size, axis=0)) ** 2
    whitener = jnp.pad(process.denominator, [(0, 0), (1, 0)], constant_values=1).T
    signal = jnp.exp(process.log_variance) / jnp.abs(jnp.fft.rfft(whitener, size, axis=0)) ** 2
    share = signal / (signal + model.input_noise.variance)
    residual = model.noise.variance + model.input_noise.variance * jnp.sum(gain * share, axis=1)
    flat, shaped = model.noise.variance / residual, jnp.sum(gain * signal, axis=1) / residual
    new = shaped - flat * (flat @ shaped) / (flat @ flat)
    return 1 / jnp.sqrt(design.present.sum() / 2 * jnp.mean(new**2))
