"""Records laid along one axis, each with room for its past in front."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from uijax.algebra.gaussian import split
from uijax.algebra.rational import autocovariance, backcast, from_reflections, yule_walker

BACKCAST_ORDER = 16


class Timeline(NamedTuple):
    lengths: tuple[int, ...]
    lags: int

    def place(self, signal: Array, pasts: list[Array] | None = None) -> Array:
        """Joined records, spread out; their pasts are zero unless given."""
        records = split(signal, list(self.lengths))
        pasts = pasts or [jnp.zeros((self.lags, *signal.shape[1:]), signal.dtype)] * len(records)
        return jnp.concatenate([part for pair in zip(pasts, records) for part in pair])

    def take(self, signal: Array) -> Array:
        """Undo `place`."""
        records = split(signal, [self.lags + length for length in self.lengths])
        return jnp.concatenate([record[self.lags :] for record in records])

    def take_rows(self, rows: Array) -> Array:
        """Undo `place` for a signal that starts with the first record, not with its past."""
        return self.take(jnp.pad(rows, [(self.lags, 0)] + [(0, 0)] * (rows.ndim - 1)))

    def clock(self) -> Array:
        """The time since each record's start."""
        return jnp.concatenate([jnp.arange(-self.lags, length) for length in self.lengths])

    def impulses(self, dtype: np.dtype) -> Array:
        """One column for each record, with a one at its start."""
        sizes = np.array(self.lengths) + self.lags
        starts = np.cumsum(sizes) - self.lengths
        return (jnp.arange(sizes.sum())[:, None] == starts).astype(dtype)

    def backcasts(self, centred: Array, known_autocovariance: Array | None) -> list[Array]:
        """Each record's past, predicted by an autoregression for each channel."""

        def of_channel(signal: Array) -> list[Array]:
            if known_autocovariance is None:
                placed = self._replace(lags=BACKCAST_ORDER).place(signal)
                covariances = autocovariance(placed, BACKCAST_ORDER)
            else:
                covariances = known_autocovariance[: self.lags + 1]
            denominator = from_reflections(yule_walker(covariances)[0])
            return [backcast(denominator, r, self.lags) for r in split(signal, list(self.lengths))]

        return jax.vmap(of_channel, 1, 1)(centred)


def mean_where(signal: Array, valid: Array) -> Array:
    """The mean along time of the valid samples; zero if there are none."""
    return jnp.where(valid, signal, 0).sum(0) / jnp.maximum(valid.sum(0), 1).astype(signal.dtype)


def variance_where(signal: Array, valid: Array) -> Array:
    return mean_where((signal - mean_where(signal, valid)) ** 2, valid)


def fill_gaps(signal: Array, valid: Array) -> Array:
    """Each gap's conditional mean, if every column were a first-order autoregression."""
    valid = jnp.broadcast_to(valid, signal.shape)
    mean = mean_where(signal, valid)
    centred = jnp.where(valid, signal - mean, 0)
    power = mean_where(centred**2, valid)
    product = mean_where(centred[1:] * centred[:-1], valid[1:] & valid[:-1])
    decay = jnp.clip(product / jnp.where(power > 0, power, 1), 1e-3, 1 - 1e-4)
    time = lax.broadcasted_iota(np.int32, signal.shape, 0)
    before = lax.cummax(jnp.where(valid, time, -1))
    after = lax.cummin(jnp.where(valid, time, len(signal)), reverse=True)
    a = jnp.where((before >= 0) & ~valid, decay ** (time - before), 0)
    b = jnp.where((after < len(signal)) & ~valid, decay ** (after - time), 0)
    left, right = (jnp.take_along_axis(centred, i, 0, mode="clip") for i in (before, after))
    between = (a * (1 - b**2) * left + b * (1 - a**2) * right) / (1 - (a * b) ** 2)
    return jnp.where(valid, signal, mean + between)
