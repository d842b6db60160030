"""Split a text file into rows of cells."""

import csv
import locale
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from charset_normalizer import from_bytes

from .cells import is_comment, is_value
from .layout import HEAD_ROWS, find_table
from .table import Row, Table, TableError

# A table has too few words to tell all code pages apart: unrestricted, "°C" is taken for Chinese.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "latin_1"]


def read_text(path: Path, wanted: Sequence[str]) -> Table:
    decoded = from_bytes(path.read_bytes(), cp_isolation=[*_ENCODINGS, locale.getencoding()]).best()
    if decoded is None:
        raise TableError("not a text file; save it as CSV, .xlsx or .mat")
    lines = str(decoded).rstrip("\0\x1a").replace("\r\n", "\n").replace("\r", "\n").split("\n")
    separator = _separator(lines)
    return find_table(_rows(lines, separator), wanted, separator, lines)


def _separator(lines: list[str]) -> str:
    """The separator that sets values apart on the most lines; " " stands for any white space."""
    head = [line for line in lines[: 2 * HEAD_ROWS] if line.strip() and not is_comment(line)]
    sample = head[-100:]
    split = {separator: [_split(line, separator) for line in sample] for separator in "\t;|, "}
    votes = {
        separator: sum(len(row) > 1 and any(map(is_value, row)) for row in rows)
        for separator, rows in split.items()
    }
    # The rarer marks go first, since commas and spaces also occur inside cells.
    best = next(mark for mark, count in votes.items() if 2 * count >= max(votes.values()))
    if best == ",":
        around_commas = [cell for row in split[" "][-10:] for cell in row if "," in cell]
        if all(is_value(cell) and not cell.endswith(",") for cell in around_commas):
            between_commas = [cell.strip() for row in split[","][-10:] for cell in row]
            if any(re.fullmatch(r"\d+\s+[-+]?[\d.]+", cell) for cell in between_commas):
                return " "
            labels = [line.strip() for line in head if not is_value(line)]
            if not votes[" "] and labels and not re.search(r",|\s[^(\[]", labels[-1]):
                return ";"  # under a single name, 1,5 is one number
    return best


def _split(line: str, separator: str) -> list[str]:
    with suppress(TableError):
        return next(_rows([line], separator))[1]
    return []


def _rows(lines: list[str], separator: str) -> Iterator[Row]:
    def prepared(part: list[str]) -> Iterator[str]:
        for line in part:
            if '"' in line and is_comment(line):
                line = line.replace('"', "")
            yield (line.replace("\t", " ").strip() if separator == " " else line) + "\n"

    reader = csv.reader(prepared(lines), delimiter=separator, skipinitialspace=True)
    done = 0
    try:
        for cells in reader:
            if reader.line_num > done + 1:  # a stray quote would swallow rows unnoticed
                record = prepared(lines[done : reader.line_num])
                next(csv.reader(record, delimiter=separator, skipinitialspace=True, strict=True))
            yield done + 1, cells
            done = reader.line_num
    except csv.Error as error:
        raise TableError(f"line {done + 1} has an unclosed quote or an overlong cell") from error
