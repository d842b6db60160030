"""Posterior draws from a fit."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jax

from uijax.inference.calling import as_key, call
from uijax.model.parameters import replace
from uijax.results.channels import namespace, padded_to, parts
from uijax.results.draws import Draws, sample
from uijax.results.outline import Outline

if TYPE_CHECKING:
    from uijax.results.fit import Fit


def sample_fit(fit: Fit, key: Any, draws: int, options: dict[str, Any]) -> Draws:
    each = parts(fit)
    for part in each:
        if isinstance(part.model, Outline):
            raise ValueError(
                f"this fit was loaded without {part.model.lacks}, which sample needs; "
                "fit again with the original to draw from the posterior"
            )
    keys = [key] if len(each) == 1 else call(_split, key, len(each))
    first, *others = drawn = [
        sample(part.model, part.data, own, draws, beliefs=part.beliefs, **options)
        for part, own in zip(each, keys)
    ]
    if not others:
        return first
    responses = [
        padded_to(x.impulse_response.swapaxes(0, 1), len(fit.impulse_response)) for x in drawn
    ]
    return replace(first, impulse_response=namespace(drawn).stack(responses, 2).swapaxes(0, 1))


def _split(key: Any, count: int) -> jax.Array:
    return jax.random.key_data(jax.random.split(as_key(key), count))
