"""Turn dates and times of day into seconds."""

import re
from contextlib import suppress
from datetime import datetime

import numpy as np

from .cells import CLOCK, DATE, is_missing
from .table import Column

DAY = 86400.0
_ORDERS = ("%Y %m %d", "%Y%m%d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y")
_NAMED_ORDERS = ("%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y")
DAY_NUMBER = re.compile(r"(?:19|20)\d{6}|[2-6]\d{4}")  # 20240314, or a spreadsheet's 45365


def parse_stamps(column: Column, clock_column: Column | None = None) -> np.ndarray:
    """Seconds from an arbitrary origin, NaN where a cell is missing."""
    clocks = clock_column or column
    dates, seconds = [], []
    for row, cell in enumerate(column.cells):
        cell = cell.strip()
        if match := DATE.match(cell):
            date, clock = match[1], cell[match.end() :]
        else:
            date, clock = (cell, "") if DAY_NUMBER.fullmatch(cell) else ("", cell)
        if clock_column:
            if not date and not is_missing(cell):
                raise column.error(row, "is not a date")
            clock = clock_column.cells[row].strip()
        dates.append(date)
        if match := CLOCK.fullmatch(clock):
            seconds.append(_clock_seconds(match))
        elif is_missing(clock):
            seconds.append(0.0 if date and not clock_column else np.nan)
        else:
            raise clocks.error(row, "is not a date or a time of day")
    times = np.array(seconds)
    if any(dates):
        return times + DAY * _day_numbers(dates, column, has_clock=bool(np.any(times > 0)))
    known = np.flatnonzero(~np.isnan(times))
    if np.all(times[known] < DAY):
        times[known[1:]] += DAY * np.cumsum(np.diff(times[known]) < -DAY / 2)  # past midnight
    return times


def _clock_seconds(match: re.Match[str]) -> float:
    hours, minutes, seconds, fraction, half_day, sign, zone_hours, zone_minutes = match.groups()
    if fraction and seconds is None:  # spreadsheets show short times as mm:ss.0
        hours, minutes, seconds = 0, hours, minutes
    if half_day:
        hours = int(hours) % 12 + 12 * (half_day in "pP")
    total = 3600.0 * int(hours) + 60 * int(minutes) + int(seconds or 0)
    if sign:
        total -= 3600 * int(sign + zone_hours) + 60 * int(sign + (zone_minutes or "0"))
    return total + float("." + fraction[1:]) if fraction else total


def _day_numbers(dates: list[str], column: Column, has_clock: bool) -> np.ndarray:
    distinct = [date for date in dict.fromkeys(dates) if date]
    readings = [_read_days(distinct, day_first) for day_first in (True, False)]
    complete = [days for days in readings if len(days) == len(distinct)]
    if not complete:
        raise column.error(dates.index(distinct[max(map(len, readings))]), "is not a valid date")
    steps = [np.diff(days) for days in complete]
    if not np.array_equal(steps[0], steps[-1]):
        # A log that runs through midnight settles the order, and so does time moving forward.
        likely = [d for d, step in zip(complete, steps) if has_clock and np.all(step == 1)]
        complete = likely or [d for d, step in zip(complete, steps) if np.all(step > 0)] or complete
        if len(complete) > 1 and np.all(steps[0] > 0):
            raise column.error(
                dates.index(distinct[0]), "may be day first or month first; write year-month-day"
            )
    offsets = {date: day - complete[0][0] for date, day in zip(distinct, complete[0])}
    return np.array([offsets.get(date, np.nan) for date in dates])


def _read_days(dates: list[str], day_first: bool) -> list[int]:
    """Day numbers up to the first date that cannot be read in this order."""
    days = []
    for date in dates:
        if date.isdecimal() and len(date) == 5:
            days.append(int(date))
            continue
        parts = re.findall(r"\d+|jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec", date.lower())
        other_order = "%m %d" if day_first or "." in date else "%d %m"
        for order in _ORDERS + _NAMED_ORDERS:
            if not order.startswith(other_order):
                with suppress(ValueError):
                    days.append(datetime.strptime(" ".join(parts), order).toordinal())
                    break
        else:
            break
    return days
