"""Turn a column of cells into numbers."""

from collections.abc import Iterable
from itertools import chain

import numpy as np

from .cells import NUMBER, is_missing, without_remark
from .table import Column, Table

_PLAIN_SPELLING = str.maketrans("−dD", "-ee", "'’ \xa0\u202f\u2009")


def parse_numbers(column: Column, table: Table) -> np.ndarray:
    mark = _decimal_mark(column, table)
    grouping = "," if mark == "." else "."
    values = []
    for row, cell in enumerate(column.cells):
        try:
            if grouping in cell or "_" in cell:
                raise ValueError
            values.append(float(cell.replace(",", ".")))
        except ValueError:
            cell = without_remark(cell)
            if is_missing(cell):
                values.append(np.nan)
            elif NUMBER[mark].fullmatch(cell):
                plain = cell.replace(grouping, "").replace(",", ".").translate(_PLAIN_SPELLING)
                values.append(float(plain))
            elif NUMBER[grouping].fullmatch(cell):
                raise column.error(row, f"does not use the column's decimal {mark!r}") from None
            else:
                raise column.error(row, "is not a number") from None
    numbers = np.array(values)
    if (infinite := np.isinf(numbers)).any():
        raise column.error(int(infinite.argmax()), "is not finite; leave the cell blank")
    return numbers


def _decimal_mark(column: Column, table: Table) -> str:
    if mark := _proven_mark(column.cells) or _proven_mark(chain(*table.previews)):
        return mark
    for row, cell in enumerate(column.cells):
        if "," in cell and NUMBER[","].fullmatch(cell.strip()):
            if table.separator == ";":  # semicolons are used where the comma is decimal
                return ","
            raise column.error(
                row, "may hold a decimal comma or a thousands comma; save it without the comma"
            )
    return "."


def _proven_mark(cells: Iterable[str]) -> str | None:
    """The mark of the first number that reads only one way, as 0,5 does and 1,500 does not."""
    for cell in cells:
        if "." in cell or "," in cell:
            marks = [mark for mark, pattern in NUMBER.items() if pattern.fullmatch(cell.strip())]
            if len(marks) == 1:
                return marks[0]
    return None
