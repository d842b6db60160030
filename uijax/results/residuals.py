"""Whether the residuals are white, and uncorrelated with the input."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.linalg import solve_toeplitz, toeplitz
from scipy.special import chdtrc

from uijax.model.parameters import whole_number
from uijax.results.channels import parts, split_records
from uijax.results.comparison import Comparison
from uijax.results.normalization import squeezed
from uijax.results.outline import outline

if TYPE_CHECKING:
    from uijax.results.fit import Fit

LEVEL = 0.01
WHITENING_ORDER = 10


@dataclass(frozen=True)
class ResidualTests:
    """Axes are the lag from 0, the output and the input, less any with a single channel.

    Attributes:
        autocorrelation: Of the residuals, after the noise model's whitening.
        cross_correlation: Of those residuals with earlier inputs.
        bound: What 99% of the correlations of independent white signals stay within.
        whiteness_p: The p-value of Ljung and Box's test.
        independence_p: The p-value of a chi-squared test of the cross-correlation.
    """

    autocorrelation: Any
    cross_correlation: Any
    bound: Any
    whiteness_p: Any
    independence_p: Any

    @property
    def white(self) -> Any:
        return self.whiteness_p >= LEVEL

    @property
    def independent(self) -> Any:
        return self.independence_p >= LEVEL

    def __str__(self) -> str:
        def verdict(p: Any, passed: str, failed: str) -> str:
            least = np.min(p)
            figure = "p < 0.001" if least < 1e-3 else f"p = {least:.2g}"
            return f"{passed if least >= LEVEL else failed} ({figure})"

        colour = verdict(self.whiteness_p, "white", "not white")
        link = "correlated with the input"
        return f"{colour}, {verdict(self.independence_p, f'un{link}', link)}"


def residual_tests(fit: Fit, comparison: Comparison, lags: int | None) -> ResidualTests:
    errors = comparison.measured - comparison.modelled
    fewest = int((~np.isnan(errors)).sum(0).min())
    most = max(1, min(fewest // 2, 1000))
    lags = min(25, max(1, fewest // 5)) if lags is None else whole_number("lags", lags, 1, most)

    def spaced(signal: np.ndarray) -> np.ndarray:
        """Gaps between the records keep every lagged product within one."""
        gap = np.full((max(lags, 50) + WHITENING_ORDER, signal.shape[1]), np.nan)
        pieces = split_records(signal, comparison.lengths)
        return np.concatenate([x for record in pieces for x in (record, gap)]).T

    colours = [outline(p).noise_denominator for p in parts(fit) for _ in p.data.output.T]
    inputs = [_centred(u) for u in spaced(comparison.input)]
    rows = [_of_output(e, a, inputs, lags) for e, a in zip(spaced(errors), colours)]
    columns: list[Any] = [np.array(column) for column in zip(*rows)]
    auto, cross, *others = columns
    bound, whiteness, independence = (squeezed(x, *range(x.ndim))[()] for x in others)
    return ResidualTests(
        squeezed(auto.T, 1),
        squeezed(cross.transpose(2, 0, 1), 1, 2),
        bound,
        whiteness,
        independence,
    )


def _of_output(errors: np.ndarray, colour: Any, inputs: list[np.ndarray], lags: int) -> tuple:
    fitted = 0 if colour is None else len(colour)
    errors = errors if colour is None else _filtered(colour, errors)
    seen, centred = 1.0 * ~np.isnan(errors), _centred(errors)
    count, pairs = max(seen.sum(), 1), np.maximum(_products(seen, seen, lags), 1)
    auto = _products(centred, centred, lags)
    whiteness = chdtrc(
        max(lags - fitted, 1), count * (count + 2) * np.sum(auto[1:] ** 2 / pairs[1:])
    )

    # The cross-correlation has a simple distribution only if the residuals are white.
    order = min(WHITENING_ORDER, lags)
    if whiteness < LEVEL and pairs[order] > count / 2:
        errors = _filtered(-solve_toeplitz(auto[:order], auto[1 : order + 1]), errors)
    independence = [_independence(errors, u, lags) for u in inputs]
    cross = [_products(centred, u, lags) for u in inputs]
    return auto, cross, 2.576 / np.sqrt(count), whiteness, independence


def _independence(errors: np.ndarray, u: np.ndarray, lags: int) -> float:
    powers, directions = np.linalg.eigh(toeplitz(_products(u, u, lags)))
    kept = powers > 1e-6 * powers[-1]
    along = (_products(_centred(errors), u, lags) @ directions)[kept]
    statistic = np.count_nonzero(u) * np.sum(along**2 / powers[kept])
    return chdtrc(max(kept.sum(), 1), statistic)


def _filtered(denominator: np.ndarray, signal: np.ndarray) -> np.ndarray:
    """NaN wherever the filter reaches a missing sample or the start."""
    padded = np.pad(signal, (len(denominator), 0), constant_values=np.nan)
    return np.convolve(padded, [1, *denominator], "valid")


def _centred(signal: np.ndarray) -> np.ndarray:
    """With zero mean, unit norm, and zeros in its gaps."""
    seen = ~np.isnan(signal)
    centred = np.where(seen, signal - signal[seen].sum() / max(seen.sum(), 1), 0)
    return centred / (np.linalg.norm(centred) or 1)


def _products(later: np.ndarray, earlier: np.ndarray, lags: int) -> np.ndarray:
    return np.array([later[lag:] @ earlier[: len(earlier) - lag] for lag in range(lags + 1)])
