"""Identification from the output alone: section 6.5 of the thesis, and Bottegal's slides."""

from typing import Any, Unpack

import numpy as np

from uijax.model.inputs import Subspace, Unseen
from uijax.model.parameters import whole_number
from uijax.problems.identify import identify, read, with_input
from uijax.problems.options import Options
from uijax.results.fit import Fit


def blind(
    y: Any,
    basis: Any = None,
    *,
    starts: int = 8,
    order: int | None = None,
    **options: Unpack[Options],
) -> Fit:
    """Identify a system and its input, which is `basis @ x` for unknown `x`.

    Args:
        basis: (samples, functions); see `piecewise_constant` and `sinusoids`. It may be left out
            if `y` has several columns: the input is then white noise that drives them all.
        starts: How many starts are tried before the best is continued.
        order: Makes the system a transfer function with this many poles.
    """
    options = {**options, "missing": options.get("missing") in (True, "output") and "output"}
    data = read(("y", "" if basis is None else "basis", ""), (y, basis, None), options, basis=True)
    prior = Unseen() if basis is None else Subspace(starts=starts)
    return identify(with_input(prior), data, options, order)


def piecewise_constant(switches: Any, length: int) -> np.ndarray:
    """The basis of an input that takes a new level at each of the sample numbers `switches`."""
    length, instants = whole_number("length", length, 1, 10**9), np.unique(np.asarray(switches))
    if np.any(instants % 1 != 0) or np.any((instants < 0) | (instants >= length)):
        raise ValueError(f"switches must be whole sample numbers from 0 to {length - 1}")
    level = np.searchsorted(instants[instants > 0], np.arange(length), side="right")
    return (level[:, None] == np.arange(level[-1] + 1)).astype(float)


def sinusoids(frequencies: Any, length: int) -> np.ndarray:
    """The basis of a sum of sinusoids of known `frequencies`, in radians per sample."""
    omega = np.atleast_1d(np.asarray(frequencies, float))
    if omega.ndim != 1 or not np.all((omega >= 0) & (omega <= np.pi)):
        raise ValueError("frequencies must be a list of values from 0 to pi radians per sample")
    phases = np.arange(whole_number("length", length, 1, 10**9))[:, None] * omega
    return np.hstack([np.cos(phases), np.sin(phases)[:, (omega > 0) & (omega < np.pi)]])
