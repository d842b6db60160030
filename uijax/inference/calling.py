"""The boundary between users' values and the pure core.

Given concrete arrays, a function is compiled, runs in float64 whatever `jax_enable_x64` says,
and returns NumPy arrays. Given tracers, it joins the caller's trace in the caller's precision.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from threading import Event
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from threadpoolctl import LibController, ThreadpoolController

from uijax.model.signals import is_traced

Result = TypeVar("Result")
DYNAMIC = (np.ndarray, np.generic, float, jax.Array)
SMALL = 2**12  # elements
CPU_OPTIONS: dict[str, Any] = {
    "xla_cpu_use_fusion_emitters": False,  # the older code generator compiles twice as fast
    "xla_backend_optimization_level": 1,  # a third faster again, and the programs are as quick
    "xla_cpu_enable_concurrency_optimized_scheduler": False,  # operations are too small to share
}
MOST_MAPPINGS = 45_000
_grown = Event()  # a program has been added since the mappings were counted
_nothing = jax.jit(lambda: False)


def is_tracing(*values: Any) -> bool:
    """Whether values cannot be read: they are tracers, or their results would be."""
    return is_traced(values) or isinstance(_nothing(), jax.core.Tracer)


@cache
def compiler_options() -> dict[str, Any]:
    """Those of `CPU_OPTIONS` that this XLA has, and that the user has not set."""
    options = {}
    for name, value in CPU_OPTIONS.items():
        if jax.default_backend() == "cpu" and name not in os.environ.get("XLA_FLAGS", ""):
            with suppress(jax.errors.JaxRuntimeError):
                _nothing.lower().compile({name: value})
                options[name] = value
    return options


@cache
def _thread_pools() -> list[LibController]:
    _nested(jnp.linalg.cholesky, split_static((np.eye(1),))[1], [np.eye(1)])  # loads LAPACK
    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextmanager
def eager_settings() -> Iterator[None]:
    """Float64, and one BLAS thread: on matrices this small, more fight XLA's own for the cores."""
    threaded = [(pool, count) for pool in _thread_pools() if (count := pool.num_threads) > 1]
    try:
        for pool, _ in threaded:
            pool.set_num_threads(1)
        with jax.enable_x64(True):
            yield
    finally:
        for pool, count in threaded:
            pool.set_num_threads(count)


def split_static(tree: Any) -> tuple[list, Any]:
    """The arrays and floats of a tree, and a hashable account of the rest."""
    leaves, structure = jax.tree.flatten(tree)
    static = tuple([None if isinstance(leaf, DYNAMIC) else (leaf,) for leaf in leaves])
    return [leaf for leaf, held in zip(leaves, static) if held is None], (structure, static)


def join_static(dynamic: list, account: Any) -> Any:
    arrays, (structure, static) = iter(dynamic), account
    return structure.unflatten([next(arrays) if held is None else held[0] for held in static])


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
    _grown.set()
    arrays, rest = _run(function, account, dynamic)
    small, large, end = [jnp.zeros(0)], [], 0
    places: list[tuple] = []
    for array in map(jnp.asarray, arrays):
        if array.size <= SMALL and array.dtype in (np.float64, np.int32):
            small.append(array.ravel().astype(float))
            places.append((slice(end, end := end + array.size), array.shape, array.dtype.type))
        else:
            large.append(array)
            places.append(())
    return jnp.concatenate(small), large, Static((places, rest.value))


_nested = jax.jit(_run, static_argnums=(0, 1))


@cache
def _outermost() -> Any:
    return jax.jit(_run_packed, static_argnums=(0, 1), compiler_options=compiler_options())


def make_room() -> None:
    """Forget the eager programs before they use up the process's memory mappings.

    A fit's program holds about 500. Linux allows 65,530, and past that the compiler crashes.
    """
    _grown.clear()
    mappings = Path("/proc/self/maps")
    if mappings.exists() and mappings.read_bytes().count(b"\n") > MOST_MAPPINGS:
        _outermost().clear_cache()


def call(function: Callable[..., Result], *arguments: Any) -> Result:
    """Run a module-level function; it compiles once for each structure of its arguments."""
    if not is_tracing(arguments):
        return call_eagerly(function, *arguments)
    dynamic, account = split_static(arguments)
    arrays, rest = _nested(function, account, dynamic)
    return join_static(arrays, rest.value)


def call_eagerly(function: Callable[..., Result], *arguments: Any) -> Result:
    """`call`, where it is known that nothing is being traced."""
    dynamic, account = split_static(arguments)
    with eager_settings():
        packed, large, rest = _outermost()(function, account, dynamic)
        packed, large, (places, held) = np.asarray(packed), map(np.asarray, large), rest.value
    if _grown.is_set():
        make_room()
    arrays = [p[2](packed[p[0]].reshape(p[1])) if p else next(large)[()] for p in places]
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
