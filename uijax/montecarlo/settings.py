"""Checks of a study's settings, with errors that name the setting."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from numbers import Real
from typing import Any

import numpy as np

from uijax.model.parameters import whole_number


def check_names(names: Any, known: Collection[str], what: str = "key") -> None:
    for name in names:
        if not isinstance(name, str) or name not in known:
            close = get_close_matches(str(name), known, 1)
            hint = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(known)}"
            raise ValueError(f"unknown {what} {name!r}; {hint}")


def choice(what: str, name: Any, table: Mapping[str, Any]) -> Any:
    check_names([name], table, what)
    return table[name]


def number(name: str, value: Any, least: float, most: float) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not least <= float(value) <= most:
        raise ValueError(f"{name} must be between {least:g} and {most:g}, not {value}")
    return float(value)


def interval(name: str, value: Any, least: Any, most: Any) -> np.ndarray:
    """A lowest and a highest value, or one that is both; whole numbers if the limits are."""
    ends = value if isinstance(value, list | tuple | np.ndarray) else (value, value)
    check = whole_number if isinstance(most, int) else number
    ends = np.array([check(name, end, least, most) for end in ends])
    if len(ends) != 2 or ends[0] > ends[1]:
        raise ValueError(f"{name} must be one value or [lowest, highest], not {value!r}")
    return ends


@contextmanager
def located(place: str) -> Iterator[None]:
    """Say where a mistake was made."""
    try:
        yield
    except (TypeError, ValueError) as error:
        raise ValueError(f"{place}: {error}") from error
