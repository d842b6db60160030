"""Helpers for parts whose leaves are unconstrained parameters."""

from collections.abc import Callable
from typing import Any, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree

Part = TypeVar("Part")


def log_of(name: str, value: Any, below: float = np.inf) -> Any:
    """The logarithm of a positive argument, in NumPy unless it is being traced."""
    if isinstance(value, jax.core.Tracer):
        return jnp.log(value)
    number = np.asarray(value, float)
    if not np.all((number > 0) & (number < below)):
        bound = "positive and finite" if below == np.inf else f"between 0 and {below:g}"
        raise ValueError(f"{name} must be {bound}, not {value!r}")
    return np.log(number)


def log_rate_of(name: str, decay: Any) -> Any:
    """The unconstrained form of a factor between zero and one: log(-log(decay))."""
    return log_of(name, -log_of(name, decay, below=1))


def whole_number(name: str, value: Any, least: int, most: int) -> int:
    """An integer argument, checked against its limits."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if not least <= value <= most:
        raise ValueError(f"{name} must be between {least} and {most}, not {value}")
    return int(value)


def replace(part: Part, **changes: Any) -> Part:
    """A copy with some fields changed, bypassing the constructor's conversions and checks."""
    fields = object.__getattribute__(part, "__dict__")
    for name in changes.keys() - fields.keys():
        raise TypeError(f"{type(part).__name__} has no field {name}")
    copy = object.__new__(type(part))
    object.__getattribute__(copy, "__dict__").update(fields, **changes)
    return copy


def with_dtype(part: Part, dtype: Any) -> Part:
    """Every floating-point leaf, Python's floats included, as an array of this type."""

    def convert(leaf: Any) -> Any:
        floating = isinstance(leaf, float) or (
            isinstance(leaf, jax.Array | np.ndarray) and jnp.issubdtype(leaf.dtype, jnp.floating)
        )
        return jnp.asarray(leaf, dtype) if floating else leaf

    return jax.tree.map(convert, part)


def flatten(part: Part) -> tuple[jax.Array, Callable[[jax.Array], Part]]:
    """The floating-point leaves as one vector, and the function that puts a vector back."""
    leaves, rest = eqx.partition(part, eqx.is_inexact_array)
    flat, unravel = ravel_pytree(leaves)
    return flat, lambda vector: eqx.combine(unravel(vector), rest)
