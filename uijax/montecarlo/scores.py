"""How close an estimate came to the truth."""

from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
from jax import Array

from uijax.montecarlo.record import Record
from uijax.results.fit import Fit

FITS = tuple(
    f"fit_{name}"
    for name in ("response", "first_stage", "nonlinearity", "input", "output", "validation")
)
DIAGNOSTICS = ("iterations", "log_evidence")


def percent_fit(estimate: Array, truth: Array) -> Array:
    """Equation (6.5) of the thesis: 100 is perfect, and 0 is as good as the truth's mean."""
    return 100 * (1 - jnp.linalg.norm(estimate - truth) / jnp.linalg.norm(truth - truth.mean()))


def score(estimate: Any, record: Record) -> dict[str, Any]:
    """The scores of a `Fit` or of an impulse response; a mapping is taken to be scores already."""
    if isinstance(estimate, Mapping):
        return dict(estimate)
    if isinstance(estimate, Fit):
        outcome = "status", *DIAGNOSTICS
        return _fits(estimate, record) | {name: getattr(estimate, name) for name in outcome}
    if getattr(estimate, "ndim", None) != 1:
        raise TypeError("an estimator must return a Fit, an impulse response or a dict of scores")
    if record.impulse_response is None:
        raise ValueError("the scenario gives no true impulse_response to score against")
    return {
        "fit_response": _response_fit(estimate / _gain(estimate, record), record.impulse_response)
    }


def _aligned(response: Array, truth: Array) -> Array:
    return jnp.pad(response, (0, len(truth)))[: len(truth)]


def _response_fit(response: Array, truth: Array) -> Array:
    """Over the lags from 1, as in the thesis."""
    return percent_fit(_aligned(response, truth)[1:], truth[1:])


def _gain(response: Array, record: Record) -> Any:
    """Where the scale is free, the factor that leaves a response with the truth's norm and sign."""
    if not record.scale_free:
        return 1
    truth = record.impulse_response
    ratio = jnp.linalg.norm(response) / jnp.linalg.norm(truth)
    return jnp.copysign(ratio, _aligned(response, truth) @ truth)


def _fits(fit: Fit, record: Record) -> dict[str, Array]:
    fits, signal, gain = {}, fit.input[-len(record.y) :], 1
    if record.impulse_response is not None:
        gain = _gain(fit.impulse_response, record)
        fits["response"] = _response_fit(fit.impulse_response / gain, record.impulse_response)
    elif record.scale_free and record.input is not None:
        gain = signal @ record.input / (signal @ signal)
    if record.first_stage is not None and fit.first_stage is not None:
        fits["first_stage"] = _response_fit(fit.first_stage.impulse_response, record.first_stage)
    if record.nonlinearity is not None and fit.curve is not None:
        grid, values = record.nonlinearity
        fits["nonlinearity"] = percent_fit(gain * fit.nonlinearity(grid), values)
    if record.input is not None:
        fits["input"] = percent_fit(gain * signal, record.input)
    if record.validation is not None:
        u, y = record.validation
        fits["validation"] = percent_fit(fit.simulate(u), y)
    elif record.output is not None:
        fits["output"] = percent_fit(fit.output[-len(record.y) :], record.output)
    return {f"fit_{name}": value for name, value in fits.items()}
