"""The tables and pictures of the page, from stored results."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import uijax
from experiments.papers import convergence, examples
from experiments.papers.markdown import table, with_block
from uijax import StudyResults
from uijax.montecarlo.results import TABLE
from uijax.montecarlo.summary import Summary, has_failed

# The scores that the papers report.
STUDIES = {
    "saturation": ("fit_response", "fit_nonlinearity"),
    "cascade": ("fit_first_stage", "fit_response"),
    "blind": ("fit_output", "fit_response"),
    "occupancy": ("fit_input", "fit_output"),
    "slides-hammerstein": ("fit_response", "fit_nonlinearity"),
    "outliers": ("fit_response",),
    "tank": ("fit_validation",),
    "optimizers": (),
    "initial-conditions": ("fit_response",),
    "errors-in-variables": ("fit_response",),
    "hammerstein": ("fit_response", "fit_nonlinearity"),
    "missing-data": ("fit_response", "fit_input", "fit_output"),
}
WITH_MEANS = ("cascade", "initial-conditions")
SUBJECTS = {
    "fit_response": "the impulse response",
    "fit_first_stage": "the first stage's impulse response",
    "fit_nonlinearity": "the nonlinearity",
    "fit_input": "the input",
    "fit_output": "the noise-free output",
    "fit_validation": "the test data",
}


def rewrite(page: Path, out: Path) -> None:
    """The block of a study that has no finished results in `out` is left as it is."""
    text, images = page.read_text(encoding="utf-8"), page.parent / "images"
    images.mkdir(exist_ok=True)
    found = {
        name: uijax.load_study(out / name) for name in STUDIES if (out / name / TABLE).exists()
    }
    for name, results in found.items():
        text = with_block(text, name, _block(name, results, out / name, images))
    if found:
        text = with_block(text, "times", _times(found))
    page.write_text(text, encoding="utf-8")


def _block(name: str, results: StudyResults, directory: Path, images: Path) -> Iterator[str]:
    for score in STUDIES[name]:
        for statistic in ("median", "mean")[: 1 + (name in WITH_MEANS)]:
            yield f"{statistic.capitalize()} fit of {SUBJECTS[score]}:"
            yield from _statistics(results, score, statistic)
    if "failed" in results.manifest["published"]:
        yield from _unsolvable(results)
    if STUDIES[name]:
        _box_plots(results, STUDIES[name]).savefig(images / f"papers-{name}.png", dpi=90)
        yield f"![Box plots of the fits](images/papers-{name}.png)"
    if (directory / examples.FILE).exists():
        shutil.copy(directory / examples.FILE, images / f"papers-{name}-example.png")
        yield f"![The first run](images/papers-{name}-example.png)"
    if (directory / convergence.FILE).exists():
        yield convergence.report(directory / convergence.FILE, images / f"papers-{name}.png")
        yield f"![Distance from the best evidence](images/papers-{name}.png)"
    yield _costs(results)


def _names(results: StudyResults) -> tuple[list[str], list[str]]:
    cases, estimators = (list(dict.fromkeys(names)) for names in zip(*results.trials))
    return cases, estimators


def _statistics(results: StudyResults, score: str, statistic: str) -> Iterator[str]:
    rows = {(row.case, row.estimator): row for row in results.summary if row.score == score}

    def figures(row: Summary) -> list[float]:
        return [getattr(row, statistic + end) for end in ("", "_low", "_high")]

    def cell(row: Summary) -> str:
        ours = "{:.1f} [{:.1f}, {:.1f}]".format(*figures(row))
        return ours if np.isnan(row.published) else f"{ours}<br>*published {row.published:.1f}*"

    cases, estimators = _names(results)
    lines = ([case, *(cell(rows[case, name]) for name in estimators)] for case in cases)
    yield table(["Case", *estimators], lines)
    compared = [(row.published, *figures(row)) for row in rows.values() if row.published > 0]
    if compared:
        published, ours, low, high = np.array(compared).T
        yield (
            f"Of the {len(published)} published figures, {np.sum(published < low)} lie below our "
            f"interval, {np.sum((low <= published) & (published <= high))} inside it and "
            f"{np.sum(published > high)} above it. Ours minus the published ranges from "
            f"{np.min(ours - published):+.1f} to {np.max(ours - published):+.1f} points."
        )


def _unsolvable(results: StudyResults) -> Iterator[str]:
    hidden = results.table["status"] == uijax.Status.HIDDEN_INPUT
    for estimator, published in results.manifest["published"]["failed"].items():
        yield f"Runs that {estimator} cannot solve, because a missing input reaches no output:"
        ours = [hidden[results.trials[case, estimator]].sum() for case in published]
        yield table(["", *published], [["Published", *published.values()], ["Ours", *ours]])


def _box_plots(results: StudyResults, scores: tuple[str, ...]) -> Figure:
    size = min(12, 6 + 0.2 * len(results.trials)), 3 * len(scores)
    figure = Figure(size, layout="constrained")
    for score, axes in zip(scores, figure.subplots(len(scores), squeeze=False)[:, 0]):
        results.plot(score, axes)
    return figure


def _costs(results: StudyResults) -> str:
    rows = []
    for name in _names(results)[1]:
        own = results.table["estimator"] == name
        status, seconds = results.table["status"][own], results.table["seconds"][own]
        failed = has_failed(status)
        unconverged = np.sum(~failed & (status != uijax.Status.CONVERGED))
        rows.append([name, own.sum(), failed.sum(), unconverged, f"{1e3 * seconds.mean():.1f}"])
    return table(["Estimator", "Fits", "Failed", "Not converged", "Wall time per fit (ms)"], rows)


def _times(found: dict[str, StudyResults]) -> Iterator[str]:
    costs = {
        f"`{name}`": (len(r.table["run"]), r.manifest["compile_seconds"], r.table["seconds"].sum())
        for name, r in found.items()
    }
    costs["All"] = tuple(np.sum(list(costs.values()), axis=0))
    rows = ([name, *(f"{x:,.0f}" for x in cost)] for name, cost in costs.items())
    yield table(["Config", "Fits", "Compiling (s)", "Fitting (s)"], rows)
    settings = {
        f"{r.manifest['hardware']}, with JAX {r.manifest['versions']['jax']} in "
        + r.manifest["study"]["precision"]
        for r in found.values()
    }
    minutes = sum(costs["All"][1:]) / 60
    yield f"That is {minutes:.1f} minutes on {'; '.join(sorted(settings))}."
