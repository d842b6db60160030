"""The output for a new input, and the nonlinearity at new points."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from uijax.inference.calling import call
from uijax.model.parameters import with_dtype
from uijax.model.signals import as_records, check_lengths, is_several, is_traced
from uijax.results.chain import Chain, Drive, chain_of, respond, root, variance
from uijax.results.channels import by_channel, namespace, parts, stages
from uijax.results.curve import Curve
from uijax.results.disturbance import Disturbance, disturbance_of, forecast
from uijax.results.normalization import squeezed
from uijax.results.outline import outline

if TYPE_CHECKING:
    from uijax.results.fit import Fit

POINTS_AT_ONCE = 4096


def simulate(fit: Fit, u: Any, past: Any) -> Any:
    return _run(fit, u, None, past, lambda part, drive, _: call(_simulate, chain_of(part), drive))


def simulate_std(fit: Fit, u: Any, past: Any, noise: bool) -> Any:
    def of_part(part: Fit, drive: Drive, _: None) -> Any:
        extra = disturbance_of(part).total_variance if noise else 0.0
        return call(_simulate_std, chain_of(part), drive, extra)

    return _run(fit, u, None, past, of_part)


def predict(fit: Fit, u: Any, y: Any, steps: int, past: Any, std: bool) -> Any:
    def of_part(part: Fit, drive: Drive, y: Any) -> Any:
        return call(_predict, chain_of(part), drive, disturbance_of(part), y, steps, std)

    if y is None:
        raise ValueError("y must be an array of real numbers, not None")
    return _run(fit, u, y, past, of_part)


def nonlinearity(fit: Fit, x: Any, std: bool) -> Any:
    parts(fit)
    if fit.curve is None:
        raise ValueError("this fit has no nonlinearity; uijax.hammerstein fits one")
    inputs = len(fit.curve.gain)
    if not is_traced(x):
        x = np.asarray(x)
        if x.size:
            x = as_records("x", x.ravel())[0].reshape(x.shape)
    if inputs > 1 and x.shape[-1:] != (inputs,):
        raise ValueError(f"x must have one entry for each of {inputs} inputs on its last axis")
    return call(_nonlinearity, fit.curve, x, std) if x.size else np.zeros(x.shape)


def checked_signals(fit: Fit, u: Any, y: Any) -> tuple[list[Any], list[Any]]:
    """The records of an input and of its output, which may be None, as (time, channels)."""
    parts(fit)
    signals = {"u": _checked("u", u, _input_count(fit), "input")}
    if y is None:
        return signals["u"], [None] * len(signals["u"])
    signals["y"] = _checked("y", y, fit.data.output.shape[1], "output")
    check_lengths(signals)
    return signals["u"], signals["y"]


def _input_count(fit: Fit) -> int:
    first = stages(fit)[0]
    return by_channel(first, first.impulse_response).shape[2]


def _is_rows(signal: Any, channels: int) -> bool:
    """Whether this is a list of rows, which could pass for records when there are few."""
    return (
        channels > 1
        and isinstance(signal, list)
        and all(isinstance(row, list | tuple) and np.shape(row) == (channels,) for row in signal)
    )


def _checked(name: str, signal: Any, channels: int, kind: str) -> list[Any]:
    if signal is None:
        raise ValueError(f"{name} must be an array of real numbers, not None")
    found = as_records(name, np.array(signal) if _is_rows(signal, channels) else signal)
    if found[0].shape[1] != channels:
        raise ValueError(
            f"{name} must have time along the first axis and one column for each of the model's "
            f"{channels} {kind}(s), but has shape {found[0].shape}"
        )
    if not is_traced(found) and any(np.isnan(record).all(axis=0).any() for record in found):
        raise ValueError(f"{name} has a column in which every sample is missing")
    return found


def _run(fit: Fit, u: Any, y: Any, past: Any, of_part: Callable[[Fit, Drive, Any], Any]) -> Any:
    """Apply a function to each record and each output's model, and shape the results as `u`."""
    inputs, outputs = checked_signals(fit, u, y)
    results = []
    for record, measured, before in zip(inputs, outputs, _pasts(fit, past, len(inputs))):
        xp, columns, each = namespace(record, before), [], parts(fit)
        start, samples = before, record
        if before is not None and not isinstance(before, str):
            start, samples = "steady", xp.concatenate([before, record])
        has_gaps = is_traced(samples) or bool(np.isnan(samples).any())
        for index, part in enumerate(each):
            own = start or ("assumed" if outline(part).initial == "rest" else "unknown")
            own_output = measured if measured is None or len(each) == 1 else measured[:, [index]]
            columns.append(of_part(part, Drive(samples, own, has_gaps), own_output)[-len(record) :])
        results.append(squeezed(namespace(columns).hstack(columns), 1))
    return results if is_several(u) and not _is_rows(u, _input_count(fit)) else results[0]


def _pasts(fit: Fit, past: Any, count: int) -> list[Any]:
    """For each record: None, a word, or the samples before it."""
    if past is None or isinstance(past, str):
        if past not in (None, "rest", "steady"):
            raise ValueError(f'past must be "rest", "steady" or the earlier inputs, not {past!r}')
        return [past] * count
    inputs, xp = _input_count(fit), namespace(past)
    if not is_several(past) and np.shape(past) in ((), (inputs,)):
        past = xp.broadcast_to(xp.asarray(past), (1, inputs))
    found = _checked("past", past, inputs, "input")
    if len(found) not in (1, count):
        raise ValueError(f"past has {len(found)} records, but u has {count}")
    return found * (count // len(found))


def _in_precision_of(signal: Array, *others: Any) -> Any:
    floating = jnp.issubdtype(signal.dtype, jnp.floating)
    dtype = jnp.promote_types(signal.dtype, jnp.float32) if floating else jnp.result_type(float)
    return signal.astype(dtype), *with_dtype(others, dtype)


def _simulate(chain: Chain, drive: Drive) -> Array:
    samples, chain = _in_precision_of(drive.samples, chain)
    return respond(chain, drive._replace(samples=samples))


def _simulate_std(chain: Chain, drive: Drive, extra: Array) -> Array:
    samples, chain, extra = _in_precision_of(drive.samples, chain, extra)
    return root(variance(chain, drive._replace(samples=samples)) + extra)


def _predict(
    chain: Chain, drive: Drive, noise: Disturbance, y: Array, steps: int, std: bool
) -> Array:
    samples, chain, noise = _in_precision_of(drive.samples, chain, noise)
    drive, y = drive._replace(samples=samples), y.astype(samples.dtype)
    seen = ~jnp.isnan(y)

    def predicted(simulated: Array) -> Array:
        simulated = simulated[-len(y) :]
        return simulated + forecast(noise, jnp.where(seen, y, 0) - simulated, seen, steps)[0]

    if not std:
        return predicted(respond(chain, drive))
    return root(
        variance(chain, drive, predicted) + forecast(noise, jnp.zeros_like(y), seen, steps)[1]
    )


def _nonlinearity(curve: Curve, x: Array, std: bool) -> Array:
    x, curve = _in_precision_of(x, curve)
    points = x.reshape(-1, len(curve.gain))
    if not std:
        return curve.values(points).reshape(x.shape)

    def variance_at(point: Array) -> Array:
        return jnp.sum(curve(point[None])[1][0] ** 2, axis=-1)

    batch = min(len(points), POINTS_AT_ONCE)
    return root(lax.map(variance_at, points, batch_size=batch)).reshape(x.shape)
