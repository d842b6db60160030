"""Many fits in one compiled call."""

from collections.abc import Callable
from functools import partial
from numbers import Number
from typing import Any

import jax
import numpy as np

from uijax.inference.calling import is_tracing, split_static
from uijax.montecarlo.programs import ClosesOverTracer, Job, run_in_trace


def batch(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` over the leading axis of its arguments, compiled once and run on every device.

    The arguments are arrays, PRNG keys, lists of numbers, or pytrees of these, and the function
    may return any pytree, a whole `Fit` included. The results are NumPy arrays, computed in
    float32 if every floating-point argument is that narrow, and otherwise in float64. Under
    `jit`, `vmap` or `grad`, precision and devices are the caller's.
    """
    if not callable(function):
        raise TypeError(f"batch takes a function, not {type(function).__name__}")
    try:
        hash(split_static(function)[1])
    except TypeError:
        function = partial(function)  # programs are remembered by the function

    def batched(*stacked: Any) -> Any:
        stacked = tuple(jax.tree.map(_as_array, x, is_leaf=_is_numbers) for x in stacked)
        _check_lanes(stacked)
        if is_tracing(function, stacked):
            return run_in_trace(function, stacked)
        try:
            return Job(function, stacked, _wants_float64(stacked)).run()
        except ClosesOverTracer:
            return run_in_trace(function, stacked)

    return batched


def _is_numbers(node: Any) -> bool:
    """Whether this is a list of numbers, or of such lists, rather than a tree of arrays."""
    if type(node) not in (list, tuple, range) or len(node) == 0:
        return False
    return all(isinstance(item, Number | np.bool_) or _is_numbers(item) for item in node)


def _as_array(leaf: Any) -> Any:
    if isinstance(leaf, np.ma.MaskedArray):
        return np.ma.filled(leaf.astype(np.result_type(leaf, np.float32)), np.nan)
    if isinstance(leaf, jax.Array) or not (_is_numbers(leaf) or hasattr(leaf, "__array__")):
        return leaf
    try:
        array = np.asarray(leaf)
    except ValueError:
        raise ValueError("the lanes of a batch must have one shape; pad with NaN") from None
    if array.dtype.kind in "OSUMm":
        raise TypeError(f"a batch takes arrays of numbers, not of {array.dtype}")
    return array


def _check_lanes(stacked: tuple) -> None:
    if not stacked:
        raise ValueError("a batch needs at least one stacked argument")
    lanes = {}
    for position, argument in enumerate(stacked, 1):
        for path, leaf in jax.tree.leaves_with_path(argument):
            name = f"argument {position}{jax.tree_util.keystr(path)}"
            if np.ndim(leaf) > 0:
                lanes[name] = len(leaf)
            elif not path or split_static(leaf)[0]:
                raise ValueError(
                    f"{name} has no leading axis; "
                    "bind what all lanes share inside the function, or with functools.partial"
                )
    if not lanes:
        raise ValueError("the arguments of a batch hold no array")
    (first, count), *others = lanes.items()
    for name, other in others:
        if other != count:
            raise ValueError(
                "the leading axes of a batch must be equal, "
                f"but {first} has {count} lanes and {name} has {other}"
            )
    if count == 0:
        raise ValueError(f"the batch is empty: {first} has no lanes")


def _wants_float64(stacked: tuple) -> bool:
    dtypes = [x.dtype for x in split_static(stacked)[0]]
    bits = [jax.numpy.finfo(d).bits for d in dtypes if jax.dtypes.issubdtype(d, np.inexact)]
    return max(bits, default=64) > 32
