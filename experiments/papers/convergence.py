"""The iterations and the time that each method takes to reach the same evidence."""

import json
import time
import warnings
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import uijax
from experiments.papers.markdown import table
from uijax.montecarlo.results import written

FILE = "histories.json"
GAP = 0.01  # in log evidence, below the best that any method found for the record


def measure(study: uijax.Study, path: Path) -> None:
    """Each method's history on each record, and the time of that call alone."""
    records = [study.record(run) for run in range(study.runs)]
    measured = {}
    for (_, name), trial in study.trials().items():
        histories, seconds = [], []
        with warnings.catch_warnings(action="ignore", category=uijax.ConvergenceWarning):
            trial.estimator(records[0])  # compiles
            for record in records:
                start = time.perf_counter()
                histories.append(trial.estimator(record).history.tolist())
                seconds.append(time.perf_counter() - start)
        measured[name] = {"histories": histories, "seconds": seconds}
    with written(path) as file:
        json.dump(measured, file)


def report(path: Path, picture: Path) -> str:
    """The table, and a picture of the median distance from the best evidence."""
    measured = json.loads(path.read_text())
    best = np.max([list(map(max, own["histories"])) for own in measured.values()], axis=0)
    figure, rows = Figure((7, 3.5), layout="constrained"), []
    axes = figure.subplots()
    for name, own in measured.items():
        iterations, seconds = np.array(list(map(len, own["histories"]))), np.array(own["seconds"])
        padded = [np.pad(h, (0, iterations.max() - len(h)), "edge") for h in own["histories"]]
        gaps = best[:, None] - np.maximum.accumulate(padded, axis=1)
        reached = gaps[:, -1] < GAP
        needed = np.argmax(gaps < GAP, axis=1) + 1
        spent = seconds - _iteration_cost(iterations, seconds) * (iterations - needed)
        medians = (np.median(np.where(reached, x, np.inf)) for x in (needed, 1e3 * spent))
        whole = np.median(iterations), 1e3 * np.median(seconds)
        figures = (f"{x:.{digits}f}" for x, digits in zip((*medians, *whole), (0, 1, 0, 1)))
        rows.append([name, f"{reached.sum()} of {len(reached)}", *figures])
        axes.loglog(1 + np.arange(gaps.shape[1]), np.median(gaps, axis=0).clip(1e-6), label=name)
    axes.axhline(GAP, color="black", linestyle=":", linewidth=0.8)
    axes.set(xlabel="iteration", ylabel="median gap in log evidence", ylim=(GAP / 100, None))
    axes.legend(frameon=False)
    figure.savefig(picture, dpi=90)
    header = [
        "Iterations to it",
        "Time to it (ms)",
        "Iterations to its stop",
        "Time to its stop (ms)",
    ]
    return table(["Method", "Reached the evidence", *header], rows)


def _iteration_cost(iterations: np.ndarray, seconds: np.ndarray) -> float:
    """The slope of a call's time in its iterations."""
    spread = iterations - iterations.mean()
    slope = spread @ seconds / max(spread @ spread, 1)
    return float(np.clip(slope, 0, np.min(seconds / iterations)))
