"""Turning what users pass for a signal into arrays, or into an error that names the cause."""

from typing import Any

import jax
import numpy as np


def is_traced(tree: Any) -> bool:
    """Whether any leaf is under a JAX transformation, so that its values cannot be read."""
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def is_several(signal: Any) -> bool:
    """Whether this is a list of records, rather than a list of numbers or of rows."""
    if not isinstance(signal, list | tuple) or not signal:
        return False
    if isinstance(signal[0], list | tuple):
        lengths = {len(item) if hasattr(item, "__len__") else 0 for item in signal}
        return len(lengths) > 1 or len(signal) < len(signal[0])
    return np.ndim(signal[0]) > 0


def as_records(name: str, signal: Any) -> list[Any]:
    """Each record as a (time, channels) array."""
    if not is_several(signal):
        return [as_columns(name, signal)]
    records = [as_columns(f"{name}[{i}]", record) for i, record in enumerate(signal)]
    if len({record.shape[1] for record in records}) > 1:
        raise ValueError(f"the records of {name} have different numbers of columns")
    return records


def as_columns(name: str, signal: Any) -> Any:
    traced = isinstance(signal, jax.core.Tracer)
    array = signal if traced else _as_floats(name, signal)
    if array.dtype.kind == "c":
        raise ValueError(f"{name} is complex; only real signals can be identified")
    if array.ndim not in (1, 2):
        raise ValueError(f"{name} must be (samples,) or (samples, channels), not {array.shape}")
    if array.size == 0:
        raise ValueError(f"{name} is empty")
    if not traced and np.isinf(array).any():
        sample = np.argwhere(np.isinf(array))[0, 0]
        raise ValueError(f"{name} is infinite at sample {sample}; mark a missing sample with NaN")
    return array.reshape(len(array), -1)


def _as_floats(name: str, signal: Any) -> np.ndarray:
    try:
        array = np.asarray(signal)
        if array.dtype.kind == "c":
            return array
        if array.dtype.kind in "mMSU":
            raise TypeError(f"it holds {'times' if array.dtype.kind in 'mM' else 'text'}")
        if isinstance(signal, np.ma.MaskedArray):
            return np.ma.filled(signal.astype(float), np.nan)
        if array.dtype == object and hasattr(signal, "to_numpy"):
            return signal.to_numpy(dtype=float, na_value=np.nan)
        return array.astype(float, copy=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of real numbers: {error}") from None


def check_lengths(signals: dict[str, list[Any]]) -> tuple[int, ...]:
    """The lengths of the records, which all signals must share."""
    (first, lengths), *others = ((n, tuple(map(len, r))) for n, r in signals.items())
    for name, other in others:
        if other != lengths:
            these, those = (x[0] if len(x) == 1 else list(x) for x in (other, lengths))
            raise ValueError(
                f"{name} and {first} must have the same length, with time along the first axis, "
                f"but {name} has {these} samples and {first} has {those}"
            )
    return lengths
