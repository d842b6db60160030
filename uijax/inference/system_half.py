"""The system, given the input."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array

from uijax.algebra.gaussian import Regression, condition
from uijax.algebra.moments import Moments, band_gram
from uijax.inference.beliefs import Beliefs, with_target
from uijax.inference.design import Design
from uijax.inference.minimize import damped_newton
from uijax.model.kernels import Kernel
from uijax.model.parameters import flatten


def spreads(priors: tuple[Kernel, ...], positions: tuple[Array, ...]) -> tuple[Array, ...]:
    return tuple(prior.spread(where) for prior, where in zip(priors, positions, strict=True))


def expected_gram(moments: Moments, second: Array, bands: Array | None, weights: Array) -> Array:
    """The system's Gram matrix, with the covariance `bands` of the free samples added."""
    gram = moments.system_gram(second)
    if bands is None:
        return gram
    own = jax.scipy.linalg.block_diag(*(band_gram(band[None, None], weights) for band in bands))
    return gram + jnp.pad(own, (0, len(gram) - len(own)))


def prior_mean(design: Design, parameters: Array | None) -> Array:
    """(coefficients, outputs)."""
    system = design.model.system
    mean: Any = system.mean
    if mean is None:
        return jnp.zeros((design.size, design.outputs), design.dtype)
    if system.is_parametric:
        modules = flatten(mean)[1](parameters) if parameters is not None else mean
        mean = jnp.stack([module(system.lags, system.delay) for module in modules], axis=1)
    lagged = jnp.broadcast_to(
        mean.reshape(design.width, -1), (design.width, design.inputs)
    ).T.ravel()
    return jnp.tile(jnp.pad(lagged, (0, design.size - len(lagged)))[:, None], design.outputs)


def regression(design: Design, gram: Array, mean: Array, precision: Array) -> Regression:
    """In the coordinates of the priors, output after output."""
    full, frames = with_target(mean), design.frames_transposed
    pulled = gram @ full
    framed = frames.congruence(gram[: design.size, : design.size])
    projection = -(frames @ pulled[: design.size]) @ precision
    squares = jnp.vdot(full.T @ pulled, precision)
    return Regression(jnp.kron(precision, framed), projection.T.ravel(), squares)


def to_coefficients(design: Design, coordinates: Array) -> Array:
    """(coefficients, outputs, ...), less the prior mean."""
    parts = jnp.split(coordinates, design.outputs)
    return jnp.stack([design.frames @ part for part in parts], axis=1)


def best_parameters(
    design: Design, gram: Array, priors: tuple[Array, ...], beliefs: Beliefs, steps: int
) -> Array:
    """The M-step of a parametric mean, with the kernel's part integrated out.

    `gram` is divided by the noise variance.
    """
    one, parameters = jnp.ones((1, 1), gram.dtype), beliefs.system_parameters
    assert parameters is not None
    rest = condition(regression(design, gram, prior_mean(design, parameters), one), priors)
    explained = gram[:, : design.size] @ to_coefficients(design, rest.root @ rest.factor)[:, 0]
    form = gram - explained @ explained.T

    def with_coefficients(parameters: Array) -> Array:
        return jnp.concatenate([with_target(prior_mean(design, parameters))[:, 0], parameters])

    def cost(both: Array) -> Array:
        coefficients, parameters = jnp.split(both, [len(form)])
        return coefficients @ (form @ coefficients) + 2 * anchor_penalty(beliefs, parameters)

    return damped_newton(cost, parameters, steps, with_coefficients)


def anchor_penalty(beliefs: Beliefs, parameters: Array) -> Array | float:
    """Student's t with four degrees of freedom: data that disagree can pull free of it."""
    if beliefs.anchor is None:
        return 0.0
    centre, precision = beliefs.anchor
    return 2.5 * jnp.log1p(precision * (parameters - centre) ** 2 / 4).sum()


def learned_parameters(part: Any) -> Array | None:
    """The parameters of a tuple of modules as one vector; None for anything else."""
    is_modules = part is not None and not eqx.is_array(part)
    return flatten(part)[0] if is_modules else None
