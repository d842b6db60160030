"""What every file format is turned into: named columns of text cells."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass

MAX_BYTES = 500_000_000
LISTED_COLUMNS = 40

Row = tuple[int, list[str]]  # line number, cells


class TableError(ValueError):
    """A file cannot be read or written; the message names the cause."""


@dataclass(frozen=True)
class Column:
    name: str
    cells: list[str]
    lines: Sequence[int]
    line_word: str = "line"

    def error(self, row: int, problem: str) -> TableError:
        place = f"{self.line_word} {self.lines[row]}, column {self.name!r}"
        return TableError(f"{place}: {self.cells[row].strip()[:40]!r} {problem}")


@dataclass(frozen=True)
class Table:
    names: list[str]  # "" where a column has none
    units: list[str]
    previews: list[list[str]]  # each column's first cells that are not missing
    take: Callable[[Sequence[int]], list[Column]]  # consumes the rows, so call it once
    separator: str = ""

    def index(self, column: str) -> int:
        found = matching_names(self.names, column)
        if len(found) > 1:
            numbers = " and ".join(str(index + 1) for index in found)
            raise TableError(f"columns {numbers} are all named {column!r}; give a number")
        if found:
            return found[0]
        if column.strip().isdecimal() and 1 <= int(column) <= len(self.names):
            return int(column) - 1
        if not any(self.names):
            raise TableError(
                f"no column {column!r}: no row of names lines up with the data; "
                f"give a number from 1 to {len(self.names)}"
            )
        listed = [f"{k} {name or '(no name)'}" for k, name in enumerate(self.names, 1)]
        more = ", ..." if len(listed) > LISTED_COLUMNS else ""
        raise TableError(
            f"no column {column!r}; the columns are: {', '.join(listed[:LISTED_COLUMNS])}{more}"
        )


def matching_names(names: Sequence[str], wanted: str) -> list[int]:
    """Indices of the closest matches: exact, else in any case, else without a bracketed unit."""
    bare_names = [re.split(r"[(\[]", name)[0] for name in names]
    for spell, candidates in ((str.strip, names), (_folded, names), (_folded, bare_names)):
        if found := [
            k for k, name in enumerate(candidates) if name and spell(name) == spell(wanted)
        ]:
            return found
    return []


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def check_size(size: int, what: str = "the file") -> None:
    if size > MAX_BYTES:
        raise TableError(
            f"{what} holds {size / 1e6:.0f} MB, over the limit of {MAX_BYTES / 1e6:.0f} MB; "
            "save only the rows and columns you need"
        )
