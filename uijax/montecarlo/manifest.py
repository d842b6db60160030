"""The account of a study that is stored with its results, and tells whether it has changed."""

import dataclasses
import hashlib
import platform
from collections.abc import Iterator, Mapping
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from types import CodeType, FunctionType, MethodType
from typing import Any

import jax
import numpy as np

from uijax.montecarlo.devices import hardware
from uijax.montecarlo.study import Study

FORMAT = 1
DEEPEST = 12
LIBRARIES = ("uijax", "jax", "jaxlib", "equinox", "optax", "numpy", "scipy")


def manifest(study: Study) -> dict[str, Any]:
    """`study` holds all that the numbers depend on; the rest may differ when a study resumes."""
    defining = ("runs", "seed", "precision", "cases", "estimators", "score")
    return {
        "format": FORMAT,
        "title": study.title,
        "study": {name: described(getattr(study, name)) for name in defining},
        "config": study.source,
        "published": described(study.published),
        "versions": {name: _version(name) for name in LIBRARIES}
        | {"python": platform.python_version()},
        "hardware": hardware(),
    }


def _version(library: str) -> str:
    try:
        return version(library)
    except PackageNotFoundError:
        return "unknown"


def differences(old: Any, new: Any, path: str = "") -> Iterator[str]:
    """The dotted keys at which two accounts differ."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            yield from differences(old.get(key), new.get(key), f"{path}.{key}".lstrip("."))
    elif old != new:
        yield path


def described(value: Any, depth: int = 0) -> Any:
    """A value as plain data that is the same in every process."""

    def inner(part: Any) -> Any:
        return described(part, depth + 1)

    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float):
        return float(value) if np.isfinite(value) else str(value)
    if isinstance(value, jax.Array | np.ndarray | np.generic):
        keyed = jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key)
        array = np.asarray(jax.random.key_data(value) if keyed else value)  # type: ignore[arg-type]
        return inner(array.tolist()) if array.size <= 16 else _digest(array.tobytes())
    if isinstance(value, complex | bytes | range | type):
        return repr(value)
    if depth < DEEPEST:
        if isinstance(value, Mapping):
            return {str(key): inner(part) for key, part in value.items()}
        if isinstance(value, list | tuple):
            return list(map(inner, value))
        if isinstance(value, partial):
            return inner([value.func, value.args, value.keywords])
        if isinstance(value, MethodType):
            return inner([value.__func__, value.__self__])
        if dataclasses.is_dataclass(value):
            fields = {f.name: inner(getattr(value, f.name)) for f in dataclasses.fields(value)}
            return _instance(value, fields, depth)
        if isinstance(value, FunctionType):
            return _function(value, depth)
        if hasattr(value, "__wrapped__"):  # by jit
            return inner(value.__wrapped__)
        if callable(value) and hasattr(value, "__dict__"):
            return _instance(value, inner(vars(value)), depth)
    return type(value).__name__


def _is_users(value: Any) -> bool:
    return (value.__module__ or "").split(".")[0] not in LIBRARIES


def _instance(value: Any, fields: Any, depth: int) -> dict[str, Any]:
    account = {"type": type(value).__name__} | fields
    if callable(value) and _is_users(type(value)):
        account["call"] = described(type(value).__call__, depth + 1)
    return account


def _function(function: FunctionType, depth: int) -> Any:
    """Its name and what it closes over; for a user's, also its code and the globals it reads."""
    account: dict[str, Any] = {
        "function": function.__qualname__,
        "holds": [cell.cell_contents for cell in function.__closure__ or ()],
    }
    if _is_users(function):
        code = list(_code(function.__code__))
        read = {name: function.__globals__.get(name) for name in code if isinstance(name, str)}
        account |= {
            "code": _digest(repr(described(code)).encode()),
            "defaults": [function.__defaults__, function.__kwdefaults__],
            "globals": {k: v for k, v in read.items() if v is not None and v is not function},
        }
    return described(account, depth + 1)


def _code(code: CodeType) -> Iterator[Any]:
    yield from (code.co_code, *code.co_names)
    for constant in code.co_consts:
        yield from _code(constant) if isinstance(constant, CodeType) else [[constant]]


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
