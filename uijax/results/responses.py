"""The linear system's step and frequency responses, and its polynomials."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from uijax.inference.calling import call
from uijax.model.signals import as_columns, is_traced
from uijax.results.chain import root
from uijax.results.channels import by_channel, namespace, padded_to, parts
from uijax.results.normalization import squeezed
from uijax.results.outline import outline

if TYPE_CHECKING:
    from uijax.results.fit import Fit

FREQUENCIES_AT_ONCE = 512


def step_response(fit: Fit, std: bool) -> Any:
    def of_part(part: Fit) -> Any:
        if std:
            return call(_step_std, part.response_factor)
        return by_channel(part, part.impulse_response).cumsum(0)

    return squeezed(over_outputs(fit, of_part, "edge"), 1, 2)


def frequency_response(fit: Fit, omega: Any, std: bool) -> Any:
    if not is_traced(omega):
        omega = np.asarray(omega)
        omega = as_columns("omega", omega.ravel()).reshape(omega.shape)
    angles = omega.ravel() * (fit.sample_time or 1.0)

    def of_part(part: Fit) -> Any:
        if std:
            return call(_frequency_std, part.response_factor, angles)
        return call(_transfer, by_channel(part, part.impulse_response), angles)

    values = squeezed(over_outputs(fit, of_part), 1, 2)
    return values.reshape(omega.shape + values.shape[1:])[()]


def bode(fit: Fit, angles: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The response at these radians per sample, and its deviation along and across itself."""

    def of_part(part: Fit) -> Any:
        return call(_bode, by_channel(part, part.impulse_response), part.response_factor, angles)

    value, along, across = np.moveaxis(over_outputs(fit, of_part), -1, 0)
    return value, along.real, across.real


def polynomials(fit: Fit) -> tuple[Any, Any]:
    """The numerator and the denominator, each (terms, outputs, inputs)."""
    return over_outputs(fit, _numerator), over_outputs(fit, _denominator)


def over_outputs(fit: Fit, of_part: Callable[[Fit], Any], padding: str = "constant") -> Any:
    """Arrays shaped (length, outputs, ...) for each model of a fit, joined."""
    pieces = [of_part(part) for part in parts(fit)]
    length = max(map(len, pieces))
    return namespace(pieces).concatenate([padded_to(x, length, padding) for x in pieces], axis=1)


def times_polynomial(polynomial: Any, response: Any) -> Any:
    """The full convolution along the first axis; other axes broadcast."""
    xp, order = namespace(polynomial, response), len(polynomial) - 1
    others = [(0, 0)] * (response.ndim - 1)
    return sum(a * xp.pad(response, [(k, order - k), *others]) for k, a in enumerate(polynomial))


def _denominator(fit: Fit) -> Any:
    terms, ones = outline(fit).denominators, np.ones((1, *fit.response_factor.shape[1:3]))
    return ones if terms is None else namespace(terms).concatenate([ones, terms[:, None] * ones])


def _numerator(fit: Fit) -> Any:
    """Taken from the reported response, so that it shares that response's normalization."""
    model, denominator = outline(fit), _denominator(fit)
    numerator = times_polynomial(denominator, by_channel(fit, fit.impulse_response))
    if model.denominators is None or model.kernel is not None:
        return numerator
    numerator, xp = numerator[: len(fit.impulse_response)], namespace(model.delay)
    count = xp.maximum(model.delay, 1) + len(model.denominators)
    if xp is np:
        return numerator[:count]
    return numerator * (jnp.arange(len(numerator)) < count)[:, None, None]


def _step_std(factor: Array) -> Array:
    return root(jnp.sum(factor.cumsum(0) ** 2, axis=-1))


def _at_frequencies(function: Callable[[Array], Array], width: int, angles: Array) -> Array:
    """`function` of the phasors of each angle, which is never a large matrix at once."""
    lags = jnp.arange(width, dtype=angles.dtype)
    batch = min(len(angles), FREQUENCIES_AT_ONCE)
    return lax.map(lambda angle: function(jnp.exp(-1j * angle * lags)), angles, batch_size=batch)


def _transform(phasors: Array, responses: Array) -> Array:
    real, imaginary = (jnp.tensordot(x, responses, 1) for x in (phasors.real, phasors.imag))
    return lax.complex(real, imaginary)


def _transfer(responses: Array, angles: Array) -> Array:
    return _at_frequencies(lambda z: _transform(z, responses), len(responses), angles)


def _frequency_std(factor: Array, angles: Array) -> Array:
    def variance(phasors: Array) -> Array:
        moved = _transform(phasors, factor)
        return jnp.sum(moved.real**2 + moved.imag**2, axis=-1)

    return root(_at_frequencies(variance, len(factor), angles))


def _bode(responses: Array, factor: Array, angles: Array) -> Array:
    def polar(phasors: Array) -> Array:
        value = _transform(phasors, responses)
        turned = _transform(phasors, factor) * jnp.exp(-1j * jnp.angle(value))[..., None]
        sizes = (jnp.linalg.norm(x, axis=-1) for x in (turned.real, turned.imag))
        return jnp.stack([value, *sizes], axis=-1)

    return _at_frequencies(polar, len(factor), angles)
