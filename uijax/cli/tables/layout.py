"""Find the table among a file's titles, comments, empty rows and footers."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, zip_longest

from .cells import COMMENT_MARKS, is_comment, is_missing, is_text, is_value
from .header import pick_header, unit_share
from .table import Column, Row, Table, TableError

HEAD_ROWS = 500
FOOTER_ROWS = 10
_SUMMARY = re.compile(r"(?:grand )?(?:totals?|sum|summe|mean|average|avg|min|max|std):?", re.I)


def find_table(
    rows: Iterable[Row], wanted: Sequence[str], separator: str = "", lines: Sequence[str] = ()
) -> Table:
    filled = (row for row in rows if "".join(row[1]).strip())
    head = list(islice(filled, HEAD_ROWS))
    start, value_columns = _data_start(head)
    above, first_row = head[:start], head[start][1]
    position, names = pick_header(above, first_row, value_columns, wanted, separator, lines)
    below_names = [row for row in above[position + 1 :] if _is_units(row[1])]
    units = [cell.strip("#%()[] ") for cell in below_names[0][1]] if below_names else []
    # Text below the names that holds no unit is a bad sample, to be reported as one.
    body = [row for row in above[position + 1 :] if row not in below_names] + head[start:]
    if not names:  # a remark among the first samples must not hide those before it
        numeric = (k for k, (_, cells) in enumerate(above) if sum(map(is_value, cells[:2])) == 2)
        body = head[next(numeric, start) :]
    body = list(_uncommented(body))
    width = max(map(_filled_width, [names] if names else (cells for _, cells in body)))
    if len(names) > width or not separator:  # values under a blank name
        width = max(width, value_columns[-1] + 1)
    shortest = value_columns[-1] + 1 if separator == " " else 0

    def padded(cells: list[str]) -> list[str]:
        return (cells + [""] * width)[:width]

    def take(indices: Sequence[int]) -> list[Column]:
        line_numbers: list[int] = []
        taken: list[tuple[int, list[str]]] = [(index, []) for index in indices]
        for line, cells in _without_footer(chain(body, _uncommented(filled)), width):
            if len(cells) != width:
                if len(cells) == 1 and is_text(cells[0]):
                    raise TableError(f"line {line} is text among the samples; start it with #")
                if len(cells) < shortest or (separator and _overflows(cells, width, indices)):
                    raise TableError(
                        f"line {line} has {_filled_width(cells)} cells but the table has {width} "
                        "columns; look for a missing cell or a separator inside a cell"
                    )
                cells = padded(cells)
            line_numbers.append(line)
            for index, column in taken:
                column.append(cells[index])
        word = "line" if separator else "row"
        return [Column(padded(names)[k] or str(k + 1), c, line_numbers, word) for k, c in taken]

    previews = [
        [cell.strip() for cell in column if not is_missing(cell)]
        for column in zip(*(padded(cells) for _, cells in body[:100]))
    ]
    return Table(padded(names), padded(units), previews, take, separator)


def _data_start(head: list[Row]) -> tuple[int, list[int]]:
    """Where the data start in `head`, and which columns hold values, judged by its last rows."""
    last = [cells for _, cells in _uncommented(head) if any(map(is_value, cells))][-50:]
    last = last[len(last) // 2 :] if len(last) > 4 else last
    if not last:
        raise TableError("no rows of numbers found" if head else "the file is empty")
    columns = list(zip_longest(*last, fillvalue=""))
    counts = [sum(map(is_value, column)) for column in columns]
    texts = [sum(map(is_text, column)) for column in columns]
    value_columns = [k for k in range(len(columns)) if counts[k] and counts[k] >= texts[k]]
    value_columns = value_columns or [counts.index(max(counts))]

    def mismatch(cells: list[str]) -> float:
        if is_comment(cells[0]) or not any(map(is_value, cells)):
            return float("inf")
        return sum(
            not is_value(cell) if 2 * count > len(last) else is_text(cell) and not text
            for cell, count, text in zip(chain(cells, [""] * len(counts)), counts, texts)
        )

    start, fewest = 0, float("inf")
    for position, (_, cells) in enumerate(head):
        if (wrong := mismatch(cells)) < fewest:
            start, fewest = position, wrong
        if fewest == 0:
            break
    # Earlier rows with blank or bad cells are data too, back to the nearest row of labels.
    for position in reversed(range(start)):
        cells = head[position][1]
        if not is_comment(cells[0]):
            if _is_labels([cells[k].strip() for k in value_columns if k < len(cells)], position):
                break
            start = position
    return start, value_columns


def _is_labels(cells: list[str], position: int) -> bool:
    values = [cell for cell in cells if is_value(cell)]
    if not any(is_text(cell) for cell in cells):
        return not any(cells) or set(cells) <= {"-", "--"}
    numbered_channels = position == 0 and is_text(cells[0]) and all(map(str.isdecimal, values))
    return not values or numbered_channels or unit_share(cells) == 1


def _is_units(cells: list[str]) -> bool:
    labels = [cell for cell in cells if cell.strip() != "1"]
    return unit_share(labels) > 0 and not any(map(is_value, labels))


def _uncommented(rows: Iterable[Row]) -> Iterator[Row]:
    return (row for row in rows if not (row[1][0][:1] in COMMENT_MARKS and is_comment(row[1][0])))


def _without_footer(rows: Iterator[Row], width: int) -> Iterator[Row]:
    held = list(islice(rows, FOOTER_ROWS))
    while more := list(islice(rows, FOOTER_ROWS)):
        yield from held[:-FOOTER_ROWS]
        held = held[-FOOTER_ROWS:] + more
    first_labels = {cell.strip() for cell in held[0][1]}
    while len(held) > 1:
        label, *others = (cell.strip() for cell in held[-1][1] if cell.strip())
        is_note = width > 1 and is_text(held[-1][1][0]) and not any(map(is_value, others))
        if not (is_note or (_SUMMARY.fullmatch(label) and label not in first_labels)):
            break
        held.pop()
    yield from held


def _filled_width(cells: list[str]) -> int:
    return max((k + 1 for k, cell in enumerate(cells) if cell.strip()), default=0)


def _overflows(cells: list[str], width: int, indices: Sequence[int]) -> bool:
    """Whether a row's extra cells may have shifted its values, unlike a note at its end."""
    extra = "".join(cells[width:]).strip()
    if not extra or extra.startswith("#"):
        return False
    return width - 1 in indices or not is_text(cells[width - 1])
