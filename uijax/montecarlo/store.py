"""A study's directory: its manifest, a journal while it runs, and then its table of runs."""

import csv
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from uijax.montecarlo.chunks import Chunk
from uijax.montecarlo.manifest import differences
from uijax.montecarlo.results import (
    MANIFEST,
    SUMMARY,
    TABLE,
    as_cell,
    read_manifest,
    written,
)
from uijax.montecarlo.study import LABELS

JOURNAL = "journal.jsonl"
START_AGAIN = "choose another directory, or ask to overwrite"


class Store:
    """Results reach the disk chunk by chunk, each as one line, so a kill tears the last at most."""

    def __init__(self, directory: Path, manifest: dict[str, Any]) -> None:
        self.directory, self.manifest = directory, manifest
        self.journal = directory / JOURNAL

    @property
    def finished(self) -> bool:
        return (self.directory / TABLE).exists()

    def check(self) -> None:
        """That the directory holds this study or nothing of any."""
        if not (self.directory / MANIFEST).exists():
            for path in self._outputs():
                raise FileExistsError(f"{path} already exists; {START_AGAIN}")
            return
        old = read_manifest(self.directory)
        changed = list(differences(old["study"], self.manifest["study"]))
        if not self.finished and old["versions"]["uijax"] != self.manifest["versions"]["uijax"]:
            changed.append("the version of uijax")
        if changed:
            raise FileExistsError(
                f"{self.directory} holds a study that differs in {', '.join(changed[:3])}; "
                + START_AGAIN
            )

    def begin(self, overwrite: bool, compile_seconds: float) -> None:
        if overwrite:
            for path in (*self._outputs(), self.directory / MANIFEST):
                path.unlink(missing_ok=True)
        if not (self.directory / MANIFEST).exists():
            with written(self.directory / MANIFEST) as file:
                timing = {"compile_seconds": round(compile_seconds, 1)}
                json.dump(self.manifest | timing, file, indent=1, default=str)

    def _outputs(self) -> list[Path]:
        paths = [self.directory / name for name in (TABLE, JOURNAL, SUMMARY)]
        return [path for path in paths if path.exists()] + list(self.directory.glob("score-*.png"))

    def completed(self) -> dict[tuple[str, str], int]:
        """How many runs each trial has, once a torn last line is cut off."""
        counts: dict[tuple[str, str], int] = {}
        if self.journal.exists():
            with self.journal.open("r+b") as file:
                file.truncate(sum(len(line) for line in file if line.endswith(b"\n")))
        for name, chunk in self._chunks():
            if chunk.first != counts.get(name, 0):
                raise ValueError(f"{self.journal} is out of order; {START_AGAIN}")
            counts[name] = chunk.first + len(chunk.columns["status"])
        return counts

    def append(self, name: tuple[str, str], chunk: Chunk) -> None:
        columns = {key: column.tolist() for key, column in chunk.columns.items()}
        with self.journal.open("a", encoding="utf-8") as file:
            file.write(json.dumps([name, chunk.first, chunk.seconds, columns]) + "\n")
            file.flush()
            os.fsync(file.fileno())

    def _chunks(self) -> Iterator[tuple[tuple[str, str], Chunk]]:
        if not self.journal.exists():
            return
        with self.journal.open("rb") as file:
            for number, line in enumerate(file, 1):
                try:
                    (case, estimator), *chunk = json.loads(line)
                    yield (case, estimator), Chunk(*chunk)
                except (ValueError, TypeError):
                    damage = f"line {number} of {self.journal} is damaged; {START_AGAIN}"
                    raise ValueError(damage) from None

    def finish(self) -> None:
        """Turn the journal into the table."""
        if not self.finished:
            with written(self.directory / TABLE) as file:
                self._write_table(file)
        self.journal.unlink(missing_ok=True)

    def _write_table(self, file: IO[str]) -> None:
        scores = sorted({key for _, chunk in self._chunks() for key in chunk.columns} - {"status"})
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow([*LABELS, *scores])
        for name, (first, seconds, columns) in self._chunks():
            labels, count = list(map(as_cell, name)), len(columns["status"])
            rows = zip(columns["status"], *(columns.get(key, [""] * count) for key in scores))
            for run, (status, *values) in enumerate(rows, first):
                writer.writerow([*labels, run, status, f"{seconds / count:.4g}", *values])


@contextmanager
def locked(directory: Path) -> Iterator[None]:
    """Make the directory, and keep a second study out of it. A kill releases the lock."""
    if directory.exists() and not directory.is_dir():
        raise NotADirectoryError(f"{directory} is a file; a study needs a directory")
    directory.mkdir(parents=True, exist_ok=True)
    if os.name != "posix":
        yield
        return
    import fcntl

    handle = os.open(directory, os.O_RDONLY)
    try:
        with suppress(OSError):  # some file systems have no locks
            try:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise ValueError(f"another study is running in {directory}") from None
        yield
    finally:
        os.close(handle)
