"""Completing a model from its data, and where the search begins.

Every start is proportional to the data, so no result depends on their units.
"""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from uijax.algebra.convolution import pad_end
from uijax.algebra.gaussian import prior_root
from uijax.algebra.rational import autocovariance, from_reflections, yule_walker
from uijax.inference.beliefs import Beliefs
from uijax.inference.design import WIDE, Design, observed_input, observed_output, stage_data
from uijax.inference.sweep import is_exact
from uijax.inference.system_half import learned_parameters, prior_mean, spreads
from uijax.inference.timeline import Timeline, mean_where, variance_where
from uijax.model.data import Data
from uijax.model.inputs import Filtered, Input, Known, Process, Stationary, Subspace
from uijax.model.kernels import TC, Flat, Kernel, RandomWalk, Repeated
from uijax.model.model import Model
from uijax.model.noise import Gaussian, Noise
from uijax.model.parameters import replace
from uijax.model.parametric import Parametric
from uijax.model.systems import knot_positions

NOISE_SHARE = 0.1  # of the output's power, at the start


def output_power(model: Model, data: Data) -> Array:
    """For each output, of the part that the system and the noise must explain."""
    seen = observed_output(data)
    power = variance_where(data.output, seen) if model.offset else mean_where(data.output**2, seen)
    return jnp.where(power > 0, power, 1)


def complete(model: Model, data: Data) -> Model:
    """Give every channel its own parts, and add those that the data call for."""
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
    parts += [RandomWalk(log_scale=log_power - 3)] * bool(model.drift)
    return parts + [Flat(log_scale=log_power + float(np.log(WIDE)))] * model.offset


def _process(model: Model, prior: Input, data: Data) -> Process | None:
    if not (
        isinstance(prior, Stationary) or data.missing_input or model.initial in ("free", "joint")
    ):
        return None
    u, valid = observed_input(data)
    if not isinstance(prior, Known):
        signal = prior.signal(u)
        power = jnp.ones(u.shape[1], u.dtype) if signal is None else variance_where(signal, valid)
        empty = jnp.zeros((len(power), 0), u.dtype)
        return Process(empty, jnp.log(power / 2), empty > 0, True)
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


def _with_power(kernel: Kernel, positions: Any, log_power: Array) -> Kernel:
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
        kernels = map(_with_power, prior.priors(), positions * len(inputs), powers)
        prior = prior.with_priors(tuple(kernels))
    if isinstance(system.kernel, tuple):
        powers = (outputs[:, None] - inputs).ravel() - 4.0 * (system.mean is not None)
        where = knot_positions(system.lags, system.knots)
        kernels = (
            _with_power(kernel, where, power) for kernel, power in zip(system.kernel, powers)
        )
        system = replace(system, kernel=tuple(kernels))

    def quiet(noise: Noise, log_power: Array) -> Noise:
        share = float(np.log(NOISE_SHARE))
        return noise if noise.fixed else replace(noise, log_variance=log_power.mean() + share)

    input_noise = model.input_noise and quiet(model.input_noise, inputs)
    noise = quiet(model.noise, outputs)
    return replace(model, system=system, input=prior, noise=noise, input_noise=input_noise)


def first_beliefs(design: Design) -> Beliefs:
    """Stacked starts. A zero system lets the first sweep see the input's own data alone."""
    model = design.model
    means = prior_mean(design, None)[None]
    unanchored = design.measurements is None and model.input.signal(design.data.drive) is None
    if design.has_features and unanchored and not model.system.is_parametric:
        blind = isinstance(model.input, Subspace)
        responses = _varied_responses(design) if blind else _dominant_response(design)
        size = jnp.sqrt(output_power(model, design.data) / design.inputs)
        unit = responses / jnp.linalg.norm(responses, axis=-1, keepdims=True)
        flat = unit.reshape(len(unit), -1)
        means = jnp.pad(flat, [(0, 0), (0, design.size - flat.shape[1])])[..., None] * size
    squares = input_squares = None
    if model.noise.heavy_tailed:
        squares = _typical_squares(design.signals[:, -1], design.present, model.noise)
    if design.measurements is not None and model.input_noise is not None:
        typical = jax.vmap(lambda x, seen: _typical_squares(x, seen, model.input_noise), 1, 1)
        input_squares = typical(*design.measurements)
    functions = model.input.functions if isinstance(model.input, Parametric) else None
    beliefs = Beliefs(
        means[0],
        None if is_exact(design) else jnp.zeros((design.size, design.size), design.dtype),
        design.samples and jnp.zeros_like(design.samples.anchor),
        squares,
        input_squares,
        learned_parameters(model.system.mean),
        learned_parameters(functions),
        jnp.ones((), design.dtype) if design.has_ridge else None,
    )
    stacked = jax.tree.map(lambda x: jnp.broadcast_to(x, (len(means), *x.shape)), beliefs)
    return stacked._replace(mean=means)


def _typical_squares(signal: Array, present: Array, noise: Any) -> Array:
    """The noise variance, but far more for samples that stand out from the signal itself."""
    if not noise.heavy_tailed:
        return present * noise.variance
    distance = jnp.abs(signal - mean_where(signal, present > 0))
    typical = jnp.exp(mean_where(jnp.log(distance + 1e-3 * distance.max()), present > 0))
    return present * noise.variance * (1 + (distance / (6 * typical)) ** 4)


def _dominant_response(design: Design) -> Array:
    """(1, inputs, lags + 1): the leading singular vector of the lag-by-feature correlations."""
    moments = design.read(design.columns, design.model.noise)
    correlations = moments.cross[-design.outputs]
    if moments.sums is not None:
        sums = moments.sums[: design.channels * design.width, :-1]
        correlations -= (
            sums.reshape(design.channels, design.width, -1).sum(0)
            * moments.sums[-design.outputs, -1]
        )
    lags = jnp.arange(design.width) - design.model.system.delay
    taper = jnp.where(lags >= 0, jnp.exp(-lags.astype(design.dtype) / design.width), 0)
    correlations = correlations[:, design.fixed :] * taper[:, None]
    roots = map(prior_root, spreads(design.model.input.priors(), design.input_positions))
    sizes = jnp.concatenate([root if root.ndim == 1 else jnp.diag(root) for root in roots])

    def of_channel(owned: Array) -> Array:
        weighted = correlations * owned * sizes
        gram = weighted @ weighted.T
        for _ in range(3):  # squaring, which is the power method eight times over
            gram = gram / jnp.trace(gram)
            gram = gram @ gram
        return gram[jnp.argmax(jnp.diag(gram))]

    return jax.vmap(of_channel)(design.owner[: design.inputs, design.fixed :])[None]


def _varied_responses(design: Design) -> Array:
    """(starts, 1, lags + 1): damped oscillations of spread frequencies, delays and phases."""
    starts = getattr(design.model.input, "starts", 1)
    lags = (jnp.arange(design.width) - design.model.system.delay).astype(design.dtype)
    frequency = jnp.linspace(0, np.pi, starts, dtype=design.dtype)[:, None]
    return pad_end(jnp.where(lags >= 0, 0.6**lags * jnp.cos(frequency * lags), 0), 0)[:, None]
