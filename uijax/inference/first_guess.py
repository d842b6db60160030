"""Where the search for the system begins: guesses from the data's correlations."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from uijax.algebra.convolution import convolve, correlate, delayed
from uijax.algebra.gaussian import prior_root
from uijax.algebra.moments import read, second_moment
from uijax.algebra.rational import all_zero, autocovariance, solve_normal, yule_walker
from uijax.inference.beliefs import Beliefs
from uijax.inference.design import Design
from uijax.inference.layout import observed_input
from uijax.inference.start import HEADROOM, output_power, with_power
from uijax.inference.sweep import is_exact
from uijax.inference.system_half import learned_parameters, prior_mean, spreads
from uijax.inference.timeline import mean_where
from uijax.model.inputs import Subspace, Unseen
from uijax.model.kernels import Kernel
from uijax.model.noise import Noise
from uijax.model.parameters import replace
from uijax.model.parametric import Parametric

PREDICTOR_ORDER = 20


def with_guessed_kernels(design: Design) -> Design:
    """Start each kernel whose decay was left out at one that suits the data."""
    system = design.model.system
    if design.stage is not None or system.kernel is None or system.mean is not None:
        return design
    kernels: Any = system.kernel
    positions = design.system_positions[0]
    powers = jnp.log(jnp.stack([kernel.total_variance(positions) for kernel in kernels]))
    if _is_blind(design):
        responses = lax.stop_gradient(_minimum_phase(design)).T
        powers = jnp.maximum(powers, jnp.log(jnp.sum(responses**2, axis=1)) + HEADROOM)
    else:
        responses = jnp.tile(lax.stop_gradient(_dominant_response(design)), (design.outputs, 1))
        powers += jnp.tile(_colour(design), design.outputs)
    log_rates = jnp.log(_decay_rates(design, responses)[0])

    def guess(kernel: Any, log_rate: Array, power: Array) -> Kernel:
        shaped = replace(kernel, log_rate=log_rate) if getattr(kernel, "guessed", False) else kernel
        return with_power(shaped, positions, power) if kernel.learned else kernel

    system = replace(system, kernel=tuple(map(guess, kernels, log_rates, powers)))
    return replace(design, model=replace(design.model, system=system))


def _colour(design: Design) -> Array:
    """For each input, the log of its power over the power of its innovations.

    The system may pass only what is weak in a narrow-band input. Unless the start allows for
    so large a gain, the scale slides to zero.
    """
    u, valid = lax.stop_gradient(observed_input(design.data))
    centred = jnp.where(valid, u - mean_where(u, valid), 0)
    variances = jax.vmap(lambda x: yule_walker(autocovariance(x, 2))[1], 1)(centred)
    return jnp.nan_to_num(jnp.log(variances[:, 0] / variances[:, -1]))


def first_beliefs(design: Design) -> Beliefs:
    """Stacked starts."""
    model, means = design.model, _first_means(design)
    squares = input_squares = None
    if model.noise.heavy_tailed:
        squares = _typical_squares(design.signals[:, -1], design.present, model.noise)
    if design.measurements is not None and (noise := model.input_noise) is not None:
        input_squares = jax.vmap(partial(_typical_squares, noise=noise), 1, 1)(*design.measurements)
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


def _is_blind(design: Design) -> bool:
    return isinstance(design.model.input, Subspace | Unseen)


def _first_means(design: Design) -> Array:
    """(starts, coefficients, outputs). A zero system lets the first sweep see the input alone."""
    model = design.model
    size = jnp.sqrt(output_power(model, design.data) / design.inputs)

    def as_means(responses: Array) -> Array:
        return jnp.pad(responses, [(0, 0), (0, design.size - responses.shape[1]), (0, 0)])

    if model.system.mean is not None or design.stage is not None:
        return prior_mean(design, None)[None]
    if _is_blind(design):
        varied = _oscillations(design, getattr(model.input, "starts", 1) - 1)[..., None] * size
        return as_means(jnp.concatenate([_minimum_phase(design)[None], varied]))
    if design.has_features and model.input.signal(design.data.drive) is None:
        return as_means(_dominant_response(design).reshape(1, -1, 1) * size)
    if design.has_features or design.samples is None:
        return prior_mean(design, None)[None]
    responses = _dominant_response(design)
    guess = as_means((responses * _decay_rates(design, responses)[1]).reshape(1, -1, 1))
    predicted = design.present * design.predict(design.columns, guess[0, :, 0])
    gain = predicted @ design.signals[:, -design.outputs :] / (predicted @ predicted)
    return guess * jnp.nan_to_num(gain)


def _typical_squares(signal: Array, present: Array, noise: Noise) -> Array:
    """The noise variance, but far more for samples that stand out from the signal itself."""
    if not noise.heavy_tailed:
        return present * noise.variance
    distance = jnp.abs(signal - mean_where(signal, present > 0))
    typical = jnp.exp(mean_where(jnp.log(distance + 1e-3 * distance.max()), present > 0))
    return present * noise.variance * (1 + (distance / (6 * typical)) ** 4)


def _decay_rates(design: Design, responses: Array) -> tuple[Array, Array]:
    """For each noisy response, the likeliest rate on a grid, and the share of signal by lag."""
    lags = (jnp.arange(design.width) - design.model.system.delay).astype(design.dtype)
    rates = jnp.asarray(np.geomspace(1 / design.width, 1, 10), design.dtype)
    shapes = jnp.where(lags >= 0, jnp.exp(-rates[:, None] * jnp.abs(lags)), 0)
    shapes /= shapes.sum(1, keepdims=True)
    variances = shapes + 2 / design.present.sum()
    energies = jnp.nan_to_num(responses / jnp.linalg.norm(responses, axis=1, keepdims=True)) ** 2
    best = jnp.argmin(energies @ (1 / variances).T + jnp.log(variances).sum(1), axis=1)
    return rates[best], (shapes / variances)[best]


def _dominant_response(design: Design) -> Array:
    """(inputs, lags + 1), of unit norm: the leading singular vector of the correlations between
    the output and each column at each lag."""
    noise, weights = design.model.noise, None
    if noise.heavy_tailed:
        squares = _typical_squares(design.signals[:, -1], design.present, noise)
        weights = design.present * noise.weights(squares)
    moments = design.moments or design.read(design.columns, noise, weights)
    correlations = moments.cross[-design.outputs]
    if moments.sums is not None:
        sums = moments.sums[: design.channels * design.width, :-1]
        mean = moments.sums[-design.outputs, -1]
        correlations -= sums.reshape(design.channels, design.width, -1).sum(0) * mean
    lags = (jnp.arange(design.width) - design.model.system.delay).astype(design.dtype)[:, None]
    correlations *= (lags >= 0) / (jnp.abs(correlations).max() + jnp.finfo(design.dtype).tiny)
    if design.has_features:
        roots = map(prior_root, spreads(design.model.input.priors(), design.input_positions))
        sizes = jnp.concatenate([root if root.ndim == 1 else jnp.diag(root) for root in roots])
        tapered = correlations[:, design.fixed :] * jnp.exp(-lags / design.width)

        def of_channel(owned: Array) -> Array:
            weighted = tapered * owned * sizes / sizes.max()
            gram = weighted.T @ weighted
            for _ in range(3):  # squaring, which is the power method eight times over
                gram = gram / jnp.trace(gram)
                gram = gram @ gram
            return weighted @ gram[jnp.argmax(jnp.diag(gram))]

        responses = jax.vmap(of_channel)(design.owner[: design.inputs, design.fixed :])
    else:
        responses = correlations[:, : design.inputs].T
    return jnp.nan_to_num(responses / jnp.linalg.norm(responses, axis=1, keepdims=True))


def _minimum_phase(design: Design) -> Array:
    """(lags + 1, outputs): the response to the outputs' leading innovation, with the colour that
    a basis gives its input taken out."""
    count, outputs = design.present.sum(), design.signals[:, -design.outputs :]
    sizes = jnp.sqrt(jnp.sum(outputs**2, axis=0) / count)
    order = max(
        1, min(PREDICTOR_ORDER, design.width, min(design.timeline.lengths) // (10 * design.outputs))
    )
    past = jnp.pad(outputs / sizes, [(order + 1, 0), (0, 0)])[:-1]
    ones = jnp.ones(design.outputs, design.dtype)
    gram = read(past, jnp.diag(ones), outputs / sizes, design.present).system_gram(
        second_moment(ones)
    )
    terms = design.outputs * (order + 1)
    predictor = solve_normal(gram[:terms, :terms], gram[:terms, terms:])
    vectors = jnp.linalg.eigh(gram[terms:, terms:] - gram[terms:, :terms] @ predictor)[1]
    predicted = convolve(past, predictor.reshape(design.outputs, order + 1, -1).swapaxes(0, 1))
    innovation = design.present * ((outputs / sizes - predicted) @ vectors[:, -1])
    with_past = jnp.pad(innovation / jnp.linalg.norm(innovation), (design.width - 1, 0))
    responses = correlate(with_past[:, None], outputs)[..., 0].T / jnp.sqrt(count)
    if design.has_features:
        basis = design.columns[:, design.fixed :]
        colour = jnp.vdot(basis[1:], basis[:-1]) / jnp.vdot(basis, basis)
        responses = all_zero(-colour[None], responses) / jnp.sqrt(1 - colour**2)
    return delayed(responses, design.model.system.delay)


def _oscillations(design: Design, count: int) -> Array:
    """(count, lags + 1), of unit norm: damped, at frequencies from zero to the highest."""
    lags = (jnp.arange(design.width) - design.model.system.delay).astype(design.dtype)
    frequencies = jnp.linspace(0, np.pi, count, dtype=design.dtype)[:, None]
    responses = jnp.where(lags >= 0, 0.6 ** jnp.abs(lags) * jnp.cos(frequencies * lags), 0)
    return responses / jnp.linalg.norm(responses, axis=1, keepdims=True)
