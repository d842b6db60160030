"""Write columns as CSV."""

import csv
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from .cells import is_text
from .table import TableError


def write_table(path: Path, columns: Mapping[str, np.ndarray]) -> None:
    """Write one-dimensional columns of equal length to a new file, at full precision."""
    arrays = [np.asarray(column) for column in columns.values()]
    if len({array.shape for array in arrays}) != 1 or arrays[0].ndim != 1:
        raise TableError(f"cannot write {path}: the columns must be vectors of one length")
    numbers = [(a if a.dtype.kind in "iu" else a.astype(float)).tolist() for a in arrays]
    # Excel needs a byte-order mark to read UTF-8; ASCII is safer without one.
    encoding = "utf-8" if "".join(columns).isascii() else "utf-8-sig"
    try:
        with path.open("x", encoding=encoding, newline="") as file:
            header = csv.writer(file, quoting=csv.QUOTE_ALL, lineterminator="\n")
            header.writerow(map(_as_spreadsheet_text, columns))
            csv.writer(file, lineterminator="\n").writerows(zip(*numbers))
    except FileExistsError as error:
        raise TableError(f"{path} already exists; remove it or choose another name") from error
    except OSError as error:
        raise TableError(f"cannot write {path}: {error.strerror or error}") from error


def _as_spreadsheet_text(name: str) -> str:
    # Where the separator is a semicolon, a spreadsheet may start a cell inside the quotes.
    name = re.sub(r"(?<=[;\t\r\n])(?=[ \"]*[-+=@])", "'", name)
    return name if name[:1].isalpha() and is_text(name) else f"'{name}"
