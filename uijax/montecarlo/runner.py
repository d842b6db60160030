"""Running a study to its end, from wherever it stopped."""

import csv
import os
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import jax
import numpy as np

from uijax.model.parameters import whole_number
from uijax.montecarlo import devices
from uijax.montecarlo.chunks import prepare, run_chunks
from uijax.montecarlo.manifest import manifest
from uijax.montecarlo.results import SUMMARY, StudyResults, as_cell, load_study, written
from uijax.montecarlo.store import Store, locked
from uijax.montecarlo.study import Study
from uijax.montecarlo.summary import Summary

REFUSED = -1


def run_study(
    study: Study,
    out: str | os.PathLike | None = None,
    *,
    chunk: int | None = None,
    overwrite: bool = False,
    progress: bool | Callable[[str], None] = True,
) -> StudyResults | None:
    """Run a study on every device, and return its results.

    After `join_machines`, process 0 writes and returns the results, and the others return None.

    Args:
        out: The directory for the table of runs, the summary and the plots. A study that is
            there already is resumed, and a different one is refused.
        chunk: The most runs in one compiled call; chosen from memory and speed if left out.
        overwrite: Discard the results that `out` holds.
        progress: Whether to report on standard error, or a function that takes each report.
    """
    if not isinstance(study, Study):
        raise TypeError(f"study must be a uijax.Study, not {type(study).__name__}")
    if chunk is not None:
        whole_number("chunk", chunk, 1, 10**7)
    if jax.process_index() > 0:
        _run(study, None, chunk, overwrite, _silent)
        return None
    report = progress if callable(progress) else _print if progress else _silent
    with ExitStack() as stack:
        directory = Path(stack.enter_context(TemporaryDirectory()) if out is None else out)
        try:
            stack.enter_context(locked(directory))
            store = Store(directory, manifest(study))
            done = _done(study, store, overwrite)
        except (OSError, ValueError):
            devices.agreed([REFUSED] * len(study.trials()))  # or the other processes would wait
            raise
        _run(study, (store, done), chunk, overwrite, report)
        store.finish()
        results = load_study(directory)
        if out is not None:
            _write_reports(results, directory)
        return results


def _done(study: Study, store: Store, overwrite: bool) -> list[int]:
    """The runs of each trial that need not be repeated."""
    counts = {}
    if not overwrite:
        store.check()
        counts = dict.fromkeys(study.trials(), study.runs) if store.finished else store.completed()
    return [counts.get(name, 0) for name in study.trials()]


def _run(
    study: Study,
    kept: tuple[Store, list[int]] | None,
    chunk: int | None,
    overwrite: bool,
    report: Callable[[str], None],
) -> None:
    trials = study.trials()
    store, counts = kept or (None, [0] * len(trials))
    done = dict(zip(trials, map(int, devices.agreed(counts))))
    if REFUSED in done.values():
        raise ValueError("process 0 could not open the study's directory")
    # One that was begun goes first, so that each trial's rows stay together.
    left = {n: trials[n] for n in sorted(trials, key=lambda n: -done[n]) if done[n] < study.runs}
    if not left:
        return
    total, count, start = study.runs * len(trials), sum(done.values()), time.perf_counter()
    report(f"compiling for {devices.hardware()}" + f"; {count} runs are kept" * (count > 0))
    programs = prepare(study, left, chunk)
    if store:
        store.begin(overwrite, time.perf_counter() - start)
    for name, trial in left.items():
        for piece in run_chunks(study, trial, programs[name], done[name], paced=chunk is None):
            if store:
                store.append(name, piece)
            count += len(piece.columns["status"])
            elapsed = time.perf_counter() - start
            report(f"{count}/{total} runs, {elapsed:.0f} s: {', '.join(name)}")


def _write_reports(results: StudyResults, directory: Path) -> None:
    """Those that are not there yet."""
    if not (directory / SUMMARY).exists():
        with written(directory / SUMMARY) as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(Summary._fields)
            for case, estimator, score, *numbers in results.summary:
                cells = ("" if np.isnan(number) else number for number in numbers)
                writer.writerow([as_cell(case), as_cell(estimator), score, *cells])
    for score in results.main_scores:
        if not (path := directory / f"score-{score}.png").exists():
            with written(path, binary=True) as file:
                results.plot(score).savefig(file, format="png", dpi=120)


def _print(report: str) -> None:
    print(report, file=sys.stderr, flush=True)


def _silent(report: str) -> None:
    pass
