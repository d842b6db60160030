"""A fitted static nonlinearity."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from uijax.model.inputs import Input


class Curve(eqx.Module):
    """`gain * (prior.signal(u) + prior.features(u) @ coefficients)`, for each input.

    The factors share their last axis with those of the `Fit`.
    """

    prior: Input
    coefficients: Array  # (inputs, features)
    factor: Array  # (inputs, features, rank)
    gain: Array  # (inputs,)
    gain_factor: Array  # (inputs, rank)

    def values(self, u: Array) -> Array:
        """At `u`, which is (time, inputs)."""
        return self.gain * self._unscaled(u)[0]

    def __call__(self, u: Array) -> tuple[Array, Array]:
        """The values at `u`, and their covariance factor."""
        values, features = self._unscaled(u)
        factor = jnp.einsum("tcp,cpr->tcr", features, self.factor * self.gain[:, None, None])
        return self.gain * values, factor + values[..., None] * self.gain_factor

    def _unscaled(self, u: Array) -> tuple[Array, Array]:
        features, known = self.prior.features(u), self.prior.signal(u)
        assert features is not None
        values = jnp.sum(features * self.coefficients, axis=-1)
        return values if known is None else values + known, features


class Tabulated(Input):
    """Another input prior's functions at the points of a grid, joined by straight lines."""

    grid: Any  # (points, inputs), increasing
    known: Any  # (points, inputs)
    table: Any  # (points, inputs, features)

    def signal(self, u: Array) -> Array:
        return self._interpolated(self.known[..., None], u)[..., 0]

    def features(self, u: Array) -> Array:
        return self._interpolated(self.table, u)

    def _interpolated(self, table: Array, u: Array) -> Array:
        def of_channel(grid: Array, table: Array, x: Array) -> Array:
            above = jnp.clip(jnp.searchsorted(grid, x, side="right"), 1, len(grid) - 1)
            share = ((x - grid[above - 1]) / (grid[above] - grid[above - 1]))[:, None]
            return (1 - share) * table[above - 1] + share * table[above]

        return jax.vmap(of_channel, 1, 1)(self.grid, table, u)
