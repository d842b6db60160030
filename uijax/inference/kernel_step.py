"""The M-step of the kernels: (6.3) of the thesis, for any kernel."""

from collections.abc import Container
from typing import Any

import jax.numpy as jnp
from jax import Array
from jax.scipy.linalg import cho_solve

from uijax.algebra.gaussian import Conditional, prior_root
from uijax.inference.minimize import damped_newton, descend
from uijax.model.kernels import Kernel
from uijax.model.parameters import flatten, replace

NEWTON_STEPS = 20
OPTAX_STEPS = 80


def second_moment(conditional: Conditional, draw: Array | None = None) -> Array:
    """In the priors' coordinates: of the posterior, or of one whitened draw."""
    whitened = jnp.column_stack([conditional.factor, conditional.mean] if draw is None else [draw])
    factor = conditional.root @ whitened
    return factor @ factor.T


def best_priors(
    priors: tuple[Kernel, ...],
    positions: tuple[Array, ...],
    second: Array,
    optimizer: Any = None,
    held: Container[int] = (),
) -> tuple[Kernel, ...]:
    """The kernels under which coordinates with this second moment are most likely.

    Those whose index is `held` keep their total variance.
    """
    best, start = [], 0
    for index, (prior, where) in enumerate(zip(priors, positions)):
        own = slice(start, start + len(prior.spread(where)))
        if not prior.learned:
            best.append(prior)
        elif index in held:
            best.append(_best_shape(prior, where, second[own, own]))
        else:
            best.append(_best(prior, where, second[own, own], optimizer))
        start = own.stop
    return tuple(best)


def _best_shape(prior: Kernel, positions: Array, second: Array) -> Kernel:
    """The most likely kernel among those with this one's total variance."""
    flat, rebuild = flatten(prior)

    def constrained(flat: Array) -> Kernel:
        kernel = replace(rebuild(flat), log_scale=prior.log_scale)
        return kernel.scaled(
            jnp.log(prior.total_variance(positions) / kernel.total_variance(positions))
        )

    return constrained(
        damped_newton(lambda x: _deviance(constrained(x), positions, second), flat, NEWTON_STEPS)
    )


def _terms(kernel: Kernel, positions: Array, second: Array) -> tuple[Array, Array]:
    """The mean whitened square, and the log determinant."""
    spread = kernel.spread(positions)
    if spread.ndim == 1:
        return jnp.mean(jnp.diag(second) * jnp.exp(-spread)), spread.sum()
    root = prior_root(spread)
    return jnp.trace(cho_solve((root, True), second)) / len(root), 2 * jnp.log(jnp.diag(root)).sum()


def _deviance(kernel: Kernel, positions: Array, second: Array) -> Array:
    square, log_determinant = _terms(kernel, positions, second)
    return len(second) * square + log_determinant


def _best(prior: Kernel, positions: Array, second: Array, optimizer: Any) -> Kernel:
    flat, rebuild = flatten(prior)

    def shape(flat: Array) -> Kernel:
        return replace(rebuild(flat), log_scale=prior.log_scale)

    def profiled(flat: Array) -> Array:
        square, log_determinant = _terms(shape(flat), positions, second)
        return len(second) * jnp.log(square) + log_determinant

    if optimizer is None:
        best = shape(damped_newton(profiled, flat, NEWTON_STEPS))
    else:
        best = shape(descend(optimizer, profiled, flat, OPTAX_STEPS))
    return best.scaled(jnp.log(_terms(best, positions, second)[0]))
