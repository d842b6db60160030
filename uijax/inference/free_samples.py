"""The input's free samples, given the system: a Gaussian with a banded precision."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from uijax.algebra.banded import BandedFactor, factorize
from uijax.algebra.convolution import pad_end, windows
from uijax.algebra.moments import Weighted, band_gram, band_precision, error_slope
from uijax.algebra.rational import solve_normal
from uijax.inference.beliefs import Randomness
from uijax.inference.design import Design
from uijax.inference.input_half import input_signal, with_deviation
from uijax.model.inputs import Process
from uijax.model.noise import LOG_TWO_PI
from uijax.model.parameters import replace


class Samples(NamedTuple):
    deviation: Array  # (time, inputs)
    bands: Array | None  # (inputs, time from the start of `free_span`, lags + 1), of the covariance
    factors: tuple[BandedFactor, ...]
    divergence: Array  # from the prior; for a point or a draw, minus its log density
    process_grams: Array  # (inputs, order + 1, order + 1)

    @property
    def variance(self) -> Array:
        """(time, inputs)."""
        if self.bands is None:
            return jnp.zeros_like(self.deviation)
        return jnp.pad(
            self.bands[:, :, 0].T, [(len(self.deviation) - self.bands.shape[1], 0), (0, 0)]
        )


def free_span(design: Design) -> slice:
    """Samples outside this stretch are never free, and need no place in the factorization."""
    model, data, lags = design.model, design.data, design.timeline.lags
    if model.initial not in ("free", "joint"):
        return slice(lags, len(design.columns))
    past_alone = len(data.lengths) == 1 and data.input is not None and not data.missing_input
    return slice(0, lags if past_alone else len(design.columns))


def update(
    design: Design,
    process: Process,
    second: Array,
    weights: Array,
    measurement_precision: Array | None,
    coefficients: Array,
    deviation: Array,
    point: bool,
    randomness: Randomness | None,
) -> Samples:
    """Channel after channel. `second` is divided by the noise variance."""
    assert design.samples is not None
    free, anchor, live = design.samples
    live, width, span = live.astype(design.dtype), design.width, free_span(design)
    order = process.denominator.shape[1]
    filters = jnp.pad(process.denominator[:, ::-1], [(0, 0), (0, 1)], constant_values=1)
    priors = jnp.einsum("ci,cj,c->cij", filters, filters, jnp.exp(-process.log_variance))
    one = jnp.ones((1, 1), design.dtype)

    def process_gram(deviation: Array, channel: int) -> Array:
        signal = pad_end((anchor + deviation)[:, channel, None], order)
        return Weighted(signal, live[:, channel]).gram(one, one)

    def slope_at(deviation: Array, channel: int) -> Array:
        """Of half the expected cost, in one channel's samples."""
        columns = with_deviation(design, deviation)
        own = second[channel * width : (channel + 1) * width]
        slope = error_slope(design.combine(columns, coefficients), design.signals, weights, own)
        signal = pad_end((anchor + deviation)[:, channel, None], order)
        slope += error_slope(signal, anchor[:, :0], live[:, channel], priors[channel])[: len(slope)]
        if design.measurements is not None and measurement_precision is not None:
            error = design.measurements.values - input_signal(design, columns, coefficients)
            slope -= (measurement_precision * error)[:, channel]
        return slope

    bands, factors, grams, divergence = [], [], [], jnp.zeros((), design.dtype)
    for channel in range(design.inputs):
        own, is_free = slice(channel * width, (channel + 1) * width), free[span, channel]
        band = band_precision(second[own, own], weights[: span.stop], span.start)[: len(is_free)]
        prior = band_precision(priors[channel], live[: span.stop, channel], span.start)[: len(band)]
        band += jnp.pad(prior, [(0, 0), (0, width - order - 1)])
        if measurement_precision is not None:
            band = band.at[:, 0].add(measurement_precision[span, channel])
        both = is_free[:, None] & windows(pad_end(is_free, width - 1), width)
        factor = factorize(jnp.where(both, band, jnp.arange(width) == 0))
        slope = slope_at(deviation, channel)[span]
        if randomness is None:
            change = factor.solve(-slope * is_free)
        else:
            pull, normal = (1 - randomness.relaxation), randomness.folded(channel).normal(slope)
            change = factor.solve(-pull * slope * is_free, normal * is_free)
        deviation = deviation.at[span, channel].add(change)
        gram = process_gram(deviation, channel)
        if not point and randomness is None:
            covariance = jnp.where(both, factor.covariance_band(len(both), width), 0)
            bands.append(pad_end(covariance, len(free) - span.stop))
            near = pad_end(bands[-1][:, : order + 1], order)
            gram += band_gram(near[None, None], live[:, channel])
            divergence += (
                factor.log_determinant - is_free.sum(dtype=design.dtype) * (1 + LOG_TWO_PI)
            ) / 2
        normalizer = live[:, channel].sum() * (LOG_TWO_PI + process.log_variance[channel])
        divergence += (jnp.vdot(gram, priors[channel]) + normalizer) / 2
        factors.append(factor)
        grams.append(gram)
    stacked = jnp.stack(bands) if bands else None
    return Samples(deviation, stacked, tuple(factors), divergence, jnp.stack(grams))


def best_process(design: Design, process: Process, samples: Samples) -> Process:
    """The closed-form M-step."""
    assert design.samples is not None
    if not process.learned:
        return process

    def of_channel(gram: Array, active: Array, count: Array, old: Array) -> tuple[Array, Array]:
        gram = gram[::-1, ::-1]
        denominator = jnp.zeros(len(active), gram.dtype)
        if len(active):
            denominator = -solve_normal(
                gram[1:, 1:] * active * active[:, None], gram[1:, 0] * active
            )
        full = jnp.pad(denominator, (1, 0), constant_values=1)
        # The floor keeps the precision factorizable when the input is exactly predictable.
        squares = full @ gram @ full + float(jnp.finfo(gram.dtype).eps) ** 0.5 * gram[0, 0]
        some = squares > 0
        return denominator, jnp.where(some, jnp.log(jnp.where(some, squares / count, 1)), old)

    counts = jnp.maximum(design.samples.live.sum(0), 1).astype(design.dtype)
    arguments = samples.process_grams, process.active, counts, process.log_variance
    denominator, log_variance = jax.vmap(of_channel)(*arguments)
    return replace(process, denominator=denominator, log_variance=log_variance)
