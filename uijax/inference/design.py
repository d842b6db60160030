"""A model and its data, laid out as the arrays that a sweep works on.

The system's coefficients are ordered: the lags of each input, the lags of each record's
transient (the response to an impulse at its start), then drift and offset.
"""

from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from uijax.algebra.convolution import convolve
from uijax.algebra.gaussian import BlockDiagonal
from uijax.algebra.moments import Leading, Moments, Weighted, read
from uijax.algebra.rational import all_zero
from uijax.inference.timeline import Timeline
from uijax.model.data import Data
from uijax.model.inputs import Subspace
from uijax.model.model import Model
from uijax.model.noise import Autoregressive, Noise


class FreeSamples(NamedTuple):
    """Samples of the input that the record does not give."""

    free: Array  # (time, inputs)
    anchor: Array  # (time, inputs): the process is this plus the deviation
    live: Array  # (time, inputs): where the process has an innovation


class Measurements(NamedTuple):
    """Noisy measurements of the input, less `Design.input_shift`."""

    values: Array  # (time, inputs)
    present: Array


class Design(eqx.Module):
    """Signals "with time" include each record's past; "rows" start with the first record."""

    model: Model
    data: Data
    signals: Array  # (rows, extras + outputs): drift, offset, then the centred outputs
    usable: Array  # (rows,): one where the output is measured and not truncated
    present: Array  # and where, besides, coloured noise can be whitened
    span: tuple[Array | None, Array] | None  # where `present` is one, if that is a single stretch
    columns: Array  # (time, columns): known inputs, impulses, then features; less `level`
    level: Array  # (columns,)
    output_level: Array
    input_shift: Array  # (inputs,): added to the columns' combination to give the input
    frames: BlockDiagonal  # from the priors' coordinates to coefficients, for one output
    frames_transposed: BlockDiagonal
    system_positions: tuple[Array, ...]
    input_positions: tuple[Array, ...]
    samples: FreeSamples | None
    measurements: Measurements | None
    stage: Any  # the first stage's design, in a cascade
    moments: Moments | None  # the record, read, if no sweep changes what there is to read
    timeline: Timeline = eqx.field(static=True)
    owners: tuple[int, ...] = eqx.field(static=True)  # the channel of each column
    inputs: int = eqx.field(static=True)
    fixed: int = eqx.field(static=True)  # the number of columns whose coefficient is one

    @property
    def dtype(self) -> np.dtype:
        return self.signals.dtype

    @property
    def width(self) -> int:
        return self.timeline.lags + 1

    @property
    def first_row(self) -> int:
        return self.timeline.lags * (self.model.initial == "truncate")

    @property
    def channels(self) -> int:
        return max(self.owners) + 1

    @property
    def outputs(self) -> int:
        return self.data.output.shape[1]

    @property
    def size(self) -> int:
        """The number of the system's coefficients, for one output."""
        return self.channels * self.width + self.signals.shape[1] - self.outputs

    @property
    def owner(self) -> Array:
        return jnp.asarray(np.eye(self.channels)[:, list(self.owners)], self.dtype)

    @property
    def has_features(self) -> bool:
        return self.fixed < len(self.owners)

    @property
    def has_ridge(self) -> bool:
        """Whether the output's mean ties the input's mean to the static gain, which stalls a
        search that moves one at a time. It then begins with the mean taken out."""
        free_mean = self.has_features and self.measurements is None
        return free_mean and not (self.model.offset or isinstance(self.model.input, Subspace))

    def combine(self, columns: Array, coefficients: Array) -> Array:
        """The signal in each channel, (time, channels, ...)."""
        return jnp.einsum("ta,ca,a...->tc...", columns, self.owner, coefficients)

    def responses(self, coefficients: Array) -> Array:
        """(lags + 1, channels, ...), from the system's coefficients (size, ...)."""
        lagged = coefficients[: self.channels * self.width]
        return lagged.reshape(self.channels, self.width, *lagged.shape[1:]).swapaxes(0, 1)

    def predict(self, channels: Array, coefficients: Array) -> Array:
        """The centred output, (rows, ...), for these signals and coefficients."""
        extras = coefficients[self.channels * self.width :]
        regressed = jnp.tensordot(self.signals[:, : len(extras)], extras, 1)
        return convolve(channels, self.responses(coefficients)) + regressed

    def read(self, columns: Array, noise: Noise, weights: Array | None = None) -> Moments:
        """The moments of these columns, with the noise whitened and the rows weighted."""
        rows = (self.present, self.span) if weights is None else (weights, None)
        if not isinstance(noise, Autoregressive):
            return self._thinned(read(columns, self.owner, self.signals, *rows, self.has_ridge), 0)
        filtered, signals = (all_zero(noise.denominator, x) for x in (columns, self.signals))
        order = len(noise.denominator)
        one_start = len(self.data.lengths) == 1 and not self.data.missing_output
        count = min(len(signals), order + self.first_row) if one_start else len(signals)
        early = columns[: count + self.width - 1], self.owner, self.signals[:count]
        whitened = self._thinned(read(filtered, self.owner, signals, *rows, self.has_ridge), order)
        early_weights = noise.early_weight * (self.usable - self.present)[:count]
        return whitened.joined(read(*early, early_weights))

    def _thinned(self, moments: Moments, smear: int) -> Moments:
        """On long records, the transients' channels only in the rows that they reach."""
        (rows,), lags, reach = moments.rows, self.timeline.lags, self.width + smear
        lengths = np.array(self.timeline.lengths)
        long = lengths.sum() > 8 * len(lengths) * (lags + reach)
        if not (isinstance(rows, Weighted) and self.channels > self.inputs and long):
            return moments
        starts = np.cumsum(lengths + lags) - lengths - lags
        stretches = [slice(t, t + lags + min(reach, n)) for t, n in zip(starts, lengths)]
        early = (self.timeline.clock() < reach)[lags:]
        weights = jnp.pad(rows.weights * early, (lags, 0))
        first = Weighted(
            jnp.concatenate([rows.columns[stretch] for stretch in stretches]),
            jnp.concatenate([weights[stretch] for stretch in stretches])[lags:],
        )
        used = slice(None if self.has_features else self.inputs)
        rest = Weighted(rows.columns[:, used], rows.weights * ~early)
        return moments._replace(rows=(first, Leading(rest, self.owner[: self.inputs, used])))
