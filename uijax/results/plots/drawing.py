"""Lines, bands and labels that stay fast on long records and plain with any name."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

COLOURS = ("#0b6bb5", "#d9650b", "#1a8f5c", "#9c4fa8", "#b5911b", "#3aa5c2", "#8a5a44", "#555555")
MEASURED = "#9a9a9a"
ALARM = "#d1242f"
BAND = 1.96  # standard deviations: 95%
BINS = 1500  # a longer signal is drawn as its least and greatest value in each of this many
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}


class Clock(NamedTuple):
    step: float
    unit: str


def colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def label(axes: Axes, title: str, x: str, y: str = "") -> None:
    axes.set_title(title, loc="left", fontsize=10, fontweight="bold", **PLAIN)
    axes.set_xlabel(x, fontsize=9, **PLAIN)
    axes.set_ylabel(y, fontsize=9, **PLAIN)
    axes.tick_params(which="both", labelsize=8)
    axes.grid(color="#e8e8e8", linewidth=0.6)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)


def legend(axes: Axes, entries: list[tuple[Any, str]], above: bool = False) -> None:
    place: dict[str, Any] = {"loc": "best"}
    if above:
        place = {"loc": "lower right", "bbox_to_anchor": (1, 1), "ncols": len(entries)}
    # Names are set afterwards, since Matplotlib hides one that starts with an underscore.
    handles = [handle for handle, _ in entries]
    box = axes.legend(
        handles, ["-"] * len(handles), fontsize=8, frameon=False, borderaxespad=0, **place
    )
    box.set_in_layout(False)
    for text, (_, name) in zip(box.get_texts(), entries):
        text.set(text=name, **PLAIN)


def binned(values: np.ndarray, reduce: np.ufunc) -> np.ndarray:
    return reduce.reduceat(values, np.arange(0, len(values), -(-len(values) // BINS)))


def line(axes: Axes, x: np.ndarray, y: np.ndarray, shade: str, width: float = 1.3) -> Any:
    if len(x) > 4 * BINS:
        x = np.repeat(binned(x, np.fmin), 2)
        y = np.column_stack([binned(y, np.fmin), binned(y, np.fmax)]).ravel()
    return axes.plot(x, y, color=shade, linewidth=width)[0]


def between(axes: Axes, x: np.ndarray, low: np.ndarray, high: np.ndarray, shade: str) -> Any:
    if len(x) > 4 * BINS:
        x, low, high = binned(x, np.fmin), binned(low, np.fmin), binned(high, np.fmax)
    return axes.fill_between(x, low, high, color=shade, alpha=0.22, linewidth=0)


def banded(
    axes: Axes, x: np.ndarray, y: np.ndarray, std: np.ndarray, shade: str, width: float = 1.3
) -> Any:
    between(axes, x, y - BAND * std, y + BAND * std, shade)
    return line(axes, x, y, shade, width)
