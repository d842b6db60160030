"""Building a `Design`: pasts and gaps filled in, signals centred, priors placed on the lags."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from uijax.algebra.convolution import delayed
from uijax.algebra.gaussian import BlockDiagonal
from uijax.algebra.moments import lagged_is_cheaper
from uijax.algebra.rational import all_zero
from uijax.inference.design import Design, FreeSamples, Measurements
from uijax.inference.timeline import Timeline, fill_gaps, mean_where
from uijax.model.data import Data
from uijax.model.inputs import Filtered, Known, Stationary
from uijax.model.kernels import TC
from uijax.model.model import Model
from uijax.model.noise import Autoregressive
from uijax.model.parameters import flatten, replace, with_dtype
from uijax.model.parametric import Parametric
from uijax.model.systems import knot_positions, lag_frame

TRANSIENT_KNOTS = 301  # shared among the records
WIDE = 1e4  # the variance of a flat prior on parameters, over the signal's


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
    parts: list[tuple[Array, Array]] = []
    owners: list[int] = []
    input_positions: tuple[Array, ...] = ()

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
    fixed = len(owners)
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
    read_once = not _is_read_in_each_sweep(model)
    if fixed < len(owners) and not (
        read_once and lagged_is_cheaper(timeline.lags + 1, len(owners))
    ):
        span = None

    shift = jnp.zeros(inputs, dtype) if stage is None else stage.output_level
    frames, positions = _frames(model, data, inputs, linearize)
    design = Design(
        model=with_dtype(model, dtype),
        data=data,
        signals=signals,
        usable=usable,
        present=present,
        span=span,
        columns=columns,
        level=level,
        output_level=output_level,
        input_shift=shift,
        frames=frames,
        frames_transposed=frames.T,
        system_positions=positions,
        input_positions=input_positions,
        samples=_samples(model, data, timeline, columns + level),
        measurements=_measurements(data, timeline, shift),
        stage=stage,
        moments=None,
        timeline=timeline,
        owners=tuple(owners),
        inputs=inputs,
        fixed=fixed,
    )
    return with_moments(design)


def with_moments(design: Design) -> Design:
    if _is_read_in_each_sweep(design.model):
        return design
    return replace(design, moments=design.read(design.columns, design.model.noise))


def _is_read_in_each_sweep(model: Model) -> bool:
    reweighted = model.noise.heavy_tailed or isinstance(model.noise, Autoregressive)
    return reweighted or model.input.process is not None or isinstance(model.input, Parametric)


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
    drift = _drift_terms(model.drift, data, timeline, outputs.dtype)
    offset = jnp.ones((len(clock), int(model.offset)), outputs.dtype)
    contiguous = len(data.lengths) == 1 and not data.missing_output
    silent_past = model.initial == "rest" and not (model.offset or first)
    span = (
        (None if silent_past else jnp.int32(first), jnp.int32(data.count)) if contiguous else None
    )
    usable, counted = usable.astype(outputs.dtype), counted.astype(outputs.dtype)
    return jnp.hstack([drift, offset, outputs]), usable, counted, span, level


def _drift_terms(count: int, data: Data, timeline: Timeline, dtype: Any) -> Array:
    """Slow functions of time or, with several records, a level for each."""
    if count and len(data.lengths) > 1:
        record = jnp.cumsum(timeline.clock() == 0)[timeline.lags :] - 1
        return jax.nn.one_hot(record, count, dtype=dtype)
    clock = timeline.clock()[timeline.lags :, None]
    phase = (clock.astype(dtype) + 0.5) / jnp.asarray(data.count, dtype)
    waves = jnp.cos(np.pi * phase * jnp.arange(1, max(count, 2) - 1, dtype=dtype))
    # Cosines are level at both ends, so a line and a parabola go first.
    return jnp.hstack([2 * phase - 1, 6 * phase * (phase - 1) + 1, waves])[:, :count]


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
    known, mean = columns[:, : valid.shape[1]], model.input.mean
    centre = mean_where(known, timeline.place(valid)) if mean is None else mean
    return FreeSamples(free, jnp.where(live, known - centre, 0), live)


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
    shared = max(12, TRANSIENT_KNOTS // records)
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


def with_signal(design: Design, signal: Array) -> Design:
    """The same design with other values for the known part of the input."""
    known, level = _place(design.model, design.data, design.timeline, signal, None)
    columns, levels = design.columns.at[:, : design.inputs], design.level.at[: design.inputs]
    return replace(design, columns=columns.set(known), level=levels.set(level))
