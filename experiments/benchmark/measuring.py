"""Clocks, seeds and pinned subprocesses. The peers' environment imports this too."""

import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, TypeVar

import numpy as np

ROOT = Path(__file__).parents[2]
FIRST_SEED = 1000  # the estimators were tuned on lower ones
LONGEST = 3600  # seconds for one subprocess
Value = TypeVar("Value")


class Settings(NamedTuple):
    quick: bool
    runs: int
    dense_runs: int
    peers: str | None
    data: Path | None

    def size(self, full: Value, quick: Value) -> Value:
        return quick if self.quick else full


def generators(count: int) -> list[np.random.Generator]:
    return [np.random.default_rng(FIRST_SEED + run) for run in range(count)]


def timed(call: Callable[..., Value], *arguments: Any) -> tuple[Value, float]:
    start = time.perf_counter()
    return call(*arguments), time.perf_counter() - start


def warm_seconds(call: Callable[..., Any], *arguments: Any, repeats: int = 3) -> float:
    """The best of a few calls, or of fewer once they have taken a second. Compile first."""
    times: list[float] = []
    while len(times) < repeats and sum(times) < 1:
        times.append(timed(call, *arguments)[1])
    return min(times)


def mean_fit(fits: Any) -> Any:
    """Over the first axis. A negative or failed fit counts as zero; a median would hide it."""
    return np.fmax(fits, 0).mean(axis=0)


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def run_pinned(
    command: Sequence[Any], cores: int = 1, variables: Mapping[str, str] | None = None
) -> None:
    """Pinned before it starts, since BLAS and XLA size their thread pools when loaded."""
    chosen = sorted(os.sched_getaffinity(0))[-cores:]
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.endswith("_NUM_THREADS") and name != "JAX_COMPILATION_CACHE_DIR"
    }
    subprocess.run(
        list(map(str, command)),
        cwd=ROOT,
        env={**inherited, **(variables or {})},
        preexec_fn=lambda: os.sched_setaffinity(0, chosen),
        capture_output=True,
        text=True,
        timeout=LONGEST,
        check=True,
    )


def isolated(
    function: Callable[..., Any], *arguments: Any, python: str | None = None, **pinning: Any
) -> Any:
    """Call a module-level function in a new process; arguments and result travel as JSON."""
    with TemporaryDirectory() as folder:
        result = Path(folder, "result.json")
        call = [function.__module__, function.__name__, json.dumps(arguments), result]
        run_pinned([python or sys.executable, "-m", f"{__package__}.worker", *call], **pinning)
        return json.loads(result.read_text())
