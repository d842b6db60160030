"""The one Gaussian conditional: a linear regression in whitened coordinates.

With a prior `x = mean + root @ z` and `z` standard normal, the precision of `z` is
`I + root' gram root`. Its eigenvalues are at least one, so no covariance is ever inverted.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.linalg import solve_triangular

from uijax.algebra.convolution import materialized


class BlockDiagonal(NamedTuple):
    """A block-diagonal matrix; a one-dimensional block stands for a diagonal one."""

    blocks: tuple[Array, ...]

    @property
    def T(self) -> "BlockDiagonal":
        return BlockDiagonal(tuple(materialized(b.T) if b.ndim > 1 else b for b in self.blocks))

    def __matmul__(self, matrix: Array) -> Array:
        pieces = split(matrix, [block.shape[-1] for block in self.blocks])
        return jnp.concatenate(
            [b @ x if b.ndim > 1 else (x.T * b).T for b, x in zip(self.blocks, pieces)]
        )

    def congruence(self, matrix: Array) -> Array:
        """`self @ matrix @ self.T`."""
        pieces = split(self @ matrix, [block.shape[-1] for block in self.blocks], axis=1)
        return jnp.hstack([x @ b.T if b.ndim > 1 else x * b for b, x in zip(self.blocks, pieces)])


def split(array: Array, sizes: list[int], axis: int = 0) -> list[Array]:
    """Consecutive pieces of these sizes."""
    return jnp.split(array, np.cumsum(sizes)[:-1], axis)


def cholesky(matrix: Array) -> Array:
    return lax.linalg.cholesky(matrix, symmetrize_input=False)


def covariance_factor(lower: Array) -> Array:
    """The inverse transpose of a Cholesky factor: `U` such that the inverse is `U @ U.T`."""
    size = len(lower)
    if size <= 64:
        identity = jnp.eye(size, dtype=lower.dtype)
        return lax.linalg.triangular_solve(lower, identity, lower=True, transpose_a=True)
    # By halves, since a solve against the identity wastes two thirds of its work on zeros.
    half = size // 2
    first, last = covariance_factor(lower[:half, :half]), covariance_factor(lower[half:, half:])
    corner = -(first @ lower[half:, :half].T) @ last
    return jnp.block([[first, corner], [jnp.zeros_like(corner.T), last]])


def prior_root(spread: Array) -> Array:
    """A square root of a prior, given as log variances or as a covariance matrix."""
    if spread.ndim == 1:
        return jnp.exp(spread / 2)
    eps, variances = float(jnp.finfo(spread.dtype).eps), jnp.diag(spread)
    # Relative to each variance, so that a fast decay keeps its small entries.
    jitter = max(eps**0.75, 2 * len(spread) * eps) * variances + eps**2 * variances.max()
    return cholesky(spread + jnp.diag(jitter))


class Regression(NamedTuple):
    """The squared error `x'(gram)x - 2 x'(projection) + squares`."""

    gram: Array
    projection: Array
    squares: Array

    def scaled(self, factor: Array) -> "Regression":
        return Regression(*(factor * part for part in self))


class Conditional(NamedTuple):
    """The posterior of the whitened coordinates of a regression with unit noise."""

    regression: Regression
    root: BlockDiagonal
    lower: Array  # Cholesky factor of the precision
    factor: Array  # the covariance is factor @ factor.T
    mean: Array
    misfit: Array  # the least value of the squared error plus the squared norm

    @property
    def log_determinant(self) -> Array:
        """Of the precision."""
        return 2 * jnp.log(jnp.diag(self.lower)).sum()

    @property
    def determined(self) -> Array:
        """For each coordinate, the share of its prior variance that the data remove."""
        return 1 - jnp.sum(self.factor**2, axis=1)

    @property
    def expected_error(self) -> Array:
        return self.misfit - self.mean @ self.mean + self.determined.sum()

    @property
    def divergence(self) -> Array:
        """Kullback-Leibler divergence from the prior."""
        return (self.mean @ self.mean - self.determined.sum() + self.log_determinant) / 2

    def fluctuation(self, standard_normal: Array) -> Array:
        """A zero-mean draw; cheaper than forming `factor`."""
        return solve_triangular(self.lower, standard_normal, lower=True, trans="T")


def condition(regression: Regression, spreads: tuple[Array, ...]) -> Conditional:
    """Condition a block-diagonal, zero-mean prior on a regression."""
    if all(spread.ndim == 1 for spread in spreads):
        spreads = (jnp.concatenate(spreads),)
    root = BlockDiagonal(tuple(map(prior_root, spreads)))
    transposed = root.T
    gram = transposed.congruence(regression.gram)
    lower = cholesky(gram + jnp.eye(len(gram), dtype=gram.dtype))
    half = solve_triangular(lower, transposed @ regression.projection, lower=True)
    mean = solve_triangular(lower, half, lower=True, trans="T")
    return Conditional(
        regression, root, lower, covariance_factor(lower), mean, regression.squares - half @ half
    )
