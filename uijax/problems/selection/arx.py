"""Low-order difference equations by least squares: rivals to the kernel on measured records."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

POLES = (1, 2, 4, 8)
LONGEST_DELAY = 4  # extra numerator terms, which let a short delay find its own place
MOST_ROWS = 20_000


class Equation(NamedTuple):
    numerator: np.ndarray  # (taps, inputs)
    denominator: np.ndarray  # with its leading one
    level: float  # of the output, at zero input

    @property
    def radius(self) -> float:
        return float(np.abs(np.roots(self.denominator)).max(initial=0))

    def response(self, lags: int) -> np.ndarray:
        from scipy.signal import lfilter

        padded = np.pad(self.numerator, [(0, lags), (0, 0)])[: lags + 1]
        return lfilter([1], self.denominator, padded, axis=0)


def orders(delay: int) -> Iterator[tuple[int, int]]:
    """Poles, and numerator terms from lag 0."""
    for poles in POLES:
        yield from ((poles, delay + poles + 1 + extra) for extra in (0, LONGEST_DELAY))
    yield from ((0, delay + taps) for taps in (5, 10, 20, 50))


def least_squares(
    inputs: list[np.ndarray], outputs: list[np.ndarray], poles: int, taps: int, delay: int
) -> Equation | None:
    """None if the records are too short for it, or it is unstable. Outputs may have gaps."""
    width, rows = max(poles + 1, taps), []
    for u, y in zip(inputs, outputs):
        if len(y) >= width:
            past = sliding_window_view(np.column_stack([y, u])[:MOST_ROWS], width, axis=0)[
                ..., ::-1
            ]
            lagged = past[:, 1:, delay:taps].reshape(len(past), -1)
            rows.append(np.column_stack([past[:, 0, : poles + 1], lagged, np.ones(len(past))]))
    table = np.vstack(rows or [np.zeros((0, 1))])
    table = table[np.isfinite(table).all(axis=1)]
    if len(table) < 3 * table.shape[1]:
        return None
    sizes = np.abs(table).max(0) + np.finfo(float).tiny
    solution = np.linalg.lstsq(table[:, 1:] / sizes[1:], table[:, 0])[0] / sizes[1:]
    denominator = np.r_[1, -solution[:poles]]
    numerator = np.pad(solution[poles:-1].reshape(-1, taps - delay).T, [(delay, 0), (0, 0)])
    equation = Equation(numerator, denominator, solution[-1] / (denominator.sum() or 1))
    return equation if equation.radius < 1 else None
