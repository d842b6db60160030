"""What is unknown of a kernel's hyperparameters, as more covariance of its coordinates."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from uijax.algebra.gaussian import Conditional, Regression, condition
from uijax.inference import newton_step
from uijax.inference.driver import Evaluation, ascend
from uijax.inference.implicit import constant
from uijax.inference.system_half import spreads
from uijax.model.kernels import Kernel
from uijax.model.parameters import flatten

REACH = 3.0  # in standard deviations: the bands must hold at the edge of the likely kernels
LARGEST_DEVIATION = 0.8  # of a hyperparameter that the data leave open


def widened(
    priors: tuple[Kernel, ...], positions: tuple[Array, ...], conditional: Conditional
) -> Array:
    """A covariance factor of the coordinates, under Laplace's approximation for the kernels.

    Their spread moves the posterior mean, and raises the expected prior variance.
    """
    if not any(prior.learned for prior in priors):
        return conditional.root @ conditional.factor
    proposal = newton_step.propose(priors, positions, conditional)
    values, vectors = jnp.linalg.eigh(lax.stop_gradient(proposal.hessian))
    deviations = vectors / jnp.sqrt(jnp.abs(values) / 2 + LARGEST_DEVIATION**-2)
    flat, rebuild = flatten([prior for prior in priors if prior.learned])

    def spreads_at(change: Array) -> tuple[Array, ...]:
        moved = iter(rebuild(flat + change))
        return spreads(tuple(next(moved) if p.learned else p for p in priors), positions)

    # A point to either side along each principal direction.
    points = REACH * jnp.vstack([deviations.T, -deviations.T])
    averages = tuple(
        jax.nn.logsumexp(stack, axis=0, b=1 / len(stack)) if stack.ndim == 2 else stack.mean(0)
        for stack in jax.vmap(spreads_at)(points)
    )
    wide = condition(conditional.regression, averages)
    shifts = conditional.factor @ (conditional.factor.T @ (proposal.pulls.T @ deviations))
    # Where the noise is at rounding level, a wider prior may not factor.
    factor = finite_or(wide.root @ wide.factor, conditional.root @ conditional.factor)
    return jnp.hstack([factor, conditional.root @ shifts])


def finite_or(value: Array, otherwise: Array | float) -> Array:
    return jnp.where(jnp.isfinite(value).all(), value, otherwise)


def relearned(
    priors: tuple[Kernel, ...], positions: tuple[Array, ...], regression: Regression
) -> tuple[Kernel, ...]:
    """The kernels with the highest evidence in a regression, roughly."""
    first, rebuild = flatten(constant(priors))
    regression = constant(regression)

    def evaluate(flat: Array, _: None) -> Evaluation:
        conditional = condition(regression, spreads(rebuild(flat), positions))
        proposal = newton_step.propose(rebuild(flat), positions, conditional)
        evidence = -(conditional.misfit + conditional.log_determinant) / 2
        rounding = 10 * jnp.finfo(flat.dtype).eps * jnp.abs(evidence)
        return Evaluation(
            evidence, rounding, proposal.promised, flat, flatten(proposal.priors)[0], None, flat
        )

    outcome = ascend(
        jax.jit(evaluate), first, None, tolerance=0.05, capacity=15, patience=0, accelerate=False
    )
    change = jnp.where(jnp.isfinite(outcome.state.objective), outcome.state.result - first, 0)
    return rebuild(flatten(priors)[0] + change)
