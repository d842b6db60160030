"""The M-step of everything but the kernels: noise, and the process behind free samples."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from uijax.algebra.convolution import correlate
from uijax.algebra.gaussian import cholesky, covariance_factor
from uijax.algebra.rational import solve_normal
from uijax.inference.beliefs import output_precision
from uijax.inference.design import Design
from uijax.inference.free_samples import best_process
from uijax.inference.newton_step import LONGEST_STEP, capped_newton
from uijax.inference.sweep import Sweep, log_likelihood
from uijax.model.model import Hyperparameters
from uijax.model.noise import Autoregressive, Noise
from uijax.model.parameters import flatten, replace


def propose(
    design: Design, hyper: Hyperparameters, found: Sweep, log_noise_factor: Array | None = None
) -> Hyperparameters:
    """`log_noise_factor` is the change in the output noise, if that was profiled out."""
    error = jnp.vdot(found.error, output_precision(hyper.mixing, found.error))
    noise, input_noise = hyper.noise, hyper.input_noise
    if log_noise_factor is None or input_noise is not None:
        noise, input_noise = _best_noises(design, hyper, found, error)
    if log_noise_factor is not None:
        noise = replace(noise, log_variance=hyper.noise.log_variance + log_noise_factor)
    if noise.heavy_tailed and not noise.fixed:  # if most outputs are exact, it would fall forever
        least = jnp.finfo(design.dtype).eps ** 2 * jnp.mean(design.signals[:, -1] ** 2)
        noise = replace(noise, log_variance=jnp.maximum(noise.log_variance, jnp.log(least)))
    if isinstance(hyper.noise, Autoregressive):
        colour = hyper.noise.moved(_colour_step(design, hyper.noise, found))
        noise = replace(noise, denominator=colour.denominator)
    if hyper.process is not None and found.samples is not None:
        hyper = hyper._replace(process=best_process(design, hyper.process, found.samples))
    if hyper.mixing is not None:
        whitener = covariance_factor(cholesky(found.error)).T
        logs = jnp.log(jnp.diag(whitener))
        below = jnp.tril(whitener / jnp.diag(whitener), -1)
        hyper = hyper._replace(mixing=below + jnp.diag(logs - logs.mean()))
    return hyper._replace(noise=noise, input_noise=input_noise)


def _best_noises(
    design: Design, hyper: Hyperparameters, found: Sweep, error: Array
) -> tuple[Noise, Noise | None]:
    noises = hyper.noise, hyper.input_noise
    flat, rebuild = flatten(noises)

    def cost(flat: Array) -> Array:
        old_and_new = zip(noises, rebuild(flat))
        noise, input_noise = (old if old is None or old.fixed else new for old, new in old_and_new)
        assert noise is not None
        tied = design.model.tied(noise, input_noise)
        return -log_likelihood(design, noise, tied, found.beliefs, error)

    hessian, gradient = jax.jacfwd(lambda x: (jax.grad(cost)(x),) * 2, has_aux=True)(flat)
    step = capped_newton(gradient, hessian, 10 * LONGEST_STEP)
    moved = rebuild(flat + jnp.clip(step, -LONGEST_STEP, LONGEST_STEP))
    changes = rebuild(step)

    def updated(old: Any, new: Any, change: Any) -> Any:
        if old is None:
            return None
        # On this scale Newton's step is the closed-form update of a Gaussian variance.
        log_factor = -jnp.log1p(-jnp.minimum(change.log_variance, 0.95))
        return replace(new, log_variance=old.log_variance + log_factor)

    noise, input_noise = map(updated, noises, moved, changes)
    return noise, input_noise


def _colour_step(design: Design, noise: Autoregressive, found: Sweep) -> Array:
    """The exact slope, with the curvature of the mean residual."""
    assert found.noise_slope is not None
    order, mean = len(found.noise_slope), found.beliefs.mean[:, 0]
    predicted = design.predict(design.combine(design.columns, found.coefficients), mean)
    residual = jnp.pad(design.signals[:, -1] - predicted, (order, 0))
    lagged = jnp.stack([residual[order - k :][: len(predicted)] for k in range(1, order + 1)], 1)
    gram = correlate(residual[:, None], design.present[:, None] * lagged)[:, 1:, 0]
    # What the posterior's spread adds to the error, it adds to the curvature too.
    white = found.system.determined.sum() * found.error[0, 0] / design.present.sum()
    # Near the unit circle the stationary start is a barrier, steeper than all the rest.
    barrier = jax.grad(lambda noise: jnp.log(noise.innovation_share))(noise).denominator
    gram += white * jnp.eye(order, dtype=gram.dtype) + noise.variance * jnp.outer(barrier, barrier)
    return -solve_normal(gram, found.noise_slope / 2)
