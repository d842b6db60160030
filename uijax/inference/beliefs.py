"""What the parts of a sweep pass to each other."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array


class Rule(NamedTuple):
    """How a method summarizes each conditional: by two moments, unless it says otherwise."""

    point_input: bool = False
    modal_weights: bool = False
    given_mean_too: bool = False  # also condition the input on the system's mean alone
    inner_steps: int | None = 200  # of a parametric M-step; None leaves the parameters alone


class Randomness(NamedTuple):
    """Makes a sweep pass on draws, overrelaxed if `relaxation` is negative."""

    key: Array
    relaxation: Array

    def folded(self, part: int) -> "Randomness":
        return self._replace(key=jax.random.fold_in(self.key, part))

    def normal(self, like: Array) -> Array:
        """The fresh part of a draw."""
        return jnp.sqrt(1 - self.relaxation**2) * jax.random.normal(
            self.key, like.shape, like.dtype
        )


class Beliefs(NamedTuple):
    """All that one sweep needs of the last. A field is None where the model has no such part."""

    mean: Array  # (coefficients, outputs), of the system
    spread: Array | None  # their covariance, summed over the whitened outputs
    deviation: Array | None  # (time, inputs): the free samples, less their filled-in values
    squares: Array | None  # (rows,): expected squared residuals
    input_squares: Array | None  # (time, inputs)
    system_parameters: Array | None
    input_parameters: Array | None
    centring: Array | None = None  # one while the mean is left out: see `Design.has_ridge`
    anchor: tuple[Array, Array] | None = None  # a prior mean and precision of `system_parameters`
    system_draw: Array | None = None  # whitened
    input_draw: Array | None = None


def output_precision(mixing: Array | None, like: Array) -> Array:
    """The inverse of the noise covariance across outputs, scaled to determinant one."""
    if mixing is None:
        return jnp.ones((1, 1), like.dtype)
    logs = jnp.diag(mixing)
    whitener = (jnp.tril(mixing, -1) + jnp.eye(len(logs), dtype=logs.dtype)) * jnp.exp(
        logs - logs.mean()
    )
    return whitener.T @ whitener


def with_target(mean: Array) -> Array:
    """Coefficients, then minus one for their own output: these give minus the residual."""
    return jnp.vstack([mean, -jnp.eye(mean.shape[1], dtype=mean.dtype)])


def system_second(mean: Array, spread: Array | None, precision: Array) -> Array:
    """The matrix whose inner product with the system's Gram matrix is the expected error."""
    full = with_target(mean)
    second = full @ precision @ full.T
    return second if spread is None else second + jnp.pad(spread, (0, mean.shape[1]))
