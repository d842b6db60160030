"""A trial's runs, cut into chunks that fit the memory and take a few seconds each."""

import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from uijax.inference.calling import eager_settings
from uijax.montecarlo import devices
from uijax.montecarlo.programs import Job, compiled
from uijax.montecarlo.settings import located
from uijax.montecarlo.study import IDLE, Study, Trial

MOST_LANES = 2048  # for each worker
FEWEST_LANES = 16  # with fewer, a worker that met slow fits keeps the others waiting
CHUNK_SECONDS = 4.0  # about what a kill costs, and the time between reports of progress
COMPILERS = 4  # at once; each takes some hundred megabytes


class Chunk(NamedTuple):
    first: int  # the number of its first run
    seconds: float
    columns: dict[str, np.ndarray]


class Program(NamedTuple):
    compiled: Any
    lanes: int


def _job(study: Study, trial: Trial, runs: np.ndarray) -> Job:
    return Job(trial, (runs.astype(np.int32),), study.precision == "float64")


def prepare(
    study: Study, trials: Mapping[tuple[str, str], Trial], chunk: int | None
) -> dict[tuple[str, str], Program]:
    """Compile everything first, so that a mistake in the last estimator costs no runs."""
    signatures = {n: _job(study, trial, np.zeros(1)).signature for n, trial in trials.items()}
    examples = {signature: name for name, signature in reversed(signatures.items())}

    def program(name: tuple[str, str]) -> Program:
        with located("estimator {1} on case {0}".format(*name)):
            return _sized(study, trials[name], chunk)

    # Several machines must size their programs in step.
    compilers = 1 if devices.several_processes() else min(COMPILERS, devices.available_cores())
    with eager_settings(), ThreadPoolExecutor(compilers) as pool:
        programs = dict(zip(examples, pool.map(program, examples.values())))
    return {name: programs[signature] for name, signature in signatures.items()}


def _sized(study: Study, trial: Trial, chunk: int | None) -> Program:
    workers, budget = devices.workers(), devices.memory_per_worker()
    lanes = min(study.runs, chunk or MOST_LANES * workers)
    while True:
        program = compiled(_job(study, trial, np.zeros(lanes)).signature)
        needed = _memory(program)
        fitting = int(devices.agreed(min(lanes, lanes * budget // needed)))
        if fitting == lanes:
            return Program(program, lanes)
        if lanes <= workers:
            raise ValueError(
                f"one run needs {needed / 2**20:.1f} MiB, and {budget / 2**20:.1f} MiB are free "
                "for it; lower samples or lags"
            )
        lanes = max(workers, min(fitting, lanes // 2) // workers * workers)


def _memory(program: Any) -> int:
    stats = program.memory_analysis()
    if stats is None:
        return 1
    return 1 + stats.temp_size_in_bytes + stats.argument_size_in_bytes + stats.output_size_in_bytes


def run_chunks(
    study: Study, trial: Trial, program: Program, first: int, paced: bool
) -> Iterator[Chunk]:
    """The runs from `first` on. If `paced`, a CPU leaves lanes idle to keep a chunk short."""
    workers = devices.workers()
    paced &= devices.on_cpu()
    wanted = FEWEST_LANES * workers if paced else program.lanes
    while first < study.runs:
        count = min(wanted, program.lanes, study.runs - first)
        busy = np.arange(count) * program.lanes // count  # spread evenly over the workers
        runs = np.full(program.lanes, IDLE)
        runs[busy] = first + np.arange(count)
        start = time.perf_counter()
        columns = _job(study, trial, runs).run(program.compiled)
        seconds = time.perf_counter() - start
        yield Chunk(first, seconds, {name: column[busy] for name, column in columns.items()})
        first += count
        if paced:
            each = np.clip(count / workers * CHUNK_SECONDS / seconds, FEWEST_LANES, MOST_LANES)
            wanted = int(devices.agreed(int(each))) * workers
