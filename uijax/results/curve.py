"""A fitted static nonlinearity."""

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from uijax.model.inputs import Input


class Curve(eqx.Module):
    """`gain * (prior.signal(u) + prior.features(u) @ coefficients)`, for each input.

    The factors share their last axis with those of the `Fit`.
    """

    prior: Input
    coefficients: Array  # (inputs, features)
    factor: Array  # (inputs, features, rank)
    gain: Array  # (inputs,)
    gain_factor: Array  # (inputs, rank)

    def __call__(self, u: Array) -> tuple[Array, Array]:
        """The values at `u` (time, inputs), and their covariance factor."""
        features, known = self.prior.features(u), self.prior.signal(u)
        assert features is not None
        values = jnp.sum(features * self.coefficients, axis=-1) + (0 if known is None else known)
        factor = jnp.einsum("tcp,cpr->tcr", features, self.factor * self.gain[:, None, None])
        return self.gain * values, factor + values[..., None] * self.gain_factor
