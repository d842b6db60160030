"""Low-order difference equations by least squares: rivals to the kernel on measured records.

They are in NumPy because the engine would compile a program for each order.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import lstsq
from scipy.linalg.lapack import dtbtrs

POLES = (1, 2, 4, 8)
LONGEST_DELAY = 4  # extra numerator terms, which let a short delay find its own place
MOST_ROWS = 20_000
REFINEMENTS = 4
Records = list[np.ndarray]


class Order(NamedTuple):
    poles: int
    taps: int  # the numerator's terms, from lag 0
    delay: int


class Equation(NamedTuple):
    numerator: np.ndarray  # (taps, inputs)
    denominator: np.ndarray  # with its leading one
    level: float  # of the output, at zero input
    radius: float  # of the slowest pole
    loss: float  # the mean square of what least squares left

    def response(self, lags: int) -> np.ndarray:
        return _filtered(self.denominator, self.numerator, lags + 1)

    def modes(self, length: int) -> np.ndarray:
        """(length, poles): a basis of the transients."""
        return _filtered(self.denominator, np.eye(len(self.denominator) - 1), length)


def orders(delay: int) -> Iterator[Order]:
    for poles in POLES:
        yield from (Order(poles, delay + poles + 1 + more, delay) for more in (0, LONGEST_DELAY))
    yield from (Order(0, delay + taps, delay) for taps in (5, 10, 20, 50))


def likeliest_delay(inputs: Records, outputs: Records, onsets: Iterable[int]) -> int:
    """Zero, or just before one of these lags. With a smooth input they can be far too late."""

    def loss(delay: int) -> float:
        found = equations(inputs, outputs, Order(2, delay + 3 + LONGEST_DELAY, delay), 0)
        return found[0].loss if found else np.inf

    return min(sorted({0, *(max(onset - LONGEST_DELAY, 0) for onset in onsets)}), key=loss)


def equations(
    inputs: Records, outputs: Records, order: Order, refinements: int = REFINEMENTS
) -> list[Equation]:
    """The ARX model and, by Steiglitz and McBride's iteration from it, the output-error model.

    Either is left out if the records are too short for it, or it is unstable. Outputs may have
    gaps.
    """
    width = max(order.poles + 1, order.taps)
    tables = [_table(u, y, order) for u, y in zip(inputs, outputs) if len(y) >= width]
    found = [first] if (first := _solve(tables, order)) else []
    for _ in range(refinements if found and order.poles else 0):
        better = _solve([_prefiltered(table, found[-1]) for table in tables], order)
        if better is None:
            break
        found[1:] = [better]
    return found


def _table(u: np.ndarray, y: np.ndarray, order: Order) -> np.ndarray:
    """The output, its past, the input's past and a one, at each time."""
    signals = np.column_stack([y[:MOST_ROWS], u[:MOST_ROWS]])
    past = sliding_window_view(signals, max(order.poles + 1, order.taps), axis=0)[..., ::-1]
    lagged = past[:, 1:, order.delay : order.taps].reshape(len(past), -1)
    return np.column_stack([past[:, 0, : order.poles + 1], lagged, np.ones(len(past))])


def _prefiltered(table: np.ndarray, equation: Equation) -> np.ndarray:
    """Rows with gaps count as exact, and the filter's own transient is projected out."""
    whole = np.isfinite(table).all(axis=1, keepdims=True)
    table = _filtered(equation.denominator, np.where(whole, table, 0), len(table))
    modes = np.linalg.qr(equation.modes(len(table)))[0]
    return table - modes @ (modes.T @ table)


def _solve(tables: Records, order: Order) -> Equation | None:
    table = np.vstack(tables or [np.zeros((0, 1))])
    table = table[np.isfinite(table).all(axis=1)]
    if len(table) < 3 * table.shape[1]:
        return None
    sizes = np.abs(table).max(0) + np.finfo(float).tiny
    solution = lstsq(table[:, 1:] / sizes[1:], table[:, 0], lapack_driver="gelsy")[0] / sizes[1:]
    denominator = np.r_[1, -solution[: order.poles]]
    radius = float(np.abs(np.roots(denominator)).max(initial=0))
    if radius >= 1:
        return None
    terms = solution[order.poles : -1].reshape(-1, order.taps - order.delay).T
    numerator = np.vstack([np.zeros((order.delay, terms.shape[1])), terms])
    loss = float(np.mean((table[:, 0] - table[:, 1:] @ solution) ** 2))
    return Equation(numerator, denominator, solution[-1] / denominator.sum(), radius, loss)


def _filtered(denominator: np.ndarray, columns: np.ndarray, length: int) -> np.ndarray:
    """Cut or extended to this length, and divided by the polynomial."""
    band = np.repeat(denominator[:, None], length, axis=1)
    right = np.zeros((length, columns.shape[1]), order="F")
    right[: len(columns)] = columns[:length]
    return dtbtrs(band, right, uplo="L", diag="U")[0] if right.size else right
