"""Derivatives of a solution in the data and the model, by the implicit function theorem."""

from collections.abc import Callable
from functools import partial
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.flatten_util import ravel_pytree

from uijax.algebra.gaussian import split
from uijax.inference.design import Design
from uijax.inference.driver import iterate, verdict
from uijax.inference.method import Method, Solution, holding
from uijax.inference.sweep import precompute, sweep
from uijax.model.parameters import flatten

MOST_TERMS = 1000


def constant(tree: Any) -> Any:
    """The tree, hidden from autodiff."""
    return jax.tree.map(lambda x: lax.stop_gradient(x) if eqx.is_inexact_array(x) else x, tree)


def differentiable(method: Method, design: Design, solution: Solution) -> Solution:
    """The solution itself, but with the derivatives of the fixed point that it is."""
    arrays, static = eqx.partition(design, eqx.is_array)

    @jax.custom_jvp
    def identity(arrays: Any, solution: Solution) -> Solution:
        return solution

    @identity.defjvp
    @jax.default_matmul_precision("highest")
    def tangent(primals: tuple, tangents: tuple) -> tuple[Solution, Solution]:
        (arrays, solution), ascent = primals, method.fixed_point()
        if ascent is None:
            raise TypeError(
                f"{type(method).__name__} is random, so its fit has no derivative; "
                'use method="variational"'
            )

        def update(point: tuple, arrays: Any) -> tuple[tuple, Solution]:
            design = eqx.combine(arrays, static)
            given, rule = design.model.hyperparameters(), method.rule(design.model)
            hyper = holding(flatten(given)[1](point[0]), given)
            one_step = rule._replace(inner_steps=rule.inner_steps and 0)
            held = constant({name: getattr(point[1], name) for name in ("centring", "anchor")})
            found = sweep(design, precompute(design), one_step, hyper, point[1]._replace(**held))
            proposal = flatten(holding(ascent.propose(design, hyper, found)[0], given))[0]
            return (proposal, found.beliefs), Solution(flatten(hyper)[0], found)

        point = solution.hyperparameters, solution.found.beliefs
        pushed = jax.jvp(lambda arrays: update(point, arrays)[0], (arrays,), (tangents[0],))[1]
        feedback = jax.linearize(lambda point: update(point, arrays)[0], point)[1]

        right, unravel = ravel_pytree(pushed)
        solve = partial(_neumann, sizes=[leaf.size for leaf in jax.tree.leaves(pushed)])

        def residual(x: Array) -> Array:
            return x - ravel_pytree(feedback(unravel(x)))[0]

        moved = unravel(lax.custom_linear_solve(residual, right, solve, solve))
        return solution, jax.jvp(lambda *x: update(*x)[1], (point, arrays), (moved, tangents[0]))[1]

    return identity(arrays, solution)


def _neumann(residual: Callable[[Array], Array], right: Array, sizes: list[int]) -> Array:
    """Solve `residual(x) = right` by the iteration whose convergence the fit has just shown.

    Each piece of these `sizes` has its own units, and must settle on its own.
    """
    info = jnp.finfo(right.dtype)

    def norms(x: Array) -> Array:
        return jnp.stack([jnp.linalg.norm(piece) for piece in split(x, sizes)])

    def step(x: Array) -> tuple[Array, Array, Array]:
        change = right - residual(x)
        size = jnp.max(norms(change) / (norms(x + change) + info.tiny))
        return x + change, size, verdict(jnp.isfinite(size), size < info.eps**0.5)

    return iterate(step, right, MOST_TERMS, right.dtype).state
