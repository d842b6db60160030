"""Read chosen columns of a file as uniformly sampled signals."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from .matlab import read_matlab
from .numbers import parse_numbers
from .sampling import place_on_grid
from .table import Column, TableError, check_size
from .text import read_text
from .timing import find_time
from .workbook import read_workbook

_READERS = {".mat": read_matlab} | dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), read_workbook)


@dataclass(frozen=True)
class Signals:
    names: tuple[str, ...]  # as the file spells them; a column without a name gives its number
    values: np.ndarray  # (samples, columns), NaN where missing
    sample_time: float | None
    time_unit: str | None


def read_signals(path: Path, columns: Sequence[str], time: str | None = None) -> Signals:
    """Read `columns`, each a name or a number from 1, with NaN rows for skipped samples.

    `time` is the time column: None recognises one by its name or its dates, "none" uses none.
    """
    try:
        return _read(path, columns, time)
    except OSError as error:
        raise TableError(f"cannot read {path}: {error.strerror or error}") from error
    except TableError as error:
        raise TableError(f"{path.name}: {error}") from error


def _read(path: Path, columns: Sequence[str], time: str | None) -> Signals:
    if not columns:
        raise TableError("no columns were asked for")
    check_size(path.stat().st_size)
    table = _READERS.get(path.suffix.lower(), read_text)(path, columns)
    indices = [table.index(column) for column in columns]
    source = find_time(table, time, indices)
    taken = table.take([*indices, *(source.indices if source else ())])
    chosen, time_columns = taken[: len(indices)], taken[len(indices) :]
    names = tuple(column.name for column in chosen)
    values = np.column_stack([parse_numbers(column, table) for column in chosen])
    if (empty := np.isnan(values).all(axis=0)).any():
        raise TableError(f"column {names[empty.argmax()]!r} holds no numbers")
    if source is None or len(values) < 2:
        return Signals(names, values, None, None)
    try:
        values, sample_time = _with_gaps(
            values, source.parse(time_columns, table), time_columns[-1]
        )
    except TableError as error:
        raise TableError(f"{error}\nSet time to 'none' to take rows as evenly spaced.") from error
    return Signals(names, values, sample_time, source.unit)


def _with_gaps(
    values: np.ndarray, times: np.ndarray, column: Column
) -> tuple[np.ndarray, float | None]:
    untimed = np.isnan(times)
    if (unplaced := untimed & ~np.isnan(values).all(axis=1)).any():
        raise column.error(int(unplaced.argmax()), "leaves a row of values without a date or time")
    if untimed.any():
        kept = np.flatnonzero(~untimed).tolist()
        values, times = values[kept], times[kept]
        cells, lines = [column.cells[k] for k in kept], [column.lines[k] for k in kept]
        column = replace(column, cells=cells, lines=lines)
    if len(times) < 2:
        return values, None
    samples, sample_time = place_on_grid(times, column)
    filled = np.full((samples[-1] + 1, values.shape[1]), np.nan)
    filled[samples] = values
    return filled, sample_time
