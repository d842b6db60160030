"""The conventions of reported results."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from uijax.inference.design import Design


def gains(design: Design, mean: Array, reference: Array | None = None) -> Array:
    """For each input, the factor that moves from the system to the input.

    Where only their product is known, it leaves the response with unit norm and its largest
    entry positive, or with the sign that agrees with a `reference`.
    """
    if design.model.input.fixes_scale:
        return jnp.ones(design.inputs, design.dtype)

    def by_input(mean: Array) -> Array:
        return mean[: design.inputs * design.width].reshape(design.inputs, -1)

    responses = by_input(mean)
    peak = jnp.take_along_axis(responses, jnp.abs(responses).argmax(1, keepdims=True), 1)
    peak = jnp.where(peak == 0, 1, peak)
    size = jnp.linalg.norm(responses / peak, axis=1) * peak[:, 0]  # a tiny response has no square
    size = jnp.where(size == 0, 1, size)
    if reference is None:
        return size
    unit = by_input(reference) / gains(design, reference)[:, None]
    return jnp.copysign(size, jnp.sum(responses * unit, axis=1))


def squeezed(array: Any, *axes: int) -> Any:
    """Without those of these axes that have a single channel."""
    return array.squeeze(tuple(axis for axis in axes if array.shape[axis] == 1))
