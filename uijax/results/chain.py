"""The path from input to output, and how uncertain it is."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from uijax.algebra.convolution import convolve
from uijax.inference.timeline import fill_gaps, mean_where
from uijax.model.parameters import replace
from uijax.results.channels import by_channel, namespace, stages
from uijax.results.curve import Curve
from uijax.results.outline import outline

if TYPE_CHECKING:
    from uijax.results.fit import Fit

STAND_INS = 24  # shifted copies of the input, to see what its unknown samples could do


class Stage(NamedTuple):
    """A linear system. As a covariance factor, each field has one more axis at the end."""

    responses: Any  # (lags + 1, outputs, inputs)
    offset: Any  # (outputs,)
    past: Any  # (inputs,)


class Chain(NamedTuple):
    """All that simulation needs. Unlike a `Fit`, its shapes do not depend on the record."""

    curve: Curve | None
    stages: list[Stage]
    factors: list[Stage]


class Drive(NamedTuple):
    """An input, and what came before it."""

    samples: Any  # (time, inputs)
    start: str  # "rest", "steady", or the fit's own past input: "assumed" or "unknown"
    has_gaps: bool


def chain_of(fit: Fit) -> Chain:
    xp, fits = namespace(fit), stages(fit)
    means = [
        Stage(by_channel(f, f.impulse_response), xp.ravel(f.offset), f.past_input) for f in fits
    ]
    factors = [Stage(f.response_factor, f.offset_factor, f.past_factor) for f in fits]
    if len(fits) > 1 and outline(fit).problem != "cascade":
        # Stages that were fitted one after the other vary independently.
        first, second = (factor.past.shape[-1] for factor in factors)
        factors = [
            jax.tree.map(lambda x, w=widths: xp.pad(x, [(0, 0)] * (x.ndim - 1) + [w]), factor)
            for factor, widths in zip(factors, [(0, second), (first, 0)])
        ]
    return Chain(fit.curve, means, factors)


def respond(chain: Chain, drive: Drive, unknown: Array | float = 0.0) -> Array:
    """(time, outputs). `unknown` is added to the signal that enters, its past included."""
    signal, first = _entering(chain, drive), chain.stages[0]
    past = {"rest": 0 * first.past, "steady": signal[0]}.get(drive.start, first.past)
    signal = jnp.vstack([jnp.tile(past, (_memory(chain), 1)), signal]) + unknown
    for stage, following in zip(chain.stages, [*chain.stages[1:], None]):
        signal = convolve(signal, stage.responses.swapaxes(1, 2)) + stage.offset
        if following is not None and drive.start in ("assumed", "unknown"):
            settled = stage.responses.sum(0) @ stage.past + stage.offset
            signal = signal.at[: len(following.responses) - 1].add(following.past - settled)
    return signal


def variance(chain: Chain, drive: Drive, then: Callable[[Array], Array] = lambda x: x) -> Array:
    """Of `then(respond(...))`, to first order: from the model, the gaps and an unknown start."""
    curve, signal = chain.curve, _entering(chain, drive)

    def output(stages: list[Stage], shape: Any, unknown: Array) -> Array:
        moved = curve and replace(curve, coefficients=shape[0], gain=shape[1])
        return then(respond(Chain(moved, stages, []), drive, unknown))

    nothing = jnp.zeros((_memory(chain) + len(signal), signal.shape[1]), signal.dtype)
    at = chain.stages, curve and (curve.coefficients, curve.gain), nothing
    mean, push = jax.linearize(output, *at)

    def summed_squares(change: Callable[[Any], Array], directions: Any) -> Array:
        return lax.scan(lambda total, d: (total + change(d) ** 2, None), 0 * mean, directions)[0]

    factors = chain.factors, curve and (curve.factor, curve.gain_factor)
    total = summed_squares(
        lambda d: push(*d, nothing), jax.tree.map(lambda x: jnp.moveaxis(x, -1, 0), factors)
    )
    if not drive.has_gaps and drive.start != "unknown":
        return total

    def missed(shift: Array) -> Array:
        """The error that the same guesses would make on another stretch of this signal."""
        other = signal[(shift + jnp.arange(len(nothing))) % len(signal)]
        before, during = jnp.split(other, [_memory(chain)])
        before = (before - chain.stages[0].past) * (drive.start == "unknown")
        guessed = fill_gaps(during, ~jnp.isnan(drive.samples)) if drive.has_gaps else during
        unmoved = jax.tree.map(jnp.zeros_like, at[:2])
        return push(*unmoved, jnp.vstack([before, during - guessed]))

    shifts = jnp.arange(STAND_INS) * (len(signal) // STAND_INS + 1)
    return total + summed_squares(missed, shifts) / STAND_INS


def root(variance: Array) -> Array:
    """A square root whose slope at zero is zero."""
    positive = variance > 0
    return jnp.where(positive, jnp.sqrt(jnp.where(positive, variance, 1)), 0 * variance)


def _memory(chain: Chain) -> int:
    return sum(len(stage.responses) - 1 for stage in chain.stages)


def _entering(chain: Chain, drive: Drive) -> Array:
    """The input of the first linear system. Gaps are filled after the nonlinearity."""
    signal, valid = drive.samples, ~jnp.isnan(drive.samples)
    if drive.has_gaps:
        signal = jnp.where(valid, signal, mean_where(signal, valid))
    if chain.curve is not None:
        signal = chain.curve.values(signal)
    return fill_gaps(signal, valid) if drive.has_gaps else signal
