"""Newton's step on the evidence of one Gaussian regression, in its prior's hyperparameters.

Let `m` be the whitened posterior mean, `Q` the identity less the whitened covariance, and `D_i`
the whitened derivative of the prior covariance. Minus twice the log evidence has

    gradient  tr(D_i (Q - mm'))
    Hessian   tr(D_ij (Q - mm')) - tr(Q D_i Q D_j) + 2 m' D_i Q D_j m

and autodiff supplies the derivatives of the kernel.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.linalg import block_diag, solve_triangular

from uijax.algebra.gaussian import Conditional
from uijax.model.kernels import Kernel
from uijax.model.parameters import flatten

LONGEST_STEP = 2.0  # along any principal direction


class Proposal(NamedTuple):
    priors: tuple[Kernel, ...]
    promised: Array  # the predicted gain in log evidence
    log_noise_factor: Array
    hessian: Any = None  # of minus twice the log evidence, in the learned parameters
    pulls: Any = None  # the `D_i m`


def capped_newton(gradient: Array, hessian: Array, cap: float = LONGEST_STEP) -> Array:
    """A descent step, even where the Hessian is indefinite or singular."""
    values, vectors = jnp.linalg.eigh(lax.stop_gradient(hessian))
    floor = float(jnp.finfo(values.dtype).eps) ** 0.5
    return -vectors @ jnp.clip(gradient @ vectors / jnp.maximum(jnp.abs(values), floor), -cap, cap)


def propose(
    priors: tuple[Kernel, ...],
    positions: tuple[Array, ...],
    conditional: Conditional,
    count: Array | None = None,
) -> Proposal:
    """Given the `count` of samples, the noise variance is profiled out as well."""
    mean, factor = conditional.mean, conditional.factor
    identity = jnp.eye(len(mean), dtype=mean.dtype)
    removed = identity - factor @ factor.T
    sizes = [jax.eval_shape(p.spread, where).shape[0] for p, where in zip(priors, positions)]
    blocks = [slice(end - size, end) for end, size in zip(np.cumsum(sizes), sizes)]
    learned = [i for i, prior in enumerate(priors) if prior.learned]
    promised = log_factor = jnp.zeros((), mean.dtype)
    if count is not None:
        held = np.repeat([not prior.learned for prior in priors], sizes)
        misfit = conditional.misfit - jnp.sum(held * mean**2)
        count = jnp.maximum(count - jnp.sum(held * jnp.diag(removed)), 1e-3)
        ratio = misfit / count
        mean, log_factor = mean / jnp.sqrt(ratio), jnp.log(ratio)
        promised = count * (ratio - 1 - log_factor) / 2
    if not learned:
        return Proposal(priors, promised, log_factor)

    parts = []
    for i in learned:
        own, root = blocks[i], conditional.root.blocks[min(i, len(conditional.root.blocks) - 1)]
        slope = removed[own, own] - jnp.outer(mean[own], mean[own])
        parts.append(_derivatives(priors[i], positions[i], root, slope))
    tangents, gradients, curvatures = zip(*parts)
    after = [len(mean) - block.stop for block in blocks]
    if all(tangent.ndim == 2 for tangent in tangents):
        diagonals = jnp.vstack(
            [jnp.pad(t, [(0, 0), (blocks[i].start, after[i])]) for i, t in zip(learned, tangents)]
        )
        moved, traces = diagonals * mean, diagonals @ removed**2 @ diagonals.T
    else:
        products, pulls = [], []
        for i, t in zip(learned, tangents):
            rows = jnp.hstack([removed[blocks[i]], mean[blocks[i], None]])
            product = t @ rows if t.ndim == 3 else t[:, :, None] * rows
            product = jnp.pad(product, [(0, 0), (blocks[i].start, after[i]), (0, 0)])
            products.append(product[..., :-1])
            pulls.append(product[..., -1])
        stacked, moved = jnp.concatenate(products), jnp.concatenate(pulls)
        traces = jnp.einsum("iab,jba->ij", stacked, stacked)
    gradient = jnp.concatenate(gradients)
    hessian = block_diag(*curvatures) - traces + 2 * moved @ removed @ moved.T
    if count is not None:
        shrink = moved @ mean / count
        hessian -= count * jnp.outer(shrink, shrink)
    step = capped_newton(gradient, hessian)
    if count is not None:
        log_factor += jnp.clip(-shrink @ step, -LONGEST_STEP, LONGEST_STEP)
    flat, rebuild = flatten([priors[i] for i in learned])
    new = dict(zip(learned, rebuild(flat + step)))
    proposed = tuple(new[i].scaled(log_factor) if i in new else p for i, p in enumerate(priors))
    return Proposal(proposed, promised - gradient @ step / 4, log_factor, hessian, moved)


def _derivatives(prior: Kernel, positions: Array, root: Array, slope: Array) -> tuple[Array, ...]:
    """The `D_i` of one block, its gradient, and the first term of its Hessian."""
    flat, rebuild = flatten(prior)

    def spread(flat: Array) -> Array:
        return rebuild(flat).spread(positions)

    tangents = jnp.moveaxis(jax.jacfwd(spread)(flat), -1, 0)
    if tangents.ndim == 2:
        slope = jnp.diag(slope)
        seconds = jnp.einsum("k,kij->ij", slope, jax.jacfwd(jax.jacfwd(spread))(flat))
        return tangents, tangents @ slope, seconds + tangents * slope @ tangents.T
    inverse = solve_triangular(root, jnp.eye(len(root), dtype=root.dtype), lower=True)
    whitened, pulled_back = inverse @ tangents @ inverse.T, inverse.T @ slope @ inverse
    seconds = jax.hessian(lambda flat: jnp.vdot(spread(flat), pulled_back))(flat)
    return whitened, jnp.tensordot(whitened, slope), seconds
