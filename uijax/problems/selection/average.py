"""A weighted average of linear models, as one fit."""

from typing import Any, NamedTuple

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from uijax.model.noise import Autoregressive
from uijax.model.parameters import replace
from uijax.model.systems import MOST_LAGS, System
from uijax.problems.selection import signs
from uijax.problems.selection.arx import Equation
from uijax.results.channels import as_series, by_channel, joined, padded_to
from uijax.results.fit import Fit
from uijax.results.normalization import squeezed

NEGLIGIBLE = 2e-3  # of a response's absolute sum: a tail that holds less is cut


class Member(NamedTuple):
    """A model of one output, for an input measured from its usual value."""

    response: np.ndarray  # (lags + 1, inputs)
    level: float
    transient: np.ndarray | float = 0.0


def member_of(fit: Fit, usual_input: np.ndarray) -> Member:
    response = by_channel(fit, fit.impulse_response)[:, 0]
    return Member(response, fit.offset + usual_input @ response.sum(0), joined(fit.transient)[:, 0])


def from_equation(
    equation: Equation, centre: float, w: list[np.ndarray], y: list[np.ndarray]
) -> Member:
    """With the lags that it needs to die out, and each record's transient by least squares."""
    settling = np.log(1e-4) / np.log(max(equation.radius, 1e-3)) + len(equation.numerator)
    member = Member(equation.response(int(min(settling, MOST_LAGS))), equation.level)
    transients = []
    for signal, output in zip(w, y):
        modes = equation.modes(min(len(output), len(member.response)))
        missed = output[: len(modes)] - simulated(member, [signal[: len(modes)]])
        seen = np.isfinite(missed)
        transient = modes @ np.linalg.lstsq(modes[seen], missed[seen])[0]
        transients.append(padded_to(transient, len(output)))
    return member._replace(level=centre + member.level, transient=np.concatenate(transients))


def simulated(member: Member, records: list[np.ndarray]) -> np.ndarray:
    def output(w: np.ndarray) -> np.ndarray:
        response = member.response[: len(w)]
        size = next_fast_len(len(w) + len(response), real=True)
        return irfft((rfft(w.T, size) * rfft(response.T, size)).sum(0), size)[: len(w)]

    return np.concatenate([output(w) for w in records]) + member.level


def _consensus(merits: np.ndarray, members: list[Member]) -> np.ndarray:
    """Huber's weights. A response far from the others errs where the record could not show it."""
    responses, weights = np.stack([m.response.ravel() for m in members]), merits / merits.sum()
    for _ in range(10):
        distances = np.linalg.norm(responses - weights @ responses, axis=1)
        usual = weights @ distances + np.finfo(float).tiny
        weights = merits * (usual / np.maximum(distances, usual))
        weights /= weights.sum()
    return weights


def _needed_length(weights: np.ndarray, members: list[Member]) -> int:
    size = np.abs(np.tensordot(weights, [member.response for member in members], 1))
    later = np.cumsum(size[::-1], axis=0)
    return int(np.any(later > NEGLIGIBLE * later[-1], axis=1).sum())


def averaged(reference: Fit, members: list[tuple[float, Member]], records: list[np.ndarray]) -> Fit:
    """Its covariance is the `reference` kernel fit's plus the members' scatter."""
    width = max(len(reference.impulse_response), *(len(member.response) for _, member in members))
    padded = [member._replace(response=padded_to(member.response, width)) for _, member in members]
    weights = _consensus(np.array([weight for weight, _ in members]), padded)
    width = max(len(reference.impulse_response), _needed_length(weights, padded))
    padded = [member._replace(response=member.response[:width]) for member in padded]
    response, level = (np.tensordot(weights, part, 1) for part in list(zip(*padded))[:2])
    transient = sum(weight * member.transient for weight, member in zip(weights, padded))
    past, roots = reference.past_input, np.sqrt(weights)
    outputs = np.stack([simulated(member, records) + member.transient for member in padded])
    output, offset = weights @ outputs, level - past @ response.sum(0)
    scatter = np.stack([member.response - response for member in padded], axis=-1) * roots
    offsets = np.array([member.level - past @ member.response.sum(0) for member in padded])

    gain, curve = np.ones(len(past)), reference.curve
    if not reference.model.input.fixes_scale:
        peak = np.take_along_axis(response, np.abs(response).argmax(0)[None], 0)[0]
        gain = np.copysign(np.linalg.norm(response, axis=0), peak)

    def widened(factor: Any, extra: Any = 0.0) -> np.ndarray:
        return np.concatenate([factor, extra + np.zeros((*factor.shape[:-1], len(roots)))], axis=-1)

    def series(signal: Any) -> Any:
        return as_series(squeezed(signal.reshape(len(output), -1), 1), reference.data.lengths)

    if curve is not None:
        gain_factor = widened(curve.gain_factor * gain[:, None])
        curve = replace(
            curve, factor=widened(curve.factor), gain=curve.gain * gain, gain_factor=gain_factor
        )
    factor = widened(padded_to(reference.response_factor, width), scatter[:, None]) / gain[:, None]
    errors = reference.data.output[:, 0] - output
    errors[signs.spikes(errors)] = np.nan
    denominator, innovation = signs.autoregression(errors)
    noise = replace(
        Autoregressive(variance=innovation * np.nanmean(errors**2)), denominator=denominator
    )
    delay = int(np.argmax(response.any(axis=1)))
    system = System(width - 1, None, mean=response / gain, delay=delay)
    return replace(
        reference,
        impulse_response=squeezed(response / gain, 1),
        impulse_response_std=squeezed(np.linalg.norm(factor[:, 0], axis=-1), 1),
        input=series(joined(reference.input) * gain),
        input_std=series(joined(reference.input_std) * np.abs(gain)),
        output=series(output),
        output_std=series(
            np.sqrt(joined(reference.output_std)[:, 0] ** 2 + weights @ (outputs - output) ** 2)
        ),
        transient=series(transient),
        drift=series(0 * output),
        noise_variance=np.nanmean(errors**2),
        offset=offset,
        past_input=past * gain,
        response_factor=factor,
        offset_factor=widened(reference.offset_factor, (offsets - offset) * roots),
        past_factor=widened(reference.past_factor * gain[:, None]),
        curve=curve,
        model=replace(reference.model, system=system, noise=noise, drift=0, nuisance=None),
        beliefs=None,
    )
