"""Convolutions and lagged products, in memory that does not grow with the lag count.

A signal *with its past* has `lags` earlier samples in front, so row `t` of a regression sees
`signal[t : t + lags + 1]`.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from scipy.fft import next_fast_len

CHUNK_ELEMENTS = 2**20  # the size of a temporary: it should stay near the processor's cache


def windows(signal: Array, width: int, stride: int = 1) -> Array:
    """Every run of `width` consecutive samples, stacked along a new first axis."""
    starts = jnp.arange(0, len(signal) - width + 1, stride)
    return jax.vmap(lambda start: lax.dynamic_slice_in_dim(signal, start, width))(starts)


def delayed(signal: Array, delay: Array | int) -> Array:
    """The signal shifted later by `delay` samples, with zeros in front."""
    source = jnp.arange(len(signal)) - delay
    return jnp.take(signal, source, axis=0, mode="clip") * (source >= 0).reshape(
        -1, *[1] * (signal.ndim - 1)
    )


def convolve(signals: Array, responses: Array) -> Array:
    """Sum over channels of `signals` (time with past, channels) filtered by `responses`.

    `responses` is (lags + 1, channels, ...), and the result is (time, ...).
    """
    size = next_fast_len(len(signals), real=True)
    spectrum = jnp.fft.rfft(signals.T, size)
    transfer = jnp.fft.rfft(responses.T, size)
    filtered = jnp.fft.irfft((transfer * spectrum).sum(-2), size)
    return filtered[..., len(responses) - 1 : len(signals)].T


def over_rows(
    function: Callable[[Array, Array], Array],
    signals: Array,
    rows: Array,
    chunk: int | None = None,
    *,
    total: bool,
) -> Array:
    """Apply `function(signals with their past, rows)` to chunks of a record.

    The results are summed if `total`, and joined along time otherwise. The last chunk is
    padded with zeros.
    """
    size, lags = len(rows), len(signals) - len(rows)
    chunk = chunk or max(64, CHUNK_ELEMENTS // ((lags + 1) * signals[0].size))
    if size <= chunk:
        return function(signals, rows)
    count = -(-size // chunk)
    chunk = -(-size // count)
    signals, rows = (pad_end(array, count * chunk - size) for array in (signals, rows))

    @jax.checkpoint
    def piece(start: Array) -> Any:
        window = lax.dynamic_slice_in_dim(signals, start, chunk + lags)
        return function(window, lax.dynamic_slice_in_dim(rows, start, chunk))

    starts = chunk * jnp.arange(count)
    if not total:
        pieces = lax.map(piece, starts)
        return pieces.reshape(-1, *pieces.shape[2:])[:size]
    zero = jnp.zeros_like(jax.eval_shape(piece, starts[0]))
    return lax.scan(lambda running, start: (running + piece(start), None), zero, starts)[0]


def pad_end(array: Array, count: int) -> Array:
    """Append `count` zeros along the first axis."""
    return jnp.pad(array, [(0, count)] + [(0, 0)] * (array.ndim - 1))


def correlate(signals: Array, rows: Array) -> Array:
    """`result[r, lag, c]` is the sum over t of `rows[t, r] * signals[t - lag, c]`."""
    width, partners = len(signals) - len(rows) + 1, rows.shape[1]
    # Rows go in groups that share a window: less is copied, and the product is better shaped.
    group = max(1, min(8, 96 // partners, width // 8))

    def products(signals: Array, rows: Array) -> Array:
        signals, rows = (pad_end(array, -len(rows) % group) for array in (signals, rows))
        lagged = windows(signals, width + group - 1, group)
        grouped = materialized(rows.reshape(len(lagged), -1).T) @ lagged.reshape(len(lagged), -1)
        grouped = grouped.reshape(group, partners, -1, signals.shape[1])
        return jnp.asarray(sum(grouped[p, :, p : p + width] for p in range(group)))

    chunk = max(64, group * CHUNK_ELEMENTS // (width * signals.shape[1]))
    return over_rows(products, signals, rows, chunk, total=True)[:, ::-1]


def materialized(matrix: Array) -> Array:
    """Keep XLA from folding a transpose into a product, which halves its speed on a CPU."""
    return lax.optimization_barrier(matrix)
