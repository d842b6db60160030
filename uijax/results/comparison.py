"""A model's output beside a measured one: the fit in percent, and the outliers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from uijax.results.channels import (
    as_series,
    by_channel,
    joined,
    namespace,
    parts,
    readable,
    records,
    stages,
)
from uijax.results.normalization import squeezed
from uijax.results.outline import outline
from uijax.results.simulation import checked_signals, simulate

if TYPE_CHECKING:
    from uijax.results.fit import Fit

OUTLYING = 4 * 1.4826  # median absolute residuals: four standard deviations
MOST_PASTS = 300


class Comparison(NamedTuple):
    """Records joined along time, as (time, channels)."""

    input: np.ndarray
    measured: np.ndarray  # NaN where a sample does not count
    modelled: np.ndarray
    unexplained: np.ndarray  # the part of `modelled` that is not due to the input
    lengths: tuple[int, ...]

    @property
    def score(self) -> Any:
        """The input gets no credit for a transient, whether that adds to the spread or hides it."""
        sizes = (np.nanstd(self.measured - part, axis=0) for part in (0, self.unexplained))
        spread = np.minimum(*sizes)
        error = np.sqrt(np.nanmean((self.measured - self.modelled) ** 2, axis=0))
        return squeezed(100 * (1 - error / np.where(spread > 0, spread, np.nan)), 0)[()]


def compare(fit: Fit, u: Any, y: Any, past: Any, purpose: str) -> Comparison:
    """On new data, or with neither `u` nor `y` on the fit's own."""
    fit = readable(fit, purpose)
    if u is None and y is None:
        return _on_own_data(fit)
    if u is None or y is None:
        raise ValueError(f"{purpose} takes both u and y, or neither for the data that were fitted")
    inputs, outputs = checked_signals(fit, u, y)
    if namespace(inputs, outputs, past) is not np:
        raise ValueError(f"{purpose} reads the values of u and y, so it cannot run under jit")
    simulated = records(simulate(fit, inputs, past))
    transients = [np.zeros_like(record) for record in simulated]
    if past is None:
        effects = _effects_of_pasts(fit)
        for transient, measured, record in zip(transients, outputs, simulated):
            for output, errors in enumerate((measured - record).T):
                start = _transient(effects[: len(errors), output], errors)
                transient[: len(start), output] = start
    return Comparison(
        np.concatenate(inputs),
        np.concatenate(outputs),
        np.concatenate(simulated) + np.concatenate(transients),
        np.concatenate(transients),
        tuple(map(len, inputs)),
    )


def outliers(fit: Fit) -> Any:
    """Shaped like `fit.output`."""
    parts(fit)
    mask = outlying(fit.data.output - joined(fit.output), joined(fit.weights))
    return as_series(squeezed(mask, 1), fit.data.lengths)


def outlying(residuals: Any, weights: Any) -> Any:
    """Samples that the fit discounted, and that also lie far out among the residuals."""
    xp, used = namespace(residuals, weights), weights > 0

    def typical(values: Any) -> Any:
        return xp.nanmedian(xp.where(used, values, np.nan), axis=0)

    discounted = used & (weights < typical(weights) / 2)
    return discounted & (abs(residuals) > OUTLYING * typical(abs(residuals)))


def given_input(fit: Fit) -> np.ndarray:
    """What drove the system in the fit's own data, or its estimate where nothing was recorded."""
    first = stages(parts(fit)[0])[0]
    if outline(first).problem == "blind":
        return joined(first.input)
    return first.data.measured if first.data.input is None else first.data.input


def _on_own_data(fit: Fit) -> Comparison:
    counted = (joined(fit.weights) > 0) & ~joined(outliers(fit))
    return Comparison(
        given_input(fit),
        np.where(counted, fit.data.output, np.nan),
        joined(fit.output),
        joined(fit.transient) + joined(fit.drift),
        fit.data.lengths,
    )


def _effects_of_pasts(fit: Fit) -> np.ndarray:
    """(time, outputs, pasts): a factor of the transient's covariance, if the input before a
    record is like a stretch of the input that was fitted."""
    from scipy.signal import fftconvolve

    first, *later = stages(fit)
    response = by_channel(first, first.impulse_response)
    for stage in later:
        response = fftconvolve(response, by_channel(stage, stage.impulse_response), axes=0)
    signal, memory = joined(first.input) - first.past_input, len(response) - 1
    starts = np.unique(np.linspace(0, len(signal) - 1, MOST_PASTS).astype(int))
    pasts = signal[(np.arange(memory)[:, None] + starts) % len(signal)]
    effects = sum(
        fftconvolve(pasts[:, None, :, channel], response[:, :, channel, None], axes=0)[memory:]
        for channel in range(signal.shape[1])
    )
    return effects / np.sqrt(len(starts))


def _transient(effects: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """The posterior mean. What the record leaves unexplained sets how far it trusts the errors."""
    seen = ~np.isnan(errors)
    early = seen[: len(effects)]
    left, sizes, right = np.linalg.svd(effects[early], full_matrices=False)
    projection = left.T @ errors[: len(effects)][early]
    remaining, weights = errors.copy(), np.zeros_like(sizes)
    for _ in range(10):
        total = sizes**2 + np.mean(remaining[seen] ** 2)
        weights = np.divide(sizes * projection, total, out=weights, where=total > 0)
        remaining[: len(effects)] = errors[: len(effects)] - effects @ (right.T @ weights)
    return effects @ (right.T @ weights)
