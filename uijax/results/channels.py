"""Between the shapes that users see and those with an axis for every kind of channel."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np

from uijax.inference.status import Status
from uijax.model.parameters import replace
from uijax.model.signals import is_traced

if TYPE_CHECKING:
    from uijax.results.fit import Fit


def namespace(*values: Any) -> Any:
    """NumPy where the values can be read, which keeps float64 and compiles nothing."""
    return jnp if is_traced(values) else np


def padded_to(array: Any, length: int, mode: str = "constant") -> Any:
    """Lengthened along the first axis."""
    widths = [(0, length - len(array))] + [(0, 0)] * (array.ndim - 1)
    return namespace(array).pad(array, widths, mode)


def parts(fit: Fit) -> list[Fit]:
    """The fits that have a model of their own, in the order of the outputs."""
    if np.ndim(fit.status):
        raise ValueError(
            f"this Fit holds a batch of shape {np.shape(fit.status)}; map over it with "
            "uijax.batch or jax.vmap, or take one with jax.tree.map(lambda x: x[i], fit)"
        )
    if fit.per_output is None:
        return [fit]
    shared = {"sample_time": fit.sample_time, "first_stage": fit.first_stage}
    return [replace(part, **shared) for part in fit.per_output]


def stages(fit: Fit) -> list[Fit]:
    """In the order that the signal passes through them."""
    return [fit] if fit.first_stage is None else [fit.first_stage, fit]


def by_channel(fit: Fit, array: Any) -> Any:
    """A response-like array as (length, outputs, inputs)."""
    return array.reshape(len(array), fit.data.output.shape[1], -1)


def records(series: Any) -> list[Any]:
    """A signal of a `Fit` as a list of (time, channels) arrays."""
    return [x.reshape(len(x), -1) for x in (series if isinstance(series, list) else [series])]


def joined(series: Any) -> Any:
    """A signal of a `Fit` as one (time, channels) array, like those of `Data`."""
    return namespace(series).concatenate(records(series))


def split_records(signal: Any, lengths: Sequence[int], axis: int = 0) -> list[Any]:
    return namespace(signal).split(signal, np.cumsum(lengths)[:-1], axis)


def as_series(signal: Any, lengths: Sequence[int], axis: int = 0) -> Any:
    """Joined records as users see them: one array, or a list if there are several."""
    return split_records(signal, lengths, axis) if len(lengths) > 1 else signal


def readable(fit: Fit, purpose: str) -> Fit:
    """A single successful fit in NumPy arrays, or an error that says why `purpose` needs one."""
    parts(fit)
    if is_traced(fit):
        raise ValueError(f"{purpose} reads the values of a fit, so it cannot run under jit or vmap")
    if fit.status >= Status.NOT_FINITE:
        raise ValueError(f"{purpose} needs a fit that succeeded: {Status(int(fit.status))}")
    return jax.tree.map(lambda x: np.asarray(x)[()] if isinstance(x, jax.Array) else x, fit)
