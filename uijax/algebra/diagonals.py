"""Moving between a matrix and its diagonals by padding and reshaping.

Unlike gathers, these have transposes that are as cheap as they are.
"""

import jax.numpy as jnp
from jax import Array


def to_diagonals(matrix: Array, width: int) -> Array:
    """`result[..., i, d] = matrix[..., i, i + d]`; entries past the last column are arbitrary."""
    *batch, rows, columns = matrix.shape
    flat = jnp.pad(matrix.reshape(*batch, -1), [(0, 0)] * len(batch) + [(0, rows)])
    return flat.reshape(*batch, rows, columns + 1)[..., :width]


def from_diagonals(diagonals: Array, columns: int) -> Array:
    """The upper triangular matrix with these diagonals, cut off after `columns` columns."""
    *batch, rows, width = diagonals.shape
    padded = jnp.pad(diagonals, [(0, 0)] * (len(batch) + 1) + [(0, columns + 1 - width)])
    flat = padded.reshape(*batch, -1)[..., : rows * columns]
    return jnp.triu(flat.reshape(*batch, rows, columns))


def symmetric_blocks(diagonals: Array) -> Array:
    """The symmetric matrix whose block (a, b) has the upper diagonals `diagonals[a, b]`."""
    channels, _, size, _ = diagonals.shape
    upper = from_diagonals(diagonals, size) * (1 - jnp.eye(size, dtype=diagonals.dtype) / 2)
    half = upper.transpose(0, 2, 1, 3).reshape(channels * size, channels * size)
    return half + half.T
