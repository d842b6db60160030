"""A low-order model of an impulse response, by balanced truncation."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from uijax.model.parameters import whole_number
from uijax.model.systems import MOST_ORDER
from uijax.results.channels import by_channel, joined, parts, readable
from uijax.results.export import StateSpace
from uijax.results.normalization import squeezed
from uijax.results.outline import outline
from uijax.results.responses import times_polynomial

if TYPE_CHECKING:
    from uijax.results.fit import Fit

SLACK = 1.5  # times the fit's own uncertainty: how far a chosen order may stray from the fit
ROUNDING = 1e-7
LONGEST_PROBE = 8192  # samples of the input on which orders are compared


@dataclass(frozen=True, eq=False)
class Reduced:
    """A stable linear system with `order` poles, after a pure delay of `dead_time` samples.

    Attributes:
        impulse_response: Shaped like the fit's.
        singular_values: Hankel's, relative to the largest; a drop shows a natural order.
        error: The norm of its response's difference from the fit's, over that of the fit's.
    """

    system: StateSpace  # without the dead time
    dead_time: int
    impulse_response: Any
    singular_values: np.ndarray
    error: float

    @property
    def order(self) -> int:
        return len(self.system.a)

    @property
    def poles(self) -> np.ndarray:
        return np.linalg.eigvals(self.system.a)

    @property
    def denominator(self) -> np.ndarray:
        """In powers of the delay operator, as `scipy.signal.lfilter` takes it."""
        return np.poly(self.poles).real

    @property
    def numerator(self) -> Any:
        """Likewise, with the dead time as leading zeros, and an axis for several channels."""
        response = _markov(self.system, self.dead_time, self.dead_time + self.order + 1)
        return squeezed(times_polynomial(self.denominator, response)[: len(response)], 1, 2)

    def to_control(self) -> Any:
        return self.system.delayed(self.dead_time).to_control()

    def to_scipy(self) -> Any:
        return self.system.delayed(self.dead_time).to_scipy()

    def __repr__(self) -> str:
        poles = np.array2string(np.sort(self.poles)[::-1], precision=3, max_line_width=10**6)
        return (
            f"Reduced(order={self.order}, dead_time={self.dead_time}, error={self.error:.2g}, "
            f"poles={poles})"
        )


def reduced(fit: Fit, order: int | None) -> Reduced:
    """Channels are scaled by their signals, so that their units do not matter."""
    fit = readable(fit, "reduced")
    signal, response = joined(fit.input), by_channel(fit, fit.impulse_response)
    inputs, outputs = _size(signal), _size(fit.data.output)
    scale = inputs / outputs[:, None]
    dead_time = max(min(int(outline(part).delay) for part in parts(fit)) - 1, 0)
    left, values, right = _hankel_svd((response * scale)[dead_time + 1 :])
    rank = min(max(int(np.sum(values > 1e-12 * values[0])), 1), MOST_ORDER)
    roots = np.sqrt(np.maximum(values, np.finfo(float).tiny ** 0.5))

    def truncated(order: int) -> Reduced:
        count, size = len(outputs), roots[:order]
        a = left[:-count, :order].T @ left[count:, :order] * size / size[:, None]
        b = size[:, None] * right[:order, : len(inputs)] / inputs
        c = outputs[:, None] * left[:count, :order] * size
        system = StateSpace(a, b, c, response[dead_time], fit.sample_time)
        own = _markov(system, dead_time, len(response))
        error = np.linalg.norm((own - response) * scale) / (np.linalg.norm(response * scale) or 1)
        relative = values[:MOST_ORDER] / (values[0] or 1)
        return Reduced(system, dead_time, squeezed(own, 1, 2), relative, float(error))

    if order is not None:
        return truncated(min(whole_number("order", order, 1, MOST_ORDER), rank))
    # The least order that is within the fit's uncertainty, lag by lag and in its output.
    std = by_channel(fit, fit.impulse_response_std)
    allowed = SLACK * np.linalg.norm(std * scale) / (np.linalg.norm(response * scale) or 1)
    allowed_output = SLACK * np.sqrt(np.mean((joined(fit.output_std) / outputs) ** 2))
    probe = (signal - signal.mean(0))[:LONGEST_PROBE]
    length = len(probe) + len(response)
    spectrum = np.fft.rfft(probe, length, axis=0)[:, None]
    for candidate in map(truncated, range(1, rank + 1)):
        difference = by_channel(fit, candidate.impulse_response) - response
        moved = np.fft.irfft((np.fft.rfft(difference, length, axis=0) * spectrum).sum(2), length, 0)
        moved_by = np.sqrt(np.mean((moved[: len(probe)] / outputs) ** 2))
        if candidate.error <= allowed + ROUNDING and moved_by <= allowed_output + ROUNDING:
            break
    return candidate


def _size(signal: np.ndarray) -> np.ndarray:
    spread, peak = np.nanstd(signal, axis=0), np.nanmax(np.abs(signal), axis=0)
    return np.where(spread > 1e-9 * peak, spread, np.where(peak > 0, peak, 1))


def _hankel_svd(markov: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The leading part, by subspace iteration: a full SVD of thousands of lags takes minutes."""
    length, outputs, inputs = markov.shape
    padded = np.pad(markov, [(0, length - 1), (0, 0), (0, 0)])
    hankel = (
        sliding_window_view(padded, length, axis=0).swapaxes(2, 3).reshape(length * outputs, -1)
    )
    basis = np.random.default_rng(0).normal(size=(length * inputs, 2 * MOST_ORDER))
    basis = np.linalg.qr(hankel @ basis)[0]
    for _ in range(3):
        basis = np.linalg.qr(hankel @ np.linalg.qr(hankel.T @ basis)[0])[0]
    left, values, right = np.linalg.svd(basis.T @ hankel, full_matrices=False)
    return basis @ left, values, right


def _markov(system: StateSpace, dead_time: int, length: int) -> Any:
    response, state = np.zeros((length, *system.d.shape)), system.b
    response[dead_time] = system.d
    for lag in range(dead_time + 1, length):
        response[lag], state = system.c @ state, system.a @ state
    return response
