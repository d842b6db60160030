"""Second moments of a convolution whose input is a random combination of known columns.

Channel `c` of the input is the sum of the columns that it owns, each times a coefficient. With
`W` the matrix of lagged inputs and `S` some other signals, everything that inference needs is
the expected Gram matrix of `[W, S]`. It is linear in the moments of the coefficients, so the
Gram matrix for the coefficients is its transpose, which autodiff supplies.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from uijax.algebra.convolution import correlate, materialized, over_rows, windows
from uijax.algebra.diagonals import symmetric_blocks, to_diagonals

ROUNDING = 64  # in units of the machine epsilon: a bound on the relative error of a Gram matrix


class Lagged(NamedTuple):
    """What consecutive, equally weighted rows leave behind; its size does not depend on them."""

    products: Array  # (lags + 1, columns, columns): a column now, times another `lag` earlier
    edges: Array  # (2, lags + 1, columns): the samples before the first row and before the end

    def gram(self, owner: Array, second: Array) -> Array:
        channels, (_, size, columns) = len(owner), self.edges.shape
        pairs = jnp.einsum("ca,ab,db->abcd", owner, second, owner).reshape(columns**2, -1)
        first_row = (self.products.reshape(size, -1) @ pairs).T.reshape(channels, channels, 1, -1)
        # Along a diagonal, each step takes in one sample at the start and drops one at the end.
        entering, leaving = (self.edges[:, None] * owner[:, None]).reshape(2, -1, columns)
        change = jnp.hstack([entering @ second, -leaving @ second])
        change = change @ jnp.hstack([entering, leaving]).T
        change = change.reshape(channels, size, channels, size).transpose(0, 2, 1, 3)
        return symmetric_blocks(first_row + _running_sum(to_diagonals(change, size)))


class Weighted(NamedTuple):
    """Rows with a weight each: the record is read anew for every Gram matrix."""

    columns: Array  # (time with past, columns)
    weights: Array  # (time,)

    def gram(self, owner: Array, second: Array) -> Array:
        channels, size = len(owner), len(self.columns) - len(self.weights) + 1

        def one_column_each(columns: Array, weights: Array) -> Array:
            lagged = jax.vmap(lambda column: windows(column, len(weights))[::-1])(columns.T)
            lagged = lagged.reshape(channels * size, -1)
            return (lagged * weights) @ lagged.T

        def through_bands(columns: Array, weights: Array) -> Array:
            owned = (columns * owner[:, None]).reshape(-1, columns.shape[1])
            outer = (owned @ second @ owned.T).reshape(channels, len(columns), channels, -1)
            return band_gram(to_diagonals(outer.transpose(0, 2, 1, 3), size), weights)

        if owner.shape[1] > channels:
            return over_rows(through_bands, *self, max(128, size), total=True)
        scale = jnp.repeat(jnp.repeat(second, size, axis=0), size, axis=1)
        return scale * over_rows(one_column_each, *self, total=True)


def _running_sum(diagonals: Array) -> Array:
    size = diagonals.shape[-1]
    if size > 128:
        return jnp.cumsum(diagonals, axis=-2)
    return jnp.tri(size, dtype=diagonals.dtype) @ diagonals  # faster than cumsum when small


def band_gram(bands: Array, weights: Array) -> Array:
    """The weighted Gram matrix of lagged inputs, from `bands[a, b, t, d] = E w_a[t] w_b[t + d]`."""
    channels, _, length, size = bands.shape
    shifted = windows(jnp.pad(weights, size - 1), length)[::-1]
    oldest_first = symmetric_blocks(shifted @ bands).reshape(channels, size, channels, size)
    return oldest_first[:, ::-1, :, ::-1].reshape(channels * size, channels * size)


def band_precision(second: Array, weights: Array) -> Array:
    """`result[t, d]` is entry (t, t + d) of E[G'ΛG], for a response with this second moment."""
    size = len(second)
    inside = jnp.arange(size)[:, None] + jnp.arange(size) < size
    diagonals = jnp.where(inside, to_diagonals(second[::-1, ::-1], size), 0)
    return windows(jnp.pad(weights, size - 1), size) @ diagonals[::-1]


class Moments(NamedTuple):
    """A record, read."""

    rows: Lagged | Weighted
    owner: Array  # (channels, columns): one where a column belongs to a channel
    cross: Array  # (signals, lags + 1, columns)
    inner: Array  # (signals, signals)

    def system_gram(self, mean: Array, second: Array, unit: Array | float = 1.0) -> Array:
        """E[[W, S]'Λ[W, S]] for coefficients with this mean and second moment.

        The diagonal is raised by its own rounding error, which keeps the matrix positive and
        a noise variance above zero.
        """
        cross = jnp.einsum("sla,ca->scl", self.cross, self.owner * mean).reshape(len(self.inner), -1)
        gram = jnp.block([[self.rows.gram(self.owner, second), cross.T], [cross, unit * self.inner]])
        raised = ROUNDING * jnp.finfo(gram.dtype).eps * jnp.eye(len(gram), dtype=gram.dtype)
        return gram * (1 + raised)

    def input_gram(self, system_second: Array) -> Array:
        """The matrix H for which the expected squared error is `[z, 1]' H [z, 1]`."""

        def error(second: Array) -> Array:
            gram = self.system_gram(second[-1, :-1], second[:-1, :-1], second[-1, -1])
            return jnp.vdot(gram, system_second)

        size = self.owner.shape[1] + 1
        half = jax.grad(error)(jnp.zeros((size, size), self.inner.dtype)) / 2
        return half + half.T


def read(
    columns: Array,
    owner: Array,
    signals: Array,
    weights: Array,
    span: tuple[Array, Array] | None = None,
) -> Moments:
    """Read a record once. `span` promises that the weights are one on it and zero elsewhere."""
    lags, weighted = len(columns) - len(signals), weights[:, None] * signals
    inner = materialized(weighted.T) @ signals
    if span is None:
        return Moments(Weighted(columns, weights), owner, correlate(columns, weighted), inner)
    count = columns.shape[1]
    products = correlate(columns, jnp.hstack([weights[:, None] * columns[lags:], weighted]))
    edges = jnp.stack([lax.dynamic_slice_in_dim(columns, row, lags)[::-1] for row in span])
    rows = Lagged(products[:count].transpose(1, 0, 2), jnp.pad(edges, [(0, 0), (1, 0), (0, 0)]))
    return Moments(rows, owner, products[count:], inner)
