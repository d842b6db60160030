"""Models as plain values, class by class. Only uijax's own classes are written or built."""

import dataclasses
import importlib
import pkgutil
from functools import cache
from typing import Any

import equinox as eqx
import jax
import numpy as np

import uijax.model
from uijax.inference.beliefs import Beliefs
from uijax.model.parameters import replace
from uijax.model.parametric import DeadZone, Parametric, Saturation

FUNCTIONS = {"Saturation": Saturation.shape, "DeadZone": DeadZone.shape}


class Unstorable(Exception):
    """A part is code, or is laid out differently in this release. The message names it."""


@cache
def own_classes() -> dict[str, type]:
    names = [f"uijax.model.{module.name}" for module in pkgutil.iter_modules(uijax.model.__path__)]
    return {"Beliefs": Beliefs} | {
        value.__name__: value
        for name in names
        for value in vars(importlib.import_module(name)).values()
        if isinstance(value, type) and issubclass(value, eqx.Module) and value.__module__ == name
    }


def encode(part: Any) -> Any:
    if part is None or isinstance(part, bool | int | float | str | np.ndarray | np.generic):
        return part
    if isinstance(part, jax.Array):
        return np.asarray(part)
    if type(part) in (tuple, list):
        return [encode(item) for item in part]
    kind = type(part)
    if own_classes().get(kind.__name__) is kind:
        if isinstance(part, Parametric):
            part = replace(part, optimizer=None)  # it has done its work
        fields = {name: encode(getattr(part, name)) for name in _defaults(kind)}
        return {"class": kind.__name__, "fields": fields}
    for name, function in FUNCTIONS.items():
        if part is function:
            return {"function": name}
    raise Unstorable(f"your own {getattr(part, '__name__', kind.__name__)}")


def decode(value: Any) -> Any:
    """Constructors are bypassed, as they are when JAX rebuilds a tree."""
    if isinstance(value, list):
        return tuple(map(decode, value))
    if not isinstance(value, dict):
        return value
    if value.get("function") in FUNCTIONS:
        return FUNCTIONS[value["function"]]
    kind = own_classes().get(value.get("class", ""))
    changed = Unstorable(f"its {value.get('class', 'function')}, which this release cannot rebuild")
    if kind is None:
        raise changed
    defaults = _defaults(kind)
    fields = defaults | {name: decode(field) for name, field in value["fields"].items()}
    if len(fields) > len(defaults) or any(x is dataclasses.MISSING for x in fields.values()):
        raise changed
    if issubclass(kind, tuple):
        return kind(**fields)
    part: Any = object.__new__(kind)
    for name, field in fields.items():
        object.__setattr__(part, name, field)
    return part


def _defaults(kind: Any) -> dict[str, Any]:
    """Every field of a class, with the value that it takes if an older file lacks it."""
    if issubclass(kind, tuple):
        named: Any = kind
        return {
            name: named._field_defaults.get(name, dataclasses.MISSING) for name in named._fields
        }
    return {field.name: field.default for field in dataclasses.fields(kind)}
