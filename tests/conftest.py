import os

import jax
import pytest
from hypothesis import settings

# The tests' programs are small, and take far longer to optimize than to run.
os.environ["XLA_FLAGS"] = "--xla_backend_optimization_level=0"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption(
        "--whole-table",
        action="store_true",
        help="fit every combination of problem, noise, gaps and initial conditions",
    )


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield
