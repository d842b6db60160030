"""Tell by its spelling what a cell holds."""

import re

MISSING = frozenset({"", "nan", "-nan", "na", "n/a", "#n/a", "<na>", "null", "none", "-", "--"})


def _number_pattern(mark: str, grouping: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{grouping}'’ \xa0\u202f\u2009]\d{{3}})+)"
    return re.compile(rf"[-+−]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eEdD][-+−]?\d+)?")


NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}  # by decimal mark
CLOCK = re.compile(
    r"(\d{1,6}):([0-5]?\d)(?::([0-5]?\d|60))?([.,:]\d+)?\s*(?:([ap])\.?m\.?)?"
    r"\s*(?:z|utc|gmt)?\s*(?:([-+])(\d\d):?(\d\d)?)?",
    re.IGNORECASE,
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th|\.)?"
DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](?:\d\d){{1,2}}"
    rf"|(?:{_DAY}[-/ ]?{_MONTH}|{_MONTH}[-/ ]{_DAY}),?[-/ ]?(?:\d\d){{1,2}}"
    rf"|\d{{4}}[-/ ]{_MONTH}[-/ ]\d\d?)(?:(?:T|_|,? +)(?=\d)|$)",
    re.IGNORECASE,
)
_COMMENT = re.compile(r"\s*(?:#(?!N/A|[A-Z/0]+[!?]|#{3,}$)|%+\s*\w|//)")
COMMENT_MARKS = "#%/"


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING


def is_number(cell: str) -> bool:
    return any(pattern.fullmatch(cell.strip()) for pattern in NUMBER.values())


def is_value(cell: str) -> bool:
    """Whether the cell is a number, a date or a time of day."""
    cell = without_remark(cell)
    return is_number(cell) or bool(DATE.match(cell) or CLOCK.fullmatch(cell))


def is_text(cell: str) -> bool:
    return not (is_missing(cell) or is_value(cell))


def is_comment(start: str) -> bool:
    """Whether a line that starts so is a comment; spreadsheet errors such as #REF! are not."""
    return start.strip() == "%" or bool(_COMMENT.match(start))


def without_remark(cell: str) -> str:
    return cell.strip().partition(" #")[0].rstrip()
