"""A model and its data, laid out as the arrays that a sweep works on.

The system's coefficients are ordered: the lags of each input, the lags of each record's
transient (the response to an impulse at its start), then drift and offset.
"""

from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from uijax.algebra.convolution import convolve, delayed
from uijax.algebra.gaussian import BlockDiagonal
from uijax.algebra.moments import Moments, lagged_is_cheaper, read
from uijax.algebra.rational import all_zero, to_reflections
from uijax.inference.timeline import Timeline, fill_gaps, mean_where
from uijax.model.data import Data
from uijax.model.inputs import Filtered, Known, Stationary, Subspace
from uijax.model.kernels import TC
from uijax.model.model import Model
from uijax.model.noise import Autoregressive, Noise
from uijax.model.parameters import flatten, replace, with_dtype
from uijax.model.systems import knot_positions, lag_frame

TRANSIENT_KNOTS = 100  # for one record; several share twice as many
WIDE = 1e4  # the variance of a flat prior on parameters, over the signal's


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
    span: tuple[Array, Array] | None  # where `present` is one, if that is a single stretch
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
            return read(columns, self.owner, self.signals, *rows, self.has_ridge)
        filtered, signals = (all_zero(noise.denominator, x) for x in (columns, self.signals))
        # Outputs with too short a past to be whitened count together as one sample of the
        # stationary noise. Left out, they would let the noise pass for any transient.
        order = len(noise.denominator)
        count = min(len(signals), order + self.first_row) if self.span else len(signals)
        share = jnp.prod(1 - to_reflections(noise.denominator) ** 2) / order
        early = columns[: count + self.width - 1], self.owner, self.signals[:count]
        whitened = read(filtered, self.owner, signals, *rows, self.has_ridge)
        return whitened.joined(read(*early, share * (self.usable - self.present)[:count]))

    def with_signal(self, signal: Array) -> "Design":
        """The same design with other values for the known part of the input."""
        known, level = _place(self.model, self.data, self.timeline, signal, None)
        columns, levels = self.columns.at[:, : self.inputs], self.level.at[: self.inputs]
        return replace(self, columns=columns.set(known), level=levels.set(level))


def observed_input(data: Data) -> tuple[Array, Array]:
    """The input with a harmless value in its gaps, and where it is valid."""
    valid = data.valid(data.drive)
    gaps = data.missing_input or data.input is None
    keep = valid if gaps else (jnp.arange(len(valid)) < data.count)[:, None]
    return jnp.where(keep, data.drive, mean_where(data.drive, valid)), valid


def observed_output(data: Data) -> Array:
    if data.missing_output:
        return data.valid(data.output).all(axis=1, keepdims=True)
    return (jnp.arange(len(data.output)) < data.count)[:, None]


def build(model: Model, data: Data, linearize: bool = False) -> Design:
    """Lay out a completed model. `linearize` frees a parametric system near its estimate."""
    timeline, dtype = Timeline(data.lengths, model.system.lags), data.output.dtype
    signals, usable, present, span, output_level = _outputs(model, data, timeline)
    u = observed_input(data)[0]
    inputs, stage = model.input.channels(u), None
    parts, owners = [], []

    known, features = model.input.signal(u), model.input.features(u)
    if known is None and model.input.process is not None:
        known = jnp.zeros((len(u), inputs), dtype)
    if known is not None:
        predicted = model.input if isinstance(model.input, Known) else None
        parts.append(_place(model, data, timeline, known, predicted))
        owners += range(inputs)
    if model.initial == "estimate":
        impulses = timeline.impulses(dtype)
        parts.append((impulses, jnp.zeros_like(impulses[0])))
        owners += range(inputs, inputs + len(data.lengths))
    fixed, input_positions = len(owners), ()
    if isinstance(model.input, Filtered):
        stage = build(model.input.stage, stage_data(data))
        regressors, input_positions = _regressors(stage), stage.system_positions
        level = model.offset * mean_where(regressors, timeline.place(data.valid(data.input)[:, :1]))
        parts.append((regressors - level, level))
        owners += [0] * regressors.shape[1]
    elif features is not None:
        parts.append(_place(model, data, timeline, features, None))
        owners += np.repeat(range(inputs), features.shape[-1]).tolist()
        input_positions = inputs * tuple(
            jnp.asarray(p, dtype) for p in model.input.positions(features.shape[-1])
        )
    columns, level = (jnp.concatenate(part, axis=-1) for part in zip(*parts))
    if fixed < len(owners) and not lagged_is_cheaper(model.system.lags + 1, len(owners)):
        span = None

    shift = jnp.zeros(inputs, dtype) if stage is None else stage.output_level
    frames, positions = _frames(model, data, inputs, linearize)
    return Design(
        with_dtype(model, dtype), data, signals, usable, present, span, columns, level, output_level, shift, frames, frames.T,
        positions, input_positions, _samples(model, data, timeline, columns),
        _measurements(data, timeline, shift), stage, timeline, tuple(owners), inputs, fixed,
    )  # fmt: skip


def stage_data(data: Data) -> Data:
    """What the first stage of a cascade sees."""
    return replace(data, output=data.measured, measured=None, missing_output=True)


def _outputs(
    model: Model, data: Data, timeline: Timeline
) -> tuple[Array, Array, Array, Any, Array]:
    seen = observed_output(data)
    level = model.offset * mean_where(data.output, seen)
    outputs = timeline.place(jnp.where(seen, data.output - level, 0))[timeline.lags :]
    clock, counted = timeline.clock()[timeline.lags :], timeline.place(seen[:, 0])[timeline.lags :]
    first = timeline.lags if model.initial == "truncate" else 0
    usable = counted = counted & (clock >= first)
    if isinstance(model.noise, Autoregressive):
        order = len(model.noise.denominator)
        first += order
        counted = all_zero(jnp.ones(order), counted * 1.0) > order
    waves = jnp.arange(1, model.drift + 1, dtype=outputs.dtype)
    drift = jnp.cos(np.pi * waves * ((clock[:, None] + 0.5) / data.count).astype(outputs.dtype))
    offset = jnp.ones((len(clock), int(model.offset)), outputs.dtype)
    contiguous = len(data.lengths) == 1 and not data.missing_output
    span = (jnp.int32(first), jnp.int32(data.count)) if contiguous else None
    masks = (mask.astype(outputs.dtype) for mask in (usable, counted))
    return jnp.hstack([drift, offset, outputs]), *masks, span, level  # type: ignore[return-value]


def _place(
    model: Model, data: Data, timeline: Timeline, signal: Array, predicted: Known | None
) -> tuple[Array, Array]:
    """Columns with their past and gaps filled in, centred if an offset can take the mean."""
    valid = data.valid(data.drive)
    if isinstance(model.input, Known) or valid.shape[1] == signal.shape[1]:
        valid = valid.reshape(*valid.shape, *[1] * (signal.ndim - 2))
    else:
        valid = valid.all(axis=1).reshape(-1, *[1] * (signal.ndim - 1))
    mean = mean_where(signal, valid).ravel()
    if data.missing_input:
        signal = fill_gaps(signal, valid)
    centred = jnp.where(
        (jnp.arange(len(signal)) < data.count)[:, None], signal.reshape(len(signal), -1) - mean, 0
    )
    if model.initial == "rest":
        pasts = [jnp.tile(-mean, (timeline.lags, 1))] * len(data.lengths)
    elif predicted is not None and model.initial in ("estimate", "predicted", "joint"):
        pasts = timeline.backcasts(centred, predicted.autocovariance)
    else:
        pasts = None
    placed = timeline.place(centred, pasts)
    return (placed, mean) if model.offset else (placed + mean, jnp.zeros_like(mean))


def _samples(model: Model, data: Data, timeline: Timeline, columns: Array) -> FreeSamples | None:
    if model.input.process is None:
        return None
    valid = data.valid(data.drive)
    inside = jnp.broadcast_to((jnp.arange(len(valid)) < data.count)[:, None], valid.shape)
    free = timeline.place(inside if isinstance(model.input, Stationary) else inside & ~valid)
    if not isinstance(model.input, Known):
        return FreeSamples(free, jnp.zeros(free.shape, columns.dtype), free)
    live = timeline.place(inside)
    if model.initial in ("free", "joint"):
        past = (timeline.clock() < 0)[:, None]
        free, live = free | past, live | past
    known = columns[:, : valid.shape[1]]
    return FreeSamples(
        free, jnp.where(live, known - mean_where(known, timeline.place(valid)), 0), live
    )


def _measurements(data: Data, timeline: Timeline, shift: Array) -> Measurements | None:
    if data.measured is None:
        return None
    valid = data.valid(data.measured)
    values = timeline.place(jnp.where(valid, data.measured - shift, 0))
    return Measurements(values, timeline.place(valid).astype(values.dtype))


def _regressors(stage: Design) -> Array:
    """A first stage's output, past included, for each of its prior's coordinates."""
    basis = stage.frames @ jnp.eye(sum(b.shape[-1] for b in stage.frames.blocks), dtype=stage.dtype)
    inside = jnp.pad(stage.predict(stage.columns, basis), [(stage.width - 1, 0), (0, 0)])
    settled = stage.columns @ stage.responses(basis).sum(0) + stage.model.offset * basis[-1]
    return jnp.where((stage.timeline.clock() >= 0)[:, None], inside, settled)


def transient_positions(model: Model, records: int) -> np.ndarray:
    shared = max(12, min(TRANSIENT_KNOTS, 2 * TRANSIENT_KNOTS // records))
    return knot_positions(model.system.lags, min(shared, model.system.knots or shared))


def _frames(
    model: Model, data: Data, inputs: int, linearize: bool
) -> tuple[BlockDiagonal, tuple[Array, ...]]:
    """One block for each channel and one for the extras; and where each prior is evaluated."""
    system, dtype = model.system, data.output.dtype
    kernels: Any = system.kernel
    blocks, positions = [], []
    for channel in range(inputs):
        pieces = []
        if kernels:
            positions.append(knot_positions(system.lags, system.knots))
            pieces.append(delayed(lag_frame(kernels[channel], positions[-1], dtype), system.delay))
        if system.is_parametric:
            pieces.append(_sensitivity(system.mean[channel], model, linearize))
            positions.append(np.arange(float(pieces[-1].shape[1])))
        blocks.append(jnp.hstack(pieces))
    if model.initial == "estimate":
        positions.append(transient_positions(model, len(data.lengths)))
        blocks += [lag_frame(TC(), positions[-1], dtype)] * len(data.lengths)
    sizes = [size for size in (model.drift, int(model.offset)) if size]
    positions += [np.arange(float(size)) for size in sizes]
    blocks += [jnp.ones(size, dtype) for size in sizes]
    as_arrays = tuple(jnp.asarray(p, dtype) for p in positions)
    return BlockDiagonal(tuple(blocks)), as_arrays * data.output.shape[1]


def _sensitivity(mean: Any, model: Model, linearize: bool) -> Array:
    """How a parametric response moves with each parameter; zero while they are being fitted."""
    flat, rebuild = flatten(mean)
    if not linearize:
        return jnp.zeros((model.system.lags + 1, len(flat)), flat.dtype)

    def response(flat: Array) -> Array:
        return rebuild(flat)(model.system.lags, model.system.delay)

    jacobian = jax.jacfwd(response)(flat)
    norms = jnp.linalg.norm(jacobian, axis=0)
    return jacobian * jnp.linalg.norm(response(flat)) * WIDE**0.5 / jnp.where(norms > 0, norms, 1)
