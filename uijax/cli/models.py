"""From the options of `uijax fit` to a call of the library."""

import re
from argparse import Namespace
from typing import Any

import numpy as np

import uijax
from uijax.cli.columns import Record
from uijax.cli.fit_options import NOISY_INPUT, SHARED
from uijax.model.nonlinearities import MOST_FEATURES

ROLES = {"u": ("input",), "v": ("middle", "input"), "y": ("output",)}


def identify(arguments: Namespace, record: Record, count: int) -> uijax.Fit:
    """Fit the first `count` samples."""
    options = {name: getattr(arguments, name) for name in (*SHARED, *NOISY_INPUT, "order")}
    options |= {"key": arguments.seed, "sample_time": record.sample_time}
    options["nonlinearity"] = _nonlinearity(arguments.nonlinearity)
    values = record.values
    signals: list[Any] = [values[r][:count] for r in ("input", "middle", "output") if r in values]
    if any(
        np.array_equal(a, b, equal_nan=True)
        for x in signals[:-1]
        for a in x.T
        for b in signals[-1].T
    ):
        raise ValueError("an output column is the same as an input column")
    if arguments.model == "blind":
        signals.append(_basis(arguments, record))
    problem = getattr(uijax, arguments.model.replace("-", "_"))
    try:
        return problem(*signals, **{name: x for name, x in options.items() if x is not None})
    except ValueError as error:
        raise ValueError(_in_terms_of_the_command(str(error), record)) from error


def _nonlinearity(text: str | None) -> Any:
    name, _, degree = (text or "gp").lower().partition(":")
    if name == "polynomial" and degree.isdecimal():
        return uijax.Polynomial(int(degree))
    named: dict[str, Any] = {
        "gp": None,
        "saturation": uijax.Saturation,
        "dead-zone": uijax.DeadZone,
    }
    if name not in named or degree:
        raise ValueError(
            f"--nonlinearity must be gp, polynomial:DEGREE, saturation or dead-zone, not {text!r}"
        )
    return named[name] and named[name]()


def _basis(arguments: Namespace, record: Record) -> np.ndarray | None:
    length, first = len(record), record.first_row + 1
    if arguments.frequencies is not None:
        angles = np.array(arguments.frequencies) * (record.sample_time or 1)
        if not np.all((angles >= 0) & (angles <= np.pi)):
            highest = np.pi / (record.sample_time or 1)
            raise ValueError(f"--frequencies must be from 0 to {highest:.6g}, half the sample rate")
        return uijax.sinusoids(angles, length)
    if arguments.switches is not None:
        if not all(first <= row < first + length for row in arguments.switches):
            raise ValueError(f"--switches must be rows from {first} to {first + length - 1}")
        return _piecewise(np.array(arguments.switches) - first, length)
    if "switches" in record.values:
        seen = np.flatnonzero(~np.isnan(record.values["switches"]).any(axis=1))
        changes = np.diff(record.values["switches"][seen], axis=0).any(axis=1)
        return _piecewise(seen[1:][changes], length)
    if record.values["output"].shape[1] < 2:
        raise ValueError(
            "a blind model of one output needs --switches, --switch-column or --frequencies"
        )
    return None


def _piecewise(switches: np.ndarray, length: int) -> np.ndarray:
    if len(switches) >= MOST_FEATURES:  # before a basis of that size is made
        raise ValueError(
            f"the input switches {len(switches)} times; the limit is {MOST_FEATURES - 1}"
        )
    return uijax.piecewise_constant(switches, length)


def _in_terms_of_the_command(message: str, record: Record) -> str:
    message = re.sub(r", or a uijax\.\w+", "", message)
    message = re.sub("|".join(NOISY_INPUT), lambda m: "--" + m[0].replace("_", "-"), message)

    def column(match: re.Match) -> str:
        names = next((record.names[r] for r in ROLES[match[2]] if r in record.names), None)
        if names is None:
            return match[0]
        return ", ".join(map(repr, names if match[1] is None else [names[int(match[1])]]))

    return re.sub(r"^(?:column (\d+) of )?([uvy])\b", column, message)
