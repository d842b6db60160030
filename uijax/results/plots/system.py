"""Panels of the linear system and of the nonlinearity."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from uijax.inference.calling import call
from uijax.results.channels import by_channel
from uijax.results.curve import Curve
from uijax.results.fit import Fit
from uijax.results.outline import outline
from uijax.results.plots.drawing import (
    BAND,
    MEASURED,
    Clock,
    banded,
    between,
    colour,
    label,
    legend,
    line,
)
from uijax.results.responses import bode
from uijax.results.summary import is_normalized

FREQUENCIES = 400
DEEPEST = 1e-4  # of the peak gain: the foot of the Bode plot


def _lags_to_show(impulse: np.ndarray) -> int:
    """A long, faint tail would squeeze the response into the plot's first pixels."""
    sums = np.cumsum(np.abs(impulse), axis=0)
    bulk = np.any(sums < 0.95 * sums[-1], axis=(1, 2)).sum()
    return int(min(len(impulse), max(101, 3 * bulk)))


def draw_responses(
    rows: Sequence[Sequence[Axes]], fit: Fit, clock: Clock, inputs: list[str], outputs: list[str]
) -> None:
    """For each output, a row of impulse response, step response, gain and phase."""
    impulse, impulse_std, step, step_std = (
        by_channel(fit, x)
        for x in (
            fit.impulse_response,
            fit.impulse_response_std,
            fit.step_response(),
            fit.step_response_std(),
        )
    )
    shown = _lags_to_show(impulse)
    lags = np.arange(shown) * clock.step
    angles = np.geomspace(min(0.3 / len(impulse), 0.01), np.pi, FREQUENCIES)
    omega, (value, along, across) = angles / clock.step, bode(fit, angles)
    unit = {"samples": "sample", "time units": "time unit"}.get(clock.unit, clock.unit)
    scaled = ", normalized" * is_normalized(fit)
    for o, (first, second, gain, phase) in enumerate(rows):
        handles = []
        for i in range(len(inputs)):
            at, shade = np.s_[:, o, i], colour(i)
            early = np.s_[:shown, o, i]
            handles.append(banded(first, lags, impulse[early], impulse_std[early], shade))
            banded(second, lags, step[early], step_std[early], shade)
            _draw_bode(gain, phase, omega, value[at], along[at], across[at], shade)
        sizes = np.abs(value[:, o])
        peak = sizes.max() or 1
        gain.set_ylim(max(sizes.min() / 2, DEEPEST * peak), 2 * peak)
        for axes, title in ((first, "Impulse response"), (second, "Step response")):
            axes.axhline(0, color=MEASURED, linewidth=0.6, zorder=1)
            label(axes, title, f"lag ({clock.unit})", outputs[o] + scaled)
        label(gain, "Gain", f"frequency (rad/{unit})")
        label(phase, "Phase (degrees)", f"frequency (rad/{unit})")
        if len(inputs) > 1:
            legend(first, list(zip(handles, inputs)))


def _draw_bode(
    gain: Axes,
    phase: Axes,
    omega: np.ndarray,
    value: np.ndarray,
    along: np.ndarray,
    across: np.ndarray,
    shade: str,
) -> None:
    size = np.maximum(np.abs(value), np.finfo(float).tiny ** 0.5)
    gain.set(xscale="log", yscale="log")
    between(gain, omega, np.maximum(size - BAND * along, 1e-6 * size), size + BAND * along, shade)
    line(gain, omega, size, shade)
    angle = np.degrees(np.unwrap(np.angle(value)))
    phase.set_xscale("log")
    banded(phase, omega, angle, np.minimum(np.degrees(across / size), 180 / BAND), shade)


def draw_nonlinearities(panels: Sequence[Axes], fit: Fit, inputs: list[str]) -> None:
    """Over the range of the input, above a histogram that shows where the data are."""
    u = fit.data.input
    grid = np.linspace(np.nanmin(u, axis=0), np.nanmax(u, axis=0), 300)
    values, factor = call(Curve.__call__, fit.curve, grid)
    title = "Nonlinearity"
    if outline(fit).offset:
        # The level of f cannot be told from the offset, and its wide band would hide the shape's.
        factor, title = factor - factor.mean(0), "Nonlinearity, up to a constant"
    stds = np.linalg.norm(factor, axis=-1)
    for i, axes in enumerate(panels):
        counts, edges = np.histogram(u[~np.isnan(u[:, i]), i], 40)
        axes.fill_between(
            edges,
            0,
            0.12 * np.append(counts, 0) / counts.max(),
            step="post",
            transform=axes.get_xaxis_transform(),
            color="#dcdcdc",
            linewidth=0,
        )
        banded(axes, grid[:, i], np.asarray(values[:, i]), stds[:, i], colour(i))
        label(axes, title, inputs[i], f"f({inputs[i]})")
