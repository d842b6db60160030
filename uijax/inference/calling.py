"""The boundary between users' values and the pure core.

Given concrete arrays, a function is compiled, runs in float64 whatever `jax_enable_x64` says,
and returns NumPy arrays. Given tracers, it joins the caller's trace in the caller's precision.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from threadpoolctl import ThreadpoolController

from uijax.model.signals import is_traced

Result = TypeVar("Result")
SMALL = 2**12  # elements
_identity = jax.jit(lambda x: x)


def is_tracing(*values: Any) -> bool:
    """Whether values cannot be read: they are tracers, or their results would be."""
    return is_traced(values) or is_traced(_identity(False))


@cache
def compiler_options() -> dict[str, Any]:
    """Where XLA has them: its older CPU code generator, which compiles these programs twice as
    fast, and a schedule in plain order, since their operations are too small to share out."""
    options = {}
    for name in ("xla_cpu_use_fusion_emitters", "xla_cpu_enable_concurrency_optimized_scheduler"):
        with suppress(jax.errors.JaxRuntimeError):
            _identity.lower(False).compile({name: False})
            options[name] = False
    return options


@cache
def _thread_pools() -> ThreadpoolController:
    _nested(jnp.linalg.cholesky, split_static((np.eye(1),))[1], [np.eye(1)])  # loads LAPACK
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def eager_settings() -> Iterator[None]:
    """Float64, and one BLAS thread: on matrices this small, more fight XLA's own for the cores."""
    with jax.enable_x64(True), _thread_pools().limit(limits=1):
        yield


def _is_dynamic(leaf: Any) -> bool:
    return isinstance(leaf, np.ndarray | np.generic | float | jax.Array)


def split_static(tree: Any) -> tuple[list, Any]:
    """The arrays and floats of a tree, and a hashable account of the rest."""
    leaves, structure = jax.tree.flatten(tree)
    static = tuple(None if _is_dynamic(leaf) else (leaf,) for leaf in leaves)
    return [leaf for leaf, held in zip(leaves, static) if held is None], (structure, static)


def join_static(dynamic: list, account: Any) -> Any:
    arrays, (structure, static) = iter(dynamic), account
    return structure.unflatten(next(arrays) if held is None else held[0] for held in static)


@jax.tree_util.register_static
class Static:
    """Carries a value through `jit` untouched."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _run(function: Callable, account: Any, dynamic: list) -> tuple[list, Static]:
    with jax.default_matmul_precision("highest"):  # accelerators default to 10 bits or fewer
        arrays, rest = split_static(function(*join_static(dynamic, account)))
    return arrays, Static(rest)


def _run_packed(function: Callable, account: Any, dynamic: list) -> tuple[Array, list, Static]:
    """Small results leave in one buffer, since fetching each costs more than computing it."""
    arrays, rest = _run(function, account, dynamic)
    arrays = list(map(jnp.asarray, arrays))
    shapes = [a.shape if a.dtype == np.float64 and a.size <= SMALL else None for a in arrays]
    small = [jnp.zeros(0), *(a.ravel() for a, shape in zip(arrays, shapes) if shape is not None)]
    ends = np.cumsum([len(a) for a in small]).tolist()
    spans = map(slice, ends, ends[1:])
    places = [None if shape is None else (next(spans), shape) for shape in shapes]
    large = [array for array, shape in zip(arrays, shapes) if shape is None]
    return jnp.concatenate(small), large, Static((places, rest.value))


_nested = jax.jit(_run, static_argnums=(0, 1))


@cache
def _outermost() -> Callable:
    return jax.jit(_run_packed, static_argnums=(0, 1), compiler_options=compiler_options())


def call(function: Callable[..., Result], *arguments: Any) -> Result:
    """Run a module-level function; it compiles once for each structure of its arguments."""
    dynamic, account = split_static(arguments)
    if is_tracing(dynamic):
        arrays, rest = _nested(function, account, dynamic)
        return join_static(arrays, rest.value)
    with eager_settings():
        packed, large, rest = _outermost()(function, account, dynamic)
        packed, large, (places, held) = np.asarray(packed), map(np.asarray, large), rest.value
        arrays = [(packed[p[0]].reshape(p[1]) if p else next(large))[()] for p in places]
    return join_static(arrays, held)


def traceable(key: Any) -> Any:
    """A seed as an array, since each new Python integer would compile anew."""
    return np.int32(key % 2**31) if isinstance(key, int) else key


def as_key(key: Any) -> jax.Array:
    """A typed key from a key, a seed or None."""
    if key is None or (
        np.ndim(key) == 0 and not jax.dtypes.issubdtype(jnp.result_type(key), jax.dtypes.prng_key)
    ):
        return jax.random.key(0 if key is None else key)
    return key if np.ndim(key) == 0 else jax.random.wrap_key_data(key)


def map_lanes(function: Callable[..., Result]) -> Callable[..., Result]:
    """Map over the first axis: in turn on a CPU, where that is twice as fast, else at once."""
    if jax.default_backend() != "cpu":
        return jax.vmap(function)
    return lambda *arguments: jax.lax.map(lambda lane: function(*lane), arguments)
