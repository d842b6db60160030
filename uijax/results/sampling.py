"""Posterior draws from a fit."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np

from uijax.inference.calling import as_key, call, traceable
from uijax.model.data import Data
from uijax.model.parameters import replace, whole_number
from uijax.model.signals import is_traced
from uijax.results.channels import as_series, joined, namespace, padded_to, parts
from uijax.results.comparison import outliers
from uijax.results.draws import Draws, sample
from uijax.results.normalization import squeezed
from uijax.results.outline import Outline

if TYPE_CHECKING:
    from uijax.results.fit import Fit


def sample_fit(fit: Fit, key: Any, draws: int, options: dict[str, Any]) -> Draws:
    each, key = parts(fit), traceable(key)
    for part in each:
        if isinstance(part.model, Outline):
            raise ValueError(
                f"this fit was loaded without {part.model.lacks}, which sample needs; "
                "fit again with the original to draw from the posterior"
            )
    keys = [key] if len(each) == 1 else call(_split, key, len(each))
    first, *others = drawn = [
        call(_gaussian_draws, part, own, whole_number("draws", draws, 1, 10**6))
        if part.model.system.kernel is None and not part.model.system.is_parametric
        else sample(part.model, _fitted_data(part), own, draws, beliefs=part.beliefs, **options)
        for part, own in zip(each, keys)
    ]
    if not others:
        return first
    responses = [
        padded_to(x.impulse_response.swapaxes(0, 1), len(fit.impulse_response)) for x in drawn
    ]
    return replace(first, impulse_response=namespace(drawn).stack(responses, 2).swapaxes(0, 1))


def _fitted_data(fit: Fit) -> Data:
    """Noise with light tails has outliers only where the fit treated them as gaps."""
    if fit.model.noise.heavy_tailed or is_traced(fit) or not (aside := joined(outliers(fit))).any():
        return fit.data
    return replace(fit.data, output=np.where(aside, np.nan, fit.data.output), missing_output=True)


def _gaussian_draws(fit: Fit, key: Any, count: int) -> Draws:
    """For an average of models, which has a covariance but no likelihood to condition on."""
    normal = jax.random.normal(as_key(key), (count, fit.response_factor.shape[-1]))
    responses = jnp.tensordot(normal, fit.response_factor, (1, -1))
    signal = jnp.concatenate(jax.tree.leaves(fit.input)).reshape(len(fit.data.output), -1)
    moved = jnp.zeros((count, *signal.shape))
    if fit.curve is not None:
        factor = fit.curve(jnp.nan_to_num(fit.data.input))[1]
        moved = jnp.tensordot(normal, factor, (1, -1))
    inputs = as_series(squeezed(signal + moved, 2), fit.data.lengths, axis=1)
    response = fit.impulse_response + squeezed(responses, 2, 3)
    return Draws(response, inputs, None)


def _split(key: Any, count: int) -> jax.Array:
    return jax.random.key_data(jax.random.split(as_key(key), count))
