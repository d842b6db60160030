"""Panels against time."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from uijax.results.plots.drawing import (
    ALARM,
    BINS,
    MEASURED,
    Clock,
    banded,
    binned,
    colour,
    label,
    legend,
    line,
)

MOST_MARKS = 3000


def draw_signal(
    axes: Axes,
    title: str,
    name: str,
    clock: Clock,
    lengths: tuple[int, ...],
    measured: np.ndarray | None,
    estimate: tuple[str, np.ndarray, np.ndarray] | None = None,
    outliers: np.ndarray | None = None,
) -> None:
    """A measured signal, and the model's: its name, its values and their deviation."""
    time = np.arange(sum(lengths)) * clock.step
    entries: list[tuple[Any, str]] = []
    if measured is not None:
        entries.append(
            (line(axes, time, measured, MEASURED if estimate else "#444444", 0.9), "measured")
        )
        gaps = np.isnan(measured)
        if gaps.any():
            # A line does not show a sample that has a gap on both sides.
            beside = np.pad(gaps, 1, constant_values=True)
            _marks(axes, time, measured, ~gaps & beside[:-2] & beside[2:], MEASURED, ".")
            entries.append((_gaps(axes, time, gaps, clock.step), "missing"))
        if outliers is not None and outliers.any():
            entries.append((_marks(axes, time, measured, outliers, ALARM, "x"), "outlier"))
    if estimate is not None:
        entries.insert(1, (banded(axes, time, *estimate[1:], colour(0), 1.0), estimate[0]))
    for join in np.cumsum(lengths)[:-1]:
        axes.axvline((join - 0.5) * clock.step, color="black", linewidth=0.7, linestyle=":")
    axes.margins(x=0)
    label(axes, title, f"time ({clock.unit})", name)
    if len(entries) > 1 or measured is None:
        legend(axes, entries, above=True)


def _marks(
    axes: Axes, time: np.ndarray, values: np.ndarray, where: np.ndarray, shade: str, marker: str
) -> Any:
    shown = np.flatnonzero(where)
    shown = shown[:: len(shown) // MOST_MARKS + 1]
    return axes.plot(time[shown], values[shown], marker, color=shade, markersize=4)[0]


def _gaps(axes: Axes, time: np.ndarray, gaps: np.ndarray, step: float) -> Any:
    """A strip along the foot of the panel."""
    edges = np.append(binned(time, np.fmin), time[-1] + step) - step / 2
    missing = binned(gaps, np.logical_or) if len(gaps) > BINS else gaps
    return axes.fill_between(
        edges,
        0,
        0.04 * np.append(missing, missing[-1]),
        step="post",
        transform=axes.get_xaxis_transform(),
        color="#e8a317",
        linewidth=0,
    )
