"""Identification of dynamical systems whose input is not fully known."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from uijax._api import *  # noqa: F403
else:
    # JAX is slow to import, and `uijax --help` has no need of it.

    def _loaded() -> dict[str, object]:
        api = import_module("uijax._api")
        globals().update({name: getattr(api, name) for name in ("__all__", *api.__all__)})
        return globals()

    def __getattr__(name: str) -> object:
        if (name == "__all__" or not name.startswith("_")) and name in _loaded():
            return globals()[name]
        raise AttributeError(f"module 'uijax' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted(_loaded()["__all__"])
