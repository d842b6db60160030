"""Read the numeric variables of a MATLAB file as columns."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from .table import Column, Table, TableError


def read_matlab(path: Path, wanted: Sequence[str]) -> Table:
    from scipy.io import loadmat

    try:
        with path.open("rb") as file:
            variables = loadmat(file, simplify_cells=True)
    except NotImplementedError as error:
        raise TableError("MATLAB 7.3 files are not read; save it with save(..., '-v7')") from error
    except Exception as error:  # SciPy has no one exception for a damaged file
        raise TableError(f"not a readable MATLAB file ({error})") from error
    vectors = list(_vectors(variables))
    if not vectors:
        raise TableError("no real vectors or matrices; save tables and objects as plain arrays")

    def take(indices: Sequence[int]) -> list[Column]:
        chosen = [vectors[index] for index in indices]
        if len({len(vector) for _, vector in chosen}) > 1:
            lengths = ", ".join(f"{name} has {len(vector)}" for name, vector in chosen)
            raise TableError(f"the variables differ in their number of samples: {lengths}")
        return [
            Column(name, _as_text(vector), range(1, len(vector) + 1), "element")
            for name, vector in chosen
        ]

    names = [name for name, _ in vectors]
    return Table(names, [""] * len(names), [_as_text(v[:10]) for _, v in vectors], take)


def _vectors(variables: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    for name, value in variables.items():
        if isinstance(value, dict):
            yield from _vectors(value, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and value.size > 1:
            if name.startswith("__"):
                continue
            if value.ndim == 1:
                yield prefix + name, value
            elif value.ndim == 2:
                channels = value.T if value.shape[0] >= value.shape[1] else value
                yield from ((f"{prefix}{name}:{k}", row) for k, row in enumerate(channels, 1))


def _as_text(vector: np.ndarray) -> list[str]:
    return list(map(repr, vector.astype(float).tolist()))
