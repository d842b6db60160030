"""Decide which columns hold the time, and in what unit."""

import re
from dataclasses import dataclass

import numpy as np

from .cells import CLOCK, DATE, is_number
from .dates import DAY, DAY_NUMBER, parse_stamps
from .numbers import parse_numbers
from .table import Column, Table

_UNITS = {
    "s": "s|secs?|seconds?",
    "ms": "ms|msecs?|millis|milliseconds?",
    "us": "[uµμ]s|usecs?|micros|microseconds?",
    "ns": "ns|nanoseconds?",
    "min": "mins?|minutes?",
    "h": "h|hrs?|hours?",
    "d": "d|days?",
}
_ANY_UNIT = "|".join(_UNITS.values())
_TIME_NAME = re.compile(
    r"(?:t|tout|(?:elapsed ?|unix ?|date ?|relative )?time(?: ?stamp)?|stamp|elapsed|date"
    rf"|datum|zeit|tiempo|tempo|tijd|x value)(?: (?:in )?(?:{_ANY_UNIT}|utc))?"
    r"|seconds|millis|micros"
)


@dataclass(frozen=True)
class TimeSource:
    indices: tuple[int, ...]  # one column, or dates and then times of day
    stamped: bool
    unit: str | None
    scale: float = 1.0

    def parse(self, columns: list[Column], table: Table) -> np.ndarray:
        if self.stamped:
            return parse_stamps(*columns)
        return self.scale * parse_numbers(columns[0], table)


def find_time(table: Table, time: str | None, signals: list[int]) -> TimeSource | None:
    if time is not None and time.strip().lower() == "none":
        return None
    kinds = [_kind(name, preview) for name, preview in zip(table.names, table.previews)]
    if time is not None:
        index = table.index(time)
    else:
        named = [k for k in range(len(kinds)) if _has_time_name(table, k, signals)]
        stamped = [k for k, kind in enumerate(kinds) if kind in ("stamp", "date", "clock")]
        # Elapsed time is usually finer than the wall clock logged next to it.
        candidates = [k for k in named if kinds[k] == "number"]
        candidates += [k for k in named if k in stamped] + stamped + named
        varying = [k for k in candidates if len(set(table.previews[k])) > 1]
        if not (candidates := varying or [k for k in candidates if k in named]):
            return None
        index = candidates[0]
    partner_kind = {"date": "clock", "clock": "date"}.get(kinds[index])
    if partners := [k for k, kind in enumerate(kinds) if kind == partner_kind]:
        partner = min(partners, key=lambda k: abs(k - index))
        pair = (index, partner) if partner_kind == "clock" else (partner, index)
        return TimeSource(pair, True, "s")
    if kinds[index] == "serial":
        return TimeSource((index,), False, "s", DAY)
    if kinds[index] != "number":
        return TimeSource((index,), True, "s")
    words = [_words(table.units[index]), _words(table.names[index]).rpartition(" ")[2]]
    units = [unit for w in words for unit, spelling in _UNITS.items() if re.fullmatch(spelling, w)]
    return TimeSource((index,), False, units[0] if units else None)


def _has_time_name(table: Table, index: int, signals: list[int]) -> bool:
    name = table.names[index].rpartition(".")[2] if not table.separator else table.names[index]
    if not table.previews[index] or not _TIME_NAME.fullmatch(_words(name)):
        return False
    if _words(name).split()[0] != "t":
        return True
    # T, T_s and T_h are as often temperatures.
    return index not in signals and (index == 0 or name[0] == "t" or bool(re.search("[([]", name)))


def _kind(name: str, preview: list[str]) -> str:
    def mostly(matches: list[object]) -> bool:
        return 2 * sum(map(bool, matches)) > len(preview)

    dates = [DATE.match(cell) for cell in preview]
    if mostly([date and date.string[date.end() :].strip("0:") for date in dates]):
        return "stamp"
    if mostly([*dates]):
        return "date"
    if mostly([CLOCK.fullmatch(cell) for cell in preview]):
        return "clock"
    if _words(name).startswith(("date", "datum")):
        if mostly([DAY_NUMBER.fullmatch(cell) for cell in preview]):
            return "date"
        if mostly([re.fullmatch(r"[2-6]\d{4}([.,]\d+)?", cell) for cell in preview]):
            return "serial"
    return "number" if not preview or any(map(is_number, preview)) else "text"


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", name.lower()))
