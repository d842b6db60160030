"""The wait for the compiler, and the effect of BLAS threads."""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import uijax
from experiments.benchmark import scenarios
from experiments.benchmark.jobs import JOBS
from experiments.benchmark.measuring import (
    Settings,
    generators,
    isolated,
    run_pinned,
    timed,
    warm_seconds,
)
from experiments.benchmark.page import Table, judged, table

ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
THREADED = [("fir", "eager"), ("fir", "jit"), ("gp-low", "eager")]
LENGTHS = (1000, 200)


def default_calls(records: int) -> list[float]:
    lengths = np.linspace(*LENGTHS, records).astype(int)
    cases = map(scenarios.fir, generators(records), lengths)
    return [timed(uijax.fir, case.u, case.y)[1] for case in cases]


def command_times() -> tuple[float, float]:
    """Of `uijax fit`, with an empty cache and again."""
    (case,) = JOBS["fir"].cases(1)
    with TemporaryDirectory() as folder:
        record = Path(folder, "record.csv")
        np.savetxt(record, np.c_[case.u, case.y], delimiter=",", header="u,y", comments="")
        command = [sys.executable, "-m", "uijax", "fit", record, "--input", "u", "--output", "y"]
        cache = {"UIJAX_CACHE": str(Path(folder, "cache"))}
        first, *repeats = (
            timed(run_pinned, [*command, "--out", Path(folder, str(turn))], 1, cache)[1]
            for turn in range(3)
        )
    return first, min(repeats)


def warm_calls(calls: list[list[str]]) -> list[float]:
    times = []
    for name, way in calls:
        job = JOBS[name]
        cases = job.cases(10)
        single = job.responder(cases[0], way)
        single(*job.arrays(cases[0]))
        times.append(np.mean([warm_seconds(single, *job.arrays(c), repeats=5) for c in cases]))
    return times


def waiting(records: int) -> Table:
    importing = warm_seconds(run_pinned, [sys.executable, "-c", "import jax"])
    calls, (cold, repeated) = isolated(default_calls, records), command_times()
    several = f"Default calls on {records} records of {LENGTHS[1]} to {LENGTHS[0]:,} samples"
    return table(
        "Commands are timed as whole processes; calls are timed after `import uijax`.",
        ["What", "Seconds", "Ratio", "To"],
        [
            ['`python -c "import jax"`', importing, None, None],
            ["First `fir(u, y)`", calls[0], judged(calls[0] / importing, most=10), "the import"],
            ["`uijax fit`, empty cache", cold, cold / importing, "the import"],
            ["`uijax fit`, repeated", repeated, judged(repeated / importing, most=4), "the import"],
            [several, sum(calls), judged(sum(calls) / calls[0], most=3), "the first call"],
        ],
    )


def threads(calls: list[tuple[str, str]]) -> Table:
    header = ["Job", "Call", "Default threads, ms", "One thread, ms", "Ratio"]
    if len(os.sched_getaffinity(0)) < 2:
        rows = [[*call, None, None, None] for call in calls]
        return table("BLAS threads were not measured: that takes two cores.", header, rows)
    times = (isolated(warm_calls, calls, cores=2, variables=v) for v in ({}, ONE_THREAD))
    rows = [
        [*call, 1e3 * default, 1e3 * one, judged(default / one, most=1.1)]
        for call, default, one in zip(calls, *times)
    ]
    return table("Warm time on two cores. The target allows 10% for timing noise.", header, rows)


def run(settings: Settings) -> list[Table]:
    return [waiting(settings.size(20, 1)), threads(settings.size(THREADED, THREADED[:1]))]
