"""Plain statements about what the data cannot show, or the model cannot hold."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from uijax.results.channels import by_channel, joined, parts, readable, records, stages
from uijax.results.outline import outline

if TYPE_CHECKING:
    from uijax.results.fit import Fit

SEGMENT = 256  # samples in each piece of the input's spectrum
FAINT = 1e-3  # of the mean power: a frequency with less is not excited
ENOUGH_FREQUENCIES = 0.8
FEW_LEVELS = 3
TAIL = 0.03  # of the peak: a response that ends above this is cut off
ARX_ORDER = 8
ARX_ROWS = 20_000


def remarks(fit: Fit) -> list[str]:
    fit = readable(fit, "remarks")
    found = list(_about_inputs(stages(parts(fit)[0])[0]))
    for stage in stages(fit):
        place = "" if fit.first_stage is None else "second " if stage is fit else "first "
        output = 0
        for part in parts(stage):
            for own in range(part.data.output.shape[1]):
                output += 1
                where = [f"{place}stage"] * bool(place)
                where += [f"output {output}"] * (stage.data.output.shape[1] > 1)
                prefix = ", ".join(where).capitalize() + ": " if where else ""
                found += [prefix + text for text in _about_system(part, own)]
    return found


def _about_inputs(fit: Fit) -> Iterator[str]:
    signal = joined(fit.input)
    inputs, varies = signal.shape[1], np.ptp(signal, axis=0) > 1e-9 * np.abs(signal).max(0)
    for channel in range(inputs):
        name = f"Input {channel + 1}" if inputs > 1 else "The input"
        if not varies[channel]:
            yield f"{name} is constant, so only the start of the record excites the system."
            continue
        excited = _excited([record[:, channel] for record in records(fit.input)])
        if excited.mean() < ENOUGH_FREQUENCIES:
            yield (
                f"{name} excites only {_bands(excited, fit.sample_time)}. At other frequencies "
                "the response rests on the model's assumptions, not on the data."
            )
        if fit.curve is not None:
            u = fit.data.input[:, channel]
            if (levels := len(np.unique(u[~np.isnan(u)]))) <= FEW_LEVELS:
                yield f"{name} takes only {levels} values; the nonlinearity is known only at those."
    if varies.sum() > 1:
        numbers, alike = np.flatnonzero(varies) + 1, np.abs(np.corrcoef(signal[:, varies].T)) > 0.99
        for first, second in numbers[np.argwhere(np.triu(alike, 1))]:
            yield f"Inputs {first} and {second} move together, so their effects are confounded."


def _excited(signals: list[np.ndarray]) -> np.ndarray:
    """For evenly spaced frequencies from 0 to pi, by Welch's method."""
    width = min(SEGMENT, -(-max(map(len, signals)) // 2))
    window, segments = np.hanning(width + 2)[1:-1], []
    for signal in signals:
        if len(signal) >= width:
            starts = np.linspace(0, len(signal) - width, 3 * len(signal) // width).astype(int)
            segments.append(sliding_window_view(signal, width)[starts])
    pieces = np.concatenate(segments)
    pieces = (pieces - pieces.mean(0) @ window / window.sum()) * window
    power = np.sum(np.abs(np.fft.rfft(pieces, SEGMENT)) ** 2, axis=0)
    # The narrow notches of a held signal's spectrum do no harm to a smooth response.
    return sliding_window_view(np.pad(power, 1), 3).max(1) >= FAINT * power.mean()


def _bands(excited: np.ndarray, sample_time: float | None) -> str:
    edges = np.flatnonzero(np.diff(excited, prepend=False, append=False)).reshape(-1, 2) - [0, 1]
    ranges = edges * np.pi / (len(excited) - 1) / (sample_time or 1)
    if len(ranges) > 3:
        return f"{excited.mean():.0%} of the frequencies"
    unit = "rad/sample" if sample_time is None else "rad per time unit"
    return " and ".join(f"{low:.2g} to {high:.2g}" for low, high in ranges) + f" {unit}"


def _about_system(fit: Fit, output: int) -> Iterator[str]:
    responses, stds = (
        by_channel(fit, x)[:, output].T for x in (fit.impulse_response, fit.impulse_response_std)
    )
    lags = responses.shape[1] - 1
    growth = _growth(fit, output)
    if growth is not None:
        yield (
            f"The system looks {growth}. A response of {lags} lags cannot describe that over a "
            "long run" + ("; fit the output's differences." if "integ" in growth else ".")
        )
    for channel, (response, std) in enumerate(zip(responses, stds)):
        name = f"input {channel + 1}" if len(responses) > 1 else "the input"
        tail = slice(-max(1, lags // 10), None)
        size, noise = (np.sqrt(np.mean(x[tail] ** 2)) for x in (response, std))
        if np.all(np.abs(response) <= 2.5 * std):
            yield f"No response to {name} stands out from the noise."
        elif growth is None and size > max(TAIL * np.abs(response).max(), 2.5 * noise):
            yield f"The response to {name} has not died out by lag {lags}; try more lags."


def _growth(fit: Fit, output: int) -> str | None:
    """Judged by the slowest pole of an ARX model, since a fitted response always ends."""
    longest = int(np.argmax(fit.data.lengths))
    start, count = sum(fit.data.lengths[:longest]), fit.data.lengths[longest]
    delay, block = int(outline(fit).delay), -(-count // ARX_ROWS)
    y = fit.data.output[start + delay : start + count, output]
    signals = np.column_stack([y, records(fit.input)[longest][: len(y)]])
    # Block means shorten a long record, and keep its slow poles.
    signals = signals[: len(y) // block * block].reshape(-1, block, signals.shape[1]).mean(1)
    terms = (ARX_ORDER + 1) * signals.shape[1]
    if len(signals) < 4 * terms:
        return None
    rows = sliding_window_view(signals, ARX_ORDER + 1, axis=0)[..., ::-1].reshape(-1, terms)
    rows = rows[~np.isnan(rows).any(axis=1)]
    if len(rows) < 3 * terms:
        return None
    rows = rows - rows.mean(0)
    sizes = np.repeat(rows.std(0)[:: ARX_ORDER + 1], ARX_ORDER + 1)
    target, regressors = np.split(rows / np.where(sizes > 0, sizes, 1), [1], axis=1)
    inverse = np.linalg.pinv(regressors, 1e-10)
    weights = inverse @ target[:, 0]
    poles = np.roots([1, *-weights[:ARX_ORDER]])
    slowest = poles[np.abs(poles).argmax()] if len(poles) else 0
    folds = (abs(slowest) - 1) * len(signals)  # how often it grows by e over the record
    if folds > 2:
        return "unstable"
    # A drifting disturbance has such a pole too, but the input does not pass through it.
    gains, spreads = (
        x[ARX_ORDER:].reshape(-1, ARX_ORDER + 1, *x.shape[1:]).sum(1) for x in (weights, inverse)
    )
    error = np.std(target[:, 0] - regressors @ weights) * np.linalg.norm(spreads, axis=1)
    if folds > -3 and abs(np.angle(slowest)) < 0.01 and np.any(np.abs(gains) > 4 * error):
        return "integrating, or slower than the record is long"
    return None
