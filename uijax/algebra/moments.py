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
from jax.scipy.linalg import block_diag

from uijax.algebra.convolution import correlate, materialized, over_rows, windows
from uijax.algebra.diagonals import from_diagonals, symmetric_blocks, to_diagonals

ROUNDING = 64  # in units of the machine epsilon: a bound on the relative error of a Gram matrix


class Lagged(NamedTuple):
    """What consecutive, equally weighted rows leave behind; its size does not depend on them."""

    products: Array  # (lags + 1, columns * columns): a column now, times another `lag` earlier
    edges: Array  # (1 or 2, lags + 1, columns): the samples before the start, if any, and the end

    def gram(self, owner: Array, second: Array) -> Array:
        channels, (_, size, columns) = len(owner), self.edges.shape
        pairs = jnp.einsum("ca,ab,db->abcd", owner, second, owner).reshape(columns**2, -1)
        first_row = materialized(
            self.products @ materialized(pairs if channels > 1 else pairs[:, 0])
        ).T.reshape(channels, channels, 1, -1)
        # Along a diagonal, each step takes in one sample at the start and drops one at the end.
        *entering, leaving = (self.edges[:, None] * owner[:, None]).reshape(
            len(self.edges), -1, columns
        )
        change = jnp.hstack([*(edge @ second for edge in entering), -leaving @ second])
        change = change @ jnp.hstack([*entering, leaving]).T
        change = change.reshape(channels, size, channels, size).transpose(0, 2, 1, 3)
        return symmetric_blocks(first_row + _running_sum(to_diagonals(change, size)))


class Weighted(NamedTuple):
    """Rows with a weight each: the record is read anew for every Gram matrix."""

    columns: Array  # (time with past, columns)
    weights: Array  # (time,)

    def gram(self, owner: Array, second: Array) -> Array:
        channels, size = len(owner), len(self.columns) - len(self.weights) + 1

        def one_column_each(columns: Array, weights: Array) -> Array:
            lagged = _lagged_rows(columns, len(weights))
            return (lagged * weights) @ lagged.T

        def through_bands(columns: Array, weights: Array) -> Array:
            owned = (columns * owner[:, None]).reshape(-1, columns.shape[1])
            outer = (owned @ second @ owned.T).reshape(channels, len(columns), channels, -1)
            return band_gram(to_diagonals(outer.transpose(0, 2, 1, 3), size), weights)

        if owner.shape[1] > channels:
            return over_rows(through_bands, *self, max(128, size), total=True)
        scale = jnp.repeat(jnp.repeat(second, size, axis=0), size, axis=1)
        return scale * over_rows(one_column_each, *self, total=True)


class Leading(NamedTuple):
    """Weighted rows in which only the first channels are not zero."""

    rows: Weighted
    owner: Array  # of those channels, and of the first columns, which hold all of theirs

    def gram(self, owner: Array, second: Array) -> Array:
        columns = self.owner.shape[1]
        gram = self.rows.gram(self.owner, second[:columns, :columns])
        return jnp.pad(gram, (0, len(gram) // len(self.owner) * (len(owner) - len(self.owner))))


def lagged_is_cheaper(width: int, columns: int) -> bool:
    """Whether to keep `Lagged` products, rather than read the record in each of some 20 sweeps."""
    return columns**2 <= 100 * (width + columns) and width * columns**2 <= 2**25


def _lagged_rows(columns: Array, rows: int) -> Array:
    """The transpose of `W`."""
    return jax.vmap(lambda column: windows(column, rows)[::-1])(columns.T).reshape(-1, rows)


def error_slope(channels: Array, signals: Array, weights: Array, own: Array) -> Array:
    """Half the expected squared error's gradient in one channel's samples.

    `own` holds that channel's rows of the second moment of the system's coefficients.
    """
    pulls = own @ (jnp.vstack([_lagged_rows(channels, len(weights)), signals.T]) * weights)
    return from_diagonals(pulls[::-1], len(channels)).sum(0)


def _running_sum(diagonals: Array) -> Array:
    if jax.default_backend() != "cpu":
        return jnp.cumsum(diagonals, axis=-2)
    rows = jnp.moveaxis(diagonals, -2, 0)  # on a CPU a plain loop is four times as fast
    sums = lax.scan(lambda total, row: (total + row,) * 2, jnp.zeros_like(rows[0]), rows)[1]
    return jnp.moveaxis(sums, 0, -2)


def band_gram(bands: Array, weights: Array) -> Array:
    """The weighted Gram matrix of lagged inputs, from `bands[a, b, t, d] = E w_a[t] w_b[t + d]`.

    Leading samples whose bands are zero may be left out.
    """
    channels, _, length, size = bands.shape
    shifted = materialized(
        windows(jnp.pad(weights, size - 1)[-(length + size - 1) :], length)[::-1]
    )
    diagonals = jnp.broadcast_to(shifted, (channels, channels, size, length)) @ bands
    oldest_first = symmetric_blocks(diagonals).reshape(channels, size, channels, size)
    return oldest_first[:, ::-1, :, ::-1].reshape(channels * size, channels * size)


def band_precision(second: Array, weights: Array, skip: int) -> Array:
    """`result[t, d]` is entry (t, t + d) of E[G'ΛG], for a response with this second moment.

    The first `skip` rows are left out.
    """
    size = len(second)
    inside = jnp.arange(size)[:, None] + jnp.arange(size) < size
    diagonals = jnp.where(inside, to_diagonals(second[::-1, ::-1], size), 0)
    return windows(jnp.pad(weights, size - 1)[skip:], size) @ diagonals[::-1]


class Moments(NamedTuple):
    """A record, read."""

    rows: tuple[Lagged | Weighted | Leading, ...]
    owner: Array  # (channels, columns): one where a column belongs to a channel
    cross: Array  # (signals, lags + 1, columns)
    inner: Array  # (signals, signals)
    sums: Array | None  # of each row of the Gram matrix, by coefficient, over the root of the count
    centring: Array | None = None  # one to take the mean out of everything, as an offset would

    def system_gram(self, second: Array) -> Array:
        """E[[W, S]'Λ[W, S]], given the second moment of the coefficients followed by a one.

        The diagonal is raised by its own rounding error, which keeps the matrix positive and
        a noise variance above zero.
        """
        cross = jnp.einsum("sla,ca->scl", self.cross, self.owner * second[-1, :-1])
        cross = cross.reshape(len(self.inner), -1)
        lagged = jnp.asarray(sum(rows.gram(self.owner, second[:-1, :-1]) for rows in self.rows))
        gram = jnp.block([[lagged, cross.T], [cross, second[-1, -1] * self.inner]])
        gram *= 1 + ROUNDING * jnp.finfo(gram.dtype).eps * jnp.eye(len(gram), dtype=gram.dtype)
        if self.centring is None or self.sums is None:
            return gram
        return gram - self.sums @ (self.centring * second) @ self.sums.T

    def joined(self, other: "Moments") -> "Moments":
        """With the rows of another reading, which take no part in centring."""
        cross, inner = self.cross + other.cross, self.inner + other.inner
        return self._replace(rows=self.rows + other.rows, cross=cross, inner=inner)

    def input_gram(self, system_second: Array) -> Array:
        """The matrix H for which the expected squared error is `[z, 1]' H [z, 1]`."""
        zero = jnp.zeros((self.owner.shape[1] + 1,) * 2, self.inner.dtype)
        half = jax.grad(lambda second: jnp.vdot(self.system_gram(second), system_second))(zero) / 2
        return half + half.T


def second_moment(mean: Array, factor: Array | None = None) -> Array:
    """Of the coefficients followed by a one; the last ones may have a covariance factor."""
    full = jnp.pad(mean, (0, 1), constant_values=1)
    if factor is None:
        return jnp.outer(full, full)
    return jnp.outer(full, full) + jnp.pad(factor @ factor.T, (len(mean) - len(factor), 1))


def read(
    columns: Array,
    owner: Array,
    signals: Array,
    weights: Array,
    span: tuple[Array | None, Array] | None = None,
    centred: bool = False,
) -> Moments:
    """Read a record once. `span` promises that the weights are one on it and zero elsewhere;
    a start of None, that it starts at once and that the columns' past is zero.

    Only moments read as `centred` may be given a `centring`.
    """
    lags, (_, count), others = len(columns) - len(signals), columns.shape, signals.shape[1]
    partners = [signals, jnp.ones((len(signals), int(centred)), signals.dtype)]
    weighted = weights[:, None] * jnp.hstack(partners + [columns[lags:]] * (span is not None))
    products = correlate(columns, weighted)
    inner = materialized(weighted[:, :others].T) @ signals
    rows: Lagged | Weighted = Weighted(columns, weights)
    if span is not None:
        ends = [row for row in span if row is not None]
        edges = jnp.stack([lax.dynamic_slice_in_dim(columns, row, lags)[::-1] for row in ends])
        rows = Lagged(
            materialized(products[-count:].transpose(1, 0, 2).reshape(lags + 1, -1)),
            jnp.pad(edges, [(0, 0), (1, 0), (0, 0)]),
        )
    sums = None
    if centred:
        lagged = (products[others] * owner[:, None]).reshape(-1, count)
        sums = block_diag(lagged, (weights @ signals)[:, None]) / jnp.sqrt(weights.sum())
    return Moments((rows,), owner, products[:others], inner, sums)
