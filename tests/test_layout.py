import ast
import subprocess
import sys
from pathlib import Path

import pytest

import uijax

LAYERS = ["algebra", "model", "inference", "results", "problems", "montecarlo", "cli"]
PACKAGE = Path(uijax.__file__).parent


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_every_package_is_a_layer():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS[:-1])
def test_imports_point_downward(layer):
    allowed = tuple(f"uijax.{lower}." for lower in LAYERS[: LAYERS.index(layer) + 1])
    upward = [
        f"{path.relative_to(PACKAGE)} imports {module}"
        for path in (PACKAGE / layer).rglob("*.py")
        for module in imported_modules(path)
        if module.split(".")[0] == "uijax" and not f"{module}.".startswith(allowed)
    ]
    assert not upward


def test_the_public_names_are_those_imported():
    imported = {name.rpartition(".")[2] for name in imported_modules(PACKAGE / "_api.py")}
    assert dir(uijax) == sorted(uijax.__all__) == sorted(imported)
    with pytest.raises(AttributeError, match="no attribute 'fri'"):
        _ = uijax.fri


def test_jax_is_imported_at_the_first_use():
    script = "import sys, uijax; assert 'jax' not in sys.modules; from uijax import *; fir"
    subprocess.run([sys.executable, "-c", script], check=True)
