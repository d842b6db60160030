"""Where results are written, without overwriting any."""

import itertools
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Self

Writers = Mapping[str, Callable[[Path], object]]  # by the ending of the file's name
LONGEST_STEM = 150  # bytes, which leaves room for an ending on any file system


def add_arguments(parser: ArgumentParser, contents: str) -> None:
    group = parser.add_argument_group("results")
    group.add_argument("--out", type=Path, metavar="DIR", help=f"the folder for {contents}")
    group.add_argument(
        "--force", action="store_true", help="replace earlier results instead of numbering new ones"
    )


class Destination:
    """A set of files that share a stem."""

    def __init__(self, folder: Path, stem: str, force: bool) -> None:
        self.folder, self.force = folder, force
        self.stem = stem.encode(errors="replace")[:LONGEST_STEM].decode(errors="ignore")
        try:  # now, and not after a long fit
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
        except OSError as error:
            reason = "it is not a folder" if folder.is_file() else error.strerror
            raise ValueError(f"cannot write in {folder}: {reason}; choose another --out") from None

    @classmethod
    def of(cls, arguments: Namespace, stem: str) -> Self:
        return cls(arguments.out or Path(), stem, arguments.force)

    def write(self, writers: Writers) -> list[Path]:
        """Every file is complete before any takes its name."""
        with tempfile.TemporaryDirectory(prefix=".uijax-", dir=self.folder) as scratch:
            drafts = [Path(scratch, f"draft{ending}") for ending in writers]
            for draft, write in zip(drafts, writers.values()):
                write(draft)
            return [draft.replace(path) for draft, path in zip(drafts, self._claim(list(writers)))]

    def _claim(self, endings: list[str]) -> list[Path]:
        """The first free names, taken by creating them so that two runs cannot share one."""
        for number in itertools.count(1):
            stem = self.stem if number == 1 else f"{self.stem}-{number}"
            paths, taken = [self.folder / f"{stem}{ending}" for ending in endings], []
            if self.force:
                break
            try:
                for path in paths:
                    path.touch(exist_ok=False)
                    taken.append(path)
                break
            except FileExistsError:
                for path in taken:
                    path.unlink()
        return paths


def announce(paths: list[Path]) -> None:
    print(*(f"Wrote {path}" for path in paths), sep="\n")
