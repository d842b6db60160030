"""Medians and means of a study's scores, with 95% confidence intervals."""

from typing import NamedTuple

import numpy as np

from uijax.inference.status import Status

TAIL = 0.025


class Summary(NamedTuple):
    """One score of one estimator in one case. `seconds` is the wall time for each run."""

    case: str
    estimator: str
    score: str
    runs: int
    failed: int
    unconverged: int
    median: float
    median_low: float
    median_high: float
    mean: float
    mean_low: float
    mean_high: float
    published: float
    seconds: float


def is_fit(score: str) -> bool:
    return score.startswith("fit_")


def has_failed(status: np.ndarray) -> np.ndarray:
    return status >= Status.NOT_FINITE


def counted(score: str, values: np.ndarray, status: np.ndarray) -> np.ndarray:
    """A failed run has a fit of zero; other scores have no such floor, so it has none of them."""
    failed = has_failed(status)
    return np.where(failed, 0, values) if is_fit(score) else values[~failed]


def median_interval(values: np.ndarray) -> tuple[float, float, float]:
    """The median, and the order statistics that enclose the true one whatever the distribution."""
    from scipy.special import bdtr

    count = len(values)
    middle = float(np.median(values)) if count else np.nan
    outside = int(np.sum(bdtr(np.arange(count // 2), count, 0.5) <= TAIL))
    if not outside:
        return middle, np.nan, np.nan
    low, high = np.sort(values)[[outside - 1, count - outside]]
    return middle, float(low), float(high)


def mean_interval(values: np.ndarray) -> tuple[float, float, float]:
    """The mean, and Student's interval."""
    from scipy.special import stdtrit

    count = len(values)
    mean = float(values.mean()) if count else np.nan
    if count < 2:
        return mean, np.nan, np.nan
    half = float(stdtrit(count - 1, 1 - TAIL) * values.std(ddof=1) / np.sqrt(count))
    return mean, mean - half, mean + half


def as_text(rows: list[Summary]) -> str:
    """An aligned table."""

    def shown(value: float, *limits: float) -> str:
        style = ".1f" if abs(value) >= 10 else ".3g"
        interval = ", ".join(f"{limit:{style}}" for limit in limits if not np.isnan(limit))
        return "" if np.isnan(value) else f"{value:{style}}" + (f" [{interval}]" * bool(interval))

    header = "score", "case", "estimator", "runs", "failed", "unconverged"
    table = [[*header, "median [95%]", "mean [95%]", "published", "ms/run"]] + [
        [
            *(str(getattr(row, name)) for name in header),
            shown(row.median, row.median_low, row.median_high),
            shown(row.mean, row.mean_low, row.mean_high),
            shown(row.published),
            shown(1e3 * row.seconds),
        ]
        for row in rows
    ]
    columns = [column for column in zip(*table) if any(column[1:])]
    padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
    return "\n".join("  ".join(line).rstrip() for line in zip(*padded))
