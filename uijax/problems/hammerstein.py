"""A static nonlinearity in front of a linear system: section 6.3 of the thesis."""

from typing import Any, Unpack

import equinox as eqx
import jax

from uijax.model.inputs import Expansion, Input
from uijax.model.nonlinearities import Basis, GaussianProcess, SquaredExponential
from uijax.model.parametric import Parametric
from uijax.problems.identify import identify, read, with_input
from uijax.problems.options import Options
from uijax.results.fit import Fit

DEFAULT = GaussianProcess()


def hammerstein(
    u: Any, y: Any, nonlinearity: Any = None, order: int | None = None, **options: Unpack[Options]
) -> Fit:
    """Identify `y = g * f(u)`.

    Args:
        nonlinearity: A Gaussian process if left out; or `Polynomial(degree)`, `Saturation()`,
            `DeadZone()`, a basis (a list of functions, or one that returns a vector), or an
            Equinox module whose parameters are learned.
        order: Makes the linear system a transfer function with this many poles.
    """
    data = read(("y", "u", ""), (y, u, None), options)
    if nonlinearity is None:
        nonlinearity = SquaredExponential() if options.get("method") == "map-cv" else DEFAULT
    return identify(with_input(_as_prior(nonlinearity)), data, options, order)


def _as_prior(nonlinearity: Any) -> Input:
    if isinstance(nonlinearity, Expansion | Parametric):
        return nonlinearity
    if isinstance(nonlinearity, eqx.Module) and callable(nonlinearity):
        leaves = jax.tree.leaves(nonlinearity)
        if any(isinstance(leaf, float) or eqx.is_inexact_array(leaf) for leaf in leaves):
            return Parametric(nonlinearity)
    if (callable(nonlinearity) and not isinstance(nonlinearity, type)) or isinstance(
        nonlinearity, list | tuple
    ):
        return Basis(nonlinearity)
    raise TypeError(
        "nonlinearity must be Polynomial(degree), Saturation(), DeadZone(), a basis of functions "
        f"or an Equinox module, not {nonlinearity!r}"
    )
