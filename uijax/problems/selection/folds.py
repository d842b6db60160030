"""Scoring a model on stretches of the record that it was not fitted to."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from uijax.model.data import SIGNALS, Data
from uijax.model.parameters import replace
from uijax.problems.general import padded

Stretch = tuple[float, float]  # of every record, as shares of its length
FEWEST_SCORED, FEWEST_FITTED = 5, 20


class Fold(NamedTuple):
    fitted: Stretch
    scored: Stretch


# A record's first tenth is never scored: its unknown start weighs too much there.
EARLY, LATE, WHOLE = FOLDS = (
    Fold((0, 0.7), (0.7, 1)),
    Fold((0.3, 1), (0.1, 0.3)),
    Fold((0, 1), (0.1, 1)),
)


def within(lengths: Sequence[int], stretch: Stretch) -> np.ndarray:
    """Which of the joined records' samples lie in the stretch."""
    shares = np.concatenate([np.arange(n) / n for n in lengths])
    return (shares >= stretch[0]) & (shares < stretch[1])


def cut(records: list[np.ndarray], stretch: Stretch) -> list[np.ndarray]:
    return [record[within([len(record)], stretch)] for record in records]


def training(data: Data, fold: Fold, at_rest: bool) -> Data:
    """In arrays of the whole record's shape if possible, so that its compiled program serves."""
    kept = within(data.lengths, fold.fitted)
    if len(data.lengths) > 1 or at_rest:
        output = np.where(kept[:, None], data.output, np.nan)
        return replace(data, output=output, missing_output=True)
    data, start = padded(data), int(np.argmax(kept))
    moved = {n: np.roll(x, -start, 0) for n in SIGNALS if (x := getattr(data, n)) is not None}
    return replace(data, **moved, size=np.int32(kept.sum()))


class Judge:
    """Holds the measured output, with NaN where it is not to be trusted."""

    def __init__(self, lengths: Sequence[int], output: np.ndarray) -> None:
        seen = np.isfinite(output)
        self.output = output
        self.scored = [within(lengths, fold.scored) & seen for fold in FOLDS]
        fitted = min(np.sum(within(lengths, fold.fitted) & seen) for fold in FOLDS)
        self.has_enough = fitted >= FEWEST_FITTED and min(map(sum, self.scored)) >= FEWEST_SCORED

    def error(self, simulations: Sequence[np.ndarray]) -> float:
        """The root of the mean squared errors, summed over the folds."""
        with np.errstate(over="ignore", invalid="ignore"):
            squares = [np.mean((s - self.output)[k] ** 2) for s, k in zip(simulations, self.scored)]
        return float(np.nan_to_num(np.sqrt(sum(squares)), nan=np.inf) + np.finfo(float).tiny)
