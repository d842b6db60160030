"""What a measurement ran on."""

import platform
from importlib.metadata import version


def versions(*packages: str) -> str:
    found = [f"{package} {version(package)}" for package in packages]
    return ", ".join([f"Python {platform.python_version()}", *found])


def described() -> dict[str, str]:
    from uijax.montecarlo.devices import hardware  # the peers' environment has no uijax

    return {"hardware": hardware(), "versions": versions("uijax", "jax", "numpy", "scipy")}
