"""A function compiled over lanes, and its run on every device."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from uijax.inference.calling import (
    Static,
    compiler_options,
    eager_settings,
    join_static,
    make_room,
    map_lanes,
    split_static,
)
from uijax.model.signals import is_traced
from uijax.montecarlo import devices

SLICES_PER_THREAD = 4  # a thread that meets slow fits then takes fewer slices
KEPT_PROGRAMS = 32
SHARED, SPLIT = PartitionSpec(), PartitionSpec("lanes")


class ClosesOverTracer(Exception):
    """The function uses a value that the caller is transforming, so it cannot be compiled alone."""


class _Key(eqx.Module):
    """A PRNG key as plain integers, which NumPy can slice and join."""

    data: Any
    implementation: Any = eqx.field(static=True)


def flattened(tree: Any) -> tuple[list, Any]:
    """`split_static`, with keys as integers."""

    def plain(leaf: Any) -> Any:
        if isinstance(leaf, jax.Array) and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key):
            return _Key(jax.random.key_data(leaf), jax.random.key_impl(leaf))
        return leaf

    return split_static(jax.tree.map(plain, tree))


def rebuilt(arrays: list, account: Any) -> Any:
    """The inverse of `flattened`."""

    def is_key(node: Any) -> bool:
        return isinstance(node, _Key)

    def typed(node: Any) -> Any:
        if is_key(node):
            return jax.random.wrap_key_data(node.data, impl=node.implementation)
        return node

    return jax.tree.map(typed, join_static(arrays, account), is_leaf=is_key)


def _over_lanes(function: Any, arguments: Any) -> Callable[[list, list], tuple[list, Static]]:
    """From the accounts of a function and its arguments, a map of arrays to stacked arrays."""

    def mapped(shared: list, stacked: list) -> tuple[list, Static]:
        def lane(*arrays: Any) -> tuple[list, Static]:
            results, rest = flattened(rebuilt(shared, function)(*rebuilt(list(arrays), arguments)))
            return results, Static(rest)

        with jax.default_matmul_precision("highest"):
            return map_lanes(lane)(*stacked)

    return mapped


def run_in_trace(function: Callable, arguments: tuple) -> Any:
    """Join the caller's transformation, in its precision and on its devices."""
    (shared, own), (stacked, account) = flattened(function), flattened(arguments)
    results, rest = _over_lanes(own, account)(shared, list(map(jax.numpy.asarray, stacked)))
    return rebuilt(results, rest.value)


class Signature(NamedTuple):
    """All that a compiled program depends on."""

    function: Any  # accounts, from `flattened`
    arguments: Any
    shared: tuple  # the shape and type of each of the function's own arrays
    stacked: tuple  # and of each argument's, in one call
    float64: bool


class Job:
    """A function and concrete stacked arguments, laid out for the devices."""

    def __init__(self, function: Callable, arguments: tuple, float64: bool) -> None:
        (shared, own), (stacked, account) = flattened(function), flattened(arguments)
        with jax.enable_x64(float64):
            self.shared, self.stacked = (list(map(_on_host, x)) for x in (shared, stacked))
        self.lanes = len(self.stacked[0])
        slices = SLICES_PER_THREAD * devices.threads() if devices.threads() > 1 else 1
        self.slice = -(-self.lanes // (slices * jax.device_count())) * jax.device_count()
        self.signature = Signature(
            own,
            account,
            tuple((x.shape, x.dtype) for x in self.shared),
            tuple(((self.slice, *x.shape[1:]), x.dtype) for x in self.stacked),
            float64,
        )

    def run(self, program: Any = None) -> Any:
        """The results, stacked in NumPy arrays. `program` is `compiled(self.signature)`."""
        program = program or compiled(self.signature)

        def run_slice(start: int) -> tuple[list, Static]:
            stacked = [_sliced(x, start, self.slice) for x in self.stacked]
            with jax.enable_x64(self.signature.float64):  # a setting of each thread
                results, rest = program(_placed(self.shared, SHARED), _placed(stacked, SPLIT))
                return [_gathered(x)[: self.lanes - start] for x in results], rest

        starts = range(0, self.lanes, self.slice)
        with eager_settings():
            if len(starts) == 1:
                results, rest = run_slice(0)
            else:
                with ThreadPoolExecutor(devices.threads()) as pool:
                    slices, (rest, *_) = zip(*pool.map(run_slice, starts))
                results = [np.concatenate(parts) for parts in zip(*slices)]
        return rebuilt(results, rest.value)


@lru_cache(KEPT_PROGRAMS)
def compiled(signature: Signature) -> Any:
    mapped, several = _over_lanes(signature.function, signature.arguments), jax.device_count() > 1
    if several:
        # The check of varying axes refuses a loop that starts from a constant.
        mapped = jax.shard_map(
            mapped, mesh=_mesh(), in_specs=(SHARED, SPLIT), out_specs=SPLIT, check_vma=False
        )

    def described(arrays: tuple, spec: PartitionSpec) -> list:
        sharding = NamedSharding(_mesh(), spec) if several else None
        return [jax.ShapeDtypeStruct(*array, sharding=sharding) for array in arrays]

    make_room()
    jitted = jax.jit(mapped)
    arguments = described(signature.shared, SHARED), described(signature.stacked, SPLIT)
    with jax.enable_x64(signature.float64):
        if is_traced(jax.make_jaxpr(jitted)(*arguments).consts):
            raise ClosesOverTracer
        return jitted.lower(*arguments).compile(compiler_options())


def _mesh() -> Mesh:
    return Mesh(np.array(jax.devices()), ("lanes",))


def _on_host(leaf: Any) -> np.ndarray:
    array = np.asarray(leaf)
    return array.astype(jax.dtypes.canonicalize_dtype(array.dtype), copy=False)


def _sliced(array: np.ndarray, start: int, size: int) -> np.ndarray:
    """Past the end the last lane is repeated: unlike zeros, it is a sound problem."""
    if start + size <= len(array):
        return array[start : start + size]
    return array.take(np.arange(start, start + size), axis=0, mode="clip")


def _placed(arrays: list[np.ndarray], spec: PartitionSpec) -> list:
    if jax.device_count() == 1:
        return arrays
    sharding = NamedSharding(_mesh(), spec)
    return [jax.make_array_from_callback(x.shape, sharding, x.__getitem__) for x in arrays]


def _gathered(array: jax.Array) -> np.ndarray:
    if array.is_fully_addressable:
        return np.asarray(array)
    from jax.experimental.multihost_utils import process_allgather

    return process_allgather(array, tiled=True)
