"""The options that pick signals out of a data file."""

import math
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np


def add_arguments(parser: ArgumentParser, output_help: str) -> Any:
    """Returns the group, for more options of the kind."""
    parser.add_argument("file", type=Path, metavar="FILE", help="text, a workbook or a .mat file")
    group = parser.add_argument_group(
        "data",
        "A column is a name or a number from 1. Repeat an option, or use commas, for several.",
    )
    add = group.add_argument
    add("--input", action="append", default=[], metavar="COL", help="the input")
    add("--output", action="append", default=[], metavar="COL", help=output_help)
    add("--time", metavar="COL", help="the time column, or 'none' (default: recognized)")
    add("--sample-time", type=positive, metavar="T", help="in place of the time column's")
    add("--rows", type=row_range, metavar="FIRST:LAST", help="the samples to use, from 1")
    return group


def positive(text: str) -> float:
    try:
        if 0 < float(text) < math.inf:
            return float(text)
    except ValueError:
        pass
    raise ArgumentTypeError(f"must be a positive number, not {text!r}")


def row_range(text: str) -> slice:
    first, colon, last = text.partition(":")
    if colon and all(end.isdecimal() or not end for end in (first, last)):
        start, stop = int(first or 1), int(last) if last else None
        if start >= 1 and (stop is None or stop >= start):
            return slice(start - 1, stop)
    raise ArgumentTypeError(f"must be like 1:500, 200: or :500, counting from 1, not {text!r}")


@dataclass(frozen=True)
class Record:
    """Signals by their role, each (samples, columns); a role without columns is left out."""

    values: dict[str, np.ndarray]
    names: dict[str, list[str]]
    sample_time: float | None
    time_unit: str | None
    first_row: int  # from 0

    def __len__(self) -> int:
        return len(next(iter(self.values.values())))


def read_record(arguments: Namespace, roles: Mapping[str, list[str]]) -> Record:
    from uijax.cli.tables import TableError, read_signals

    def read(columns: dict[str, list[str]]) -> Any:
        wanted = [column for own in columns.values() for column in own]
        return read_signals(arguments.file, wanted, arguments.time)

    whole = {role: given for role, given in roles.items() if given}
    columns = {role: ",".join(given).split(",") for role, given in whole.items()}
    try:
        signals = read(columns)
    except TableError as error:
        if columns == whole:
            raise
        try:  # a name may have a comma in it
            signals, columns = read(whole), whole
        except TableError:
            raise error from None
    rows, count = arguments.rows or slice(0, None), len(signals.values)
    if max(rows.start + 1, rows.stop or 0) > count:
        raise ValueError(f"--rows reaches past the {count} samples of {arguments.file.name}")
    labels = [f"column {name}" if name.isdecimal() else name for name in signals.names]
    values, names, start = {}, {}, 0
    for role, own in columns.items():
        chosen, start = slice(start, start + len(own)), start + len(own)
        values[role], names[role] = signals.values[rows, chosen], labels[chosen]
    unit = None if arguments.sample_time else signals.time_unit
    return Record(values, names, arguments.sample_time or signals.sample_time, unit, rows.start)
