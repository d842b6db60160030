"""Completing a model from its data, and the scales at which the search begins.

Every start is proportional to the data, so no result depends on their units.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from uijax.algebra.rational import autocovariance, from_reflections, yule_walker
from uijax.inference.layout import WIDE, observed_input, observed_output, stage_data
from uijax.inference.timeline import Timeline, mean_where, variance_where
from uijax.model.data import Data
from uijax.model.inputs import Filtered, Input, Known, Process, Stationary, Subspace, Unseen
from uijax.model.kernels import TC, Flat, Kernel, RandomWalk, Repeated, White
from uijax.model.model import Model
from uijax.model.noise import Gaussian, Noise
from uijax.model.parameters import replace
from uijax.model.systems import knot_positions

HEADROOM = 1.5  # a log scale too high comes down quickly; one too low may slide to zero
NOISE_SHARE = 0.1  # of the output's power, at the start


def output_power(model: Model, data: Data) -> Array:
    """For each output, of the part that the system and the noise must explain."""
    seen = observed_output(data)
    power = variance_where(data.output, seen) if model.offset else mean_where(data.output**2, seen)
    return jnp.where(power > 0, power, 1)


def complete(model: Model, data: Data) -> Model:
    """Give every channel its own parts, and add those that the data call for."""
    if model.drift and len(data.lengths) > 1:
        model = replace(model, drift=len(data.lengths))
    u, valid = observed_input(data)
    prior = model.input.adapted(u, valid)
    if isinstance(prior, Filtered):
        prior = replace(prior, stage=complete(prior.stage, stage_data(data)))
    if prior.process is None:
        prior = replace(prior, process=_process(model, prior, data))
    inputs, power = prior.channels(u), output_power(model, data)

    def repeated(part: Any, count: int) -> tuple:
        part = part if isinstance(part, tuple) else (part,)
        return part * (count // len(part))

    system, nuisance, mixing = model.system, model.nuisance, model.mixing
    if system.kernel is not None:
        system = replace(system, kernel=repeated(system.kernel, inputs * len(power)))
    if system.is_parametric:
        system = replace(system, mean=repeated(system.mean, inputs))
    if nuisance is None:
        nuisance = tuple(part for log in jnp.log(power) for part in _nuisance(model, data, log))
    if mixing is None and len(power) > 1:
        mixing = jnp.diag(jnp.log(power).mean() - jnp.log(power)) / 2
    input_noise = model.input_noise or (None if data.measured is None else Gaussian())
    return replace(
        model, system=system, input=prior, nuisance=nuisance, mixing=mixing, input_noise=input_noise
    )


def _nuisance(model: Model, data: Data, log_power: Array) -> list[Kernel]:
    parts: list[Kernel] = []
    if model.initial == "estimate":
        transient = TC(decay=np.exp(-min(1.0, 10 / model.system.lags))).scaled(log_power)
        records = len(data.lengths)
        parts.append(transient if records == 1 else Repeated(transient, records))
    if model.drift:
        parts.append((RandomWalk if len(data.lengths) == 1 else White)(log_scale=log_power - 3))
    return parts + [Flat(log_scale=log_power + float(np.log(WIDE)))] * model.offset


def _process(model: Model, prior: Input, data: Data) -> Process | None:
    none = jnp.zeros((prior.channels(data.drive), 0), data.output.dtype)
    if isinstance(prior, Unseen):
        return Process(none, none.sum(1), none > 0, False)
    if not (
        isinstance(prior, Stationary) or data.missing_input or model.initial in ("free", "joint")
    ):
        return None
    u, valid = observed_input(data)
    if not isinstance(prior, Known):
        signal = prior.signal(u)
        power = jnp.ones(u.shape[1], u.dtype) if signal is None else variance_where(signal, valid)
        return Process(none, jnp.log(power / 2), none > 0, True)
    given = prior.autocovariance
    order = min(model.system.lags, prior.order if given is None else len(given) - 1)

    def of_channel(signal: Array, valid: Array) -> tuple[Array, Array, Array]:
        count = valid.sum(dtype=signal.dtype)
        if given is None:
            centred = jnp.where(valid, signal - mean_where(signal, valid), 0)
            covariances = (
                autocovariance(Timeline(data.lengths, order).place(centred), order) / count
            )
        else:
            covariances = given[: order + 1]
        reflections, variances = yule_walker(covariances)
        logs = jnp.log(jnp.where(variances > 0, variances, jnp.mean(signal**2)))
        penalty = jnp.arange(order + 1) * jnp.log(count) / count
        chosen = jnp.argmin(logs + penalty) if given is None else order
        # Noise on an autoregression hides part of its order, and gaps do too.
        active = jnp.arange(order) < jnp.where(chosen > 0, chosen + 1, 0)
        return from_reflections(reflections * active), logs[chosen], active

    return Process(*jax.vmap(of_channel, 1)(u, valid), given is None)


def wide_log_scale(dtype: Any) -> float:
    """How much wider than the data a flat prior is: its bias is far below the noise."""
    return -0.6 * float(np.log(jnp.finfo(dtype).eps))


def with_power(kernel: Kernel, positions: Any, log_power: Array) -> Kernel:
    """The kernel, scaled so that the sum of its variances is this."""
    positions = jnp.asarray(positions, log_power.dtype)
    unit = replace(kernel, log_scale=jnp.zeros_like(log_power))
    if not kernel.learned:
        return unit.scaled(log_power + wide_log_scale(positions.dtype))
    return unit.scaled(log_power - jnp.log(unit.total_variance(positions)))


def input_power(model: Model, data: Data) -> Array:
    """For each input; one where its scale is a matter of convention."""
    u, valid = observed_input(data)
    signal = model.input.signal(u)
    if data.measured is not None:
        signal, valid = data.measured, data.valid(data.measured)
    if signal is None:
        return jnp.ones(model.input.channels(u), u.dtype)
    power, variance = mean_where(signal**2, valid), variance_where(signal, valid)
    varies = model.offset & (variance > jnp.finfo(u.dtype).eps ** 1.5 * power)
    return jnp.where(varies, variance, jnp.where(power > 0, power, 1))


def calibrated(model: Model, data: Data) -> Model:
    """A completed model with every scale that is learned set from the data."""
    prior, system = model.input, model.system
    outputs, inputs = jnp.log(output_power(model, data)), jnp.log(input_power(model, data))
    if isinstance(prior, Filtered):
        prior = replace(prior, stage=calibrated(prior.stage, stage_data(data)))
    elif prior.priors():
        features = jax.eval_shape(prior.features, observed_input(data)[0]).shape[-1]
        positions = prior.positions(features)
        # Indicator functions take turns, where other features add up.
        extra = float(np.log(features if isinstance(prior, Subspace) else 1))
        powers = jnp.repeat(inputs + extra, len(positions))
        scaled = map(with_power, prior.priors(), positions * len(inputs), powers)
        prior = prior.with_priors(tuple(scaled))
    if isinstance(system.kernel, tuple):
        powers = (outputs[:, None] - inputs).ravel() + HEADROOM - 4.0 * (system.mean is not None)
        where = knot_positions(system.lags, system.knots)
        kernels = (with_power(kernel, where, power) for kernel, power in zip(system.kernel, powers))
        system = replace(system, kernel=tuple(kernels))

    def quiet(noise: Noise, log_power: Array) -> Noise:
        share = float(np.log(NOISE_SHARE))
        return noise if noise.fixed else replace(noise, log_variance=log_power.mean() + share)

    input_noise = model.input_noise and quiet(model.input_noise, inputs)
    noise = quiet(model.noise, outputs)
    return replace(model, system=system, input=prior, noise=noise, input_noise=input_noise)
