"""The results of a study, read from its directory."""

import csv
import json
import os
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np

from uijax.inference.status import Status
from uijax.montecarlo.manifest import FORMAT
from uijax.montecarlo.scores import DIAGNOSTICS, FITS
from uijax.montecarlo.study import LABELS
from uijax.montecarlo.summary import (
    Summary,
    as_text,
    counted,
    has_failed,
    is_fit,
    mean_interval,
    median_interval,
)

MANIFEST, TABLE, SUMMARY = "study.json", "runs.csv", "summary.csv"


@dataclass(frozen=True, repr=False)
class StudyResults:
    """A finished study.

    Attributes:
        table: Columns with a row for each case, estimator and run; `pandas.DataFrame` takes it.
            `seconds` is the wall time of the run's chunk, over the runs in it.
        manifest: The study's config, seed, versions and hardware.
    """

    table: dict[str, np.ndarray]
    manifest: dict[str, Any]

    @property
    def scores(self) -> list[str]:
        usual = [name for name in FITS if name in self.table]
        return usual + [name for name in self.table if name not in (*LABELS, *usual)]

    @property
    def main_scores(self) -> list[str]:
        """Those that are printed and plotted."""
        return [name for name in self.scores if name not in DIAGNOSTICS] or self.scores

    @cached_property
    def trials(self) -> dict[tuple[str, str], slice]:
        """The rows of each case and estimator."""
        starts = np.flatnonzero(self.table["run"] == 0)
        return {
            (self.table["case"][start], self.table["estimator"][start]): slice(start, stop)
            for start, stop in zip(starts, [*starts[1:], len(self.table["run"])])
        }

    def values(self, score: str, case: str, estimator: str) -> np.ndarray:
        """What the summary is taken over; empty if the estimator has no such score."""
        rows = self.trials.get((case, estimator), slice(0))
        values = counted(score, self.table[score][rows], self.table["status"][rows])
        return values[:0] if np.isnan(values).any() else values

    @cached_property
    def summary(self) -> list[Summary]:
        summaries = []
        for score in self.scores:
            published = self.manifest["published"].get(score, {})
            for (case, estimator), rows in self.trials.items():
                status, values = self.table["status"][rows], self.values(score, case, estimator)
                failed = has_failed(status)
                if len(values) or failed.all():
                    summaries.append(
                        Summary(
                            case, estimator, score, len(status), int(failed.sum()),
                            int(np.sum(~failed & (status != Status.CONVERGED))),
                            *median_interval(values), *mean_interval(values),
                            published.get(estimator, {}).get(case, np.nan),
                            float(self.table["seconds"][rows].mean()),
                        )
                    )  # fmt: skip
        return summaries

    def plot(self, score: str | None = None, axes: Any = None) -> Any:
        """Box plots of one score, the first if left out, as a Matplotlib figure."""
        from uijax.montecarlo.plots import box_plots

        return box_plots(self, score or self.main_scores[0], axes)

    def __repr__(self) -> str:
        rows = [row for row in self.summary if row.score in self.main_scores]
        text = f"{self.manifest['title']}\n{as_text(rows)}"
        if any(row.failed and is_fit(row.score) for row in rows):
            text += "\nA failed run counts as a fit of 0."
        return text


def load_study(directory: str | os.PathLike) -> StudyResults:
    """The results that a study left in this directory."""
    manifest, path = read_manifest(Path(directory)), Path(directory) / TABLE
    if not path.exists():
        raise ValueError(f"the study in {directory} is unfinished; run it again to resume it")
    try:
        table = _read_table(path)
        runs = np.arange(manifest["study"]["runs"])
        if not len(table["run"]) or np.any(table["run"].reshape(-1, len(runs)) != runs):
            raise ValueError("runs are missing")
    except (ValueError, KeyError, StopIteration, csv.Error) as error:
        raise ValueError(f"{path} is damaged or incomplete") from error
    return StudyResults(table, manifest)


def _read_table(path: Path) -> dict[str, np.ndarray]:
    names: dict[str, int] = {}  # rows hold a name's number, to keep them small
    numbers = array("d")
    with path.open(encoding="utf-8", newline="") as file:
        reader = csv.reader(file)
        header = next(reader)
        for case, estimator, *cells in reader:
            numbers.extend(names.setdefault(name, len(names)) for name in (case, estimator))
            numbers.extend(float(cell or "nan") for cell in cells)
    table = dict(zip(header, np.frombuffer(numbers).reshape(-1, len(header)).T))
    texts = np.array([name.removeprefix("'") for name in names], object)
    table |= {name: texts[table[name].astype(int)] for name in ("case", "estimator")}
    return table | {name: table[name].astype(int) for name in ("run", "status")}


def read_manifest(directory: Path) -> dict[str, Any]:
    path = directory / MANIFEST
    if not path.exists():
        raise FileNotFoundError(f"{directory} holds no study: it has no {MANIFEST}")
    try:
        manifest = json.loads(path.read_bytes())
        found = manifest["format"]
        whole = {"title", "study", "published", "versions"} <= manifest.keys()
    except (ValueError, KeyError, TypeError):
        found, whole = FORMAT, False
    if found != FORMAT:
        raise ValueError(f"{path} has format {found}, and this uijax reads format {FORMAT}")
    if not whole:
        raise ValueError(f"{path} is damaged, or is not a study's manifest")
    return manifest


def as_cell(name: str) -> str:
    """A name that no spreadsheet takes for a formula."""
    return f"'{name}" if name.startswith(tuple("=+-@'")) else name


@contextmanager
def written(path: Path, binary: bool = False) -> Iterator[IO]:
    """A file that appears whole or not at all."""
    draft = path.with_name(f".{path.name}.draft")
    try:
        with draft.open("wb") if binary else draft.open("w", encoding="utf-8", newline="") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
