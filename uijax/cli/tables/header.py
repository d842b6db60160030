"""Pick the names and units out of the rows above the data."""

import re
from collections.abc import Sequence

from .cells import CLOCK, COMMENT_MARKS, DATE, is_comment, is_text
from .table import Row, matching_names

_UNIT = re.compile(
    r"[(\[].*[)\]]|.*[/°%^²³µμΩ℃].*|[-=_ :]+|1|(?:hh?:mm|yy|dd)\S*|units?|text|avg|smp|min|max"
    r"|[kmunch]?(?:s|m|g|l|v|a|w|n|k|j|hz|pa|bar|nm|wh|ohms?|mol|rad|volts?|amps?|secs?)"
    r"|h|d|c|f|hrs?|(?:second|minute|hour|day|degree|count|watt)s?|deg ?[cfk]?|rpm|ppm|psi|db|lux",
    re.IGNORECASE,
)


def unit_share(cells: Sequence[str]) -> float:
    filled = [cell.strip() for cell in cells if cell.strip()]
    return sum(bool(_UNIT.fullmatch(cell)) for cell in filled) / max(len(filled), 1)


def pick_header(
    above: list[Row],
    first_row: list[str],
    value_columns: list[int],
    wanted: Sequence[str],
    separator: str,
    lines: Sequence[str],
) -> tuple[int, list[str]]:
    """The position in `above` of the row of names, and the names; (len(above), []) if none."""
    ranked: list[tuple[tuple[int, bool, bool], int, list[str]]] = []
    for position, (line, cells) in enumerate(above):
        if not any(map(is_text, cells)):
            continue
        commented = is_comment(cells[0])
        if separator == " " or (lines and commented and len(cells) == 1):
            names = _spaced_names(lines[line - 1], first_row, value_columns, strict=commented)
        else:
            names = [cells[0].lstrip(COMMENT_MARKS + " ") if commented else cells[0], *cells[1:]]
        names = [_tidy(name) for name in names]
        named = sum(bool(re.search(r"\w", names[k])) for k in value_columns if k < len(names))
        hits = sum(bool(matching_names(names, name)) for name in wanted if not name.isdecimal())
        if (hits and len(names) >= min(len(first_row), 2)) or 2 * named > len(value_columns):
            is_units = unit_share(names) > 0.5 and bool(ranked) and ranked[-1][1] == position - 1
            ranked.append(((hits, not is_units, not commented), position, names))
    return max(ranked)[1:] if ranked else (len(above), [])


def _spaced_names(
    line: str, first_row: list[str], value_columns: list[int], strict: bool
) -> list[str]:
    """Split a line at white space so that it gives one name a column, if it can be done."""
    line = line.strip().lstrip(COMMENT_MARKS).strip()
    words = re.findall(r'"[^"]*"|\S+', line)
    with_units = re.findall(r"\S+(?: [(\[][^)\]]*[)\]])?", line)
    clocks = [
        k
        for k in range(1, len(first_row))
        if DATE.match(first_row[k - 1]) and CLOCK.fullmatch(first_row[k])
    ]
    splits = (with_units, words, re.split(r"\s{2,}|\t", line), re.split(r"[,;]", line))
    for split in splits:
        names = [name.strip('" ') for name in split]
        if len(names) == len(first_row):
            return names
        if clocks and len(names) == len(first_row) - 1:  # one name for a date and its time
            return [*names[: clocks[0]], "", *names[clocks[0] :]]
    # Words in a last column of notes make rows wider than the header.
    if not strict and value_columns[-1] + 1 < len(with_units) < len(first_row):
        return with_units
    return []


def _tidy(name: str) -> str:
    name = " ".join(name.split()).replace(";'", ";")
    # Apostrophes quote a name, or mark it as text for a spreadsheet.
    return re.sub(r"^'([^']+)'$|^'", r"\1", name).strip()
