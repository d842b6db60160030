"""A Gaussian with a banded precision, as a block-tridiagonal one: linear in its length.

A band is stored by rows: `band[t, d]` is entry (t, t + d).
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from uijax.algebra.convolution import materialized, pad_end
from uijax.algebra.diagonals import from_diagonals, to_diagonals
from uijax.algebra.gaussian import cholesky, covariance_factor

SMALLEST_BLOCK = 24  # below this the loop's overhead outweighs the arithmetic


class BandedFactor(NamedTuple):
    """Block `k`, given the next one, has mean `-gains[k] @ next` and factor `factors[k]`."""

    factors: Array
    gains: Array

    @property
    def log_determinant(self) -> Array:
        """Of the precision."""
        return -2 * jnp.log(jnp.diagonal(self.factors, axis1=1, axis2=2)).sum()

    def solve(self, right: Array, standard_normal: Array | None = None) -> Array:
        """The covariance times `right`; with `standard_normal`, a draw around that."""

        def forward(carried: Array, block: tuple[Array, Array, Array]) -> tuple[Array, Array]:
            factor, gain, right = block
            right = right - carried
            return gain.T @ right, factor.T @ right

        def backward(later: Array, block: tuple[Array, Array, Array]) -> tuple[Array, Array]:
            factor, gain, white = block
            value = factor @ white - gain @ later
            return value, value

        blocks = self._blocked(right)
        white = lax.scan(forward, jnp.zeros_like(blocks[0]), (*self, blocks))[1]
        if standard_normal is not None:
            white += self._blocked(standard_normal)
        values = lax.scan(backward, jnp.zeros_like(blocks[0]), (*self, white), reverse=True)[1]
        return values.reshape(-1, *right.shape[1:])[: len(right)]

    def covariance_band(self, length: int, width: int) -> Array:
        """The band of the covariance, without forming the rest of it."""

        def backward(later: Array, block: tuple[Array, ...]) -> tuple[Array, Array]:
            factor, gain = block
            across = -gain @ later
            within = factor @ factor.T - across @ gain.T
            return within, to_diagonals(jnp.hstack([within, across]), width)

        bands = lax.scan(backward, jnp.zeros_like(self.gains[0]), tuple(self), reverse=True)[1]
        return bands.reshape(-1, width)[:length]

    def _blocked(self, array: Array) -> Array:
        count, size, _ = self.gains.shape
        return pad_end(array, count * size - len(array)).reshape(count, size, *array.shape[1:])


def factorize(band: Array) -> BandedFactor:
    """Factor a precision; entries of the band that lie outside the matrix must be zero."""
    length, width = band.shape
    count = max(1, length // max(width - 1, SMALLEST_BLOCK))
    size = max(-(-length // count), width - 1)
    padded = pad_end(band, count * size - length).at[length:, 0].set(1)

    def eliminate(fill: Array, rows: Array) -> tuple[Array, tuple[Array, Array]]:
        within, across = jnp.split(from_diagonals(rows, 2 * size), 2, axis=1)
        factor = covariance_factor(cholesky(within.T - fill))
        reach = materialized(across.T) @ factor
        return reach @ reach.T, (factor, factor @ reach.T)

    zero = jnp.zeros((size, size), band.dtype)
    return BandedFactor(*lax.scan(eliminate, zero, padded.reshape(count, size, width))[1])
