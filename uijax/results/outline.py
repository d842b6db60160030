"""What the rest of this package needs to know of a model, in plain values."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from uijax.inference.calling import call
from uijax.model.inputs import Filtered, Input, Known, Stationary, Subspace
from uijax.model.kernels import Sum
from uijax.model.model import Model
from uijax.model.noise import Autoregressive, Student
from uijax.model.nonlinearities import Polynomial
from uijax.model.parametric import TwoLimits
from uijax.model.systems import Rational

if TYPE_CHECKING:
    from uijax.results.fit import Fit


class Outline(eqx.Module):
    """Its fields are part of the format of a saved fit: add to them, and rename none.

    It stands in for the model of a loaded fit whose own model could not be stored.
    """

    problem: str = eqx.field(static=True)  # as the command line's --model spells it
    offset: bool = eqx.field(static=True)
    drift: int = eqx.field(static=True)
    initial: str = eqx.field(static=True)
    noise: str = eqx.field(static=True)
    kernel: str | None = eqx.field(static=True)
    knots: int | None = eqx.field(static=True)
    nonlinearity: str | None = eqx.field(static=True)
    delay: Any
    denominators: Any  # (order, inputs) of a rational mean, without the leading one; or None
    noise_denominator: Any  # of autoregressive noise, likewise
    noise_degrees: Any  # of Student's t
    corners: Any  # (inputs, 2) of a saturation or a dead zone
    lacks: str | None = eqx.field(static=True, default=None)  # why it stands in for the model


def outline(fit: Fit) -> Outline:
    """Of a fit that has a model of its own."""
    model: Model | Outline = fit.model
    if isinstance(model, Outline):
        return model
    system, prior, noise = model.system, model.input, model.noise
    rational = isinstance(system.mean, tuple) and isinstance(system.mean[0], Rational)
    problem = _problem(prior, fit)
    return Outline(
        problem="output-error" if problem == "fir" and rational and not system.kernel else problem,
        offset=model.offset,
        drift=model.drift,
        initial=model.initial,
        noise=type(noise).__name__,
        kernel=_kernel_name(system.kernel[0]) if isinstance(system.kernel, tuple) else None,
        knots=system.knots,
        nonlinearity=None if fit.curve is None else _nonlinearity_name(prior),
        delay=system.delay,
        denominators=call(_denominators, system.mean) if rational else None,
        noise_denominator=noise.denominator if isinstance(noise, Autoregressive) else None,
        noise_degrees=call(_degrees, noise) if isinstance(noise, Student) else None,
        corners=[f.parameters for f in prior.functions] if isinstance(prior, TwoLimits) else None,
    )


def _problem(prior: Input, fit: Fit) -> str:
    if isinstance(prior, Filtered):
        return "cascade"
    if fit.curve is not None:
        return "hammerstein"
    if isinstance(prior, Subspace) or (fit.data.input is None and fit.data.measured is None):
        return "blind"
    if isinstance(prior, Stationary):
        return "errors-in-variables"
    return "fir" if isinstance(prior, Known) else "other"


def _kernel_name(kernel: Any) -> str:
    if isinstance(kernel, Sum):
        return " + ".join(map(_kernel_name, kernel.terms))
    return type(kernel).__name__


def _nonlinearity_name(prior: Input) -> str:
    return type(prior).__name__ + (f"({prior.degree})" if isinstance(prior, Polynomial) else "")


def _denominators(means: tuple[Rational, ...]) -> Array:
    columns = [mean.polynomials(np.int32(1))[1] for mean in means]  # type: ignore[arg-type]
    order = max(map(len, columns))
    return jnp.stack([jnp.pad(column, (0, order - len(column))) for column in columns], axis=1)


def _degrees(noise: Student) -> Array:
    return noise.degrees
