"""Time and peak memory against the number of samples and of lags."""

from dataclasses import replace
from functools import cache, partial

import numpy as np
from scipy.linalg import lapack

import uijax
from experiments.benchmark import scenarios
from experiments.benchmark.jobs import JOBS
from experiments.benchmark.measuring import Settings, isolated, peak_megabytes, warm_seconds
from experiments.benchmark.page import Table, judged, table

SCALED = JOBS | {
    "output-error": replace(
        JOBS["fir"],
        make=partial(scenarios.fir, order=4),
        problem=partial(uijax.output_error, order=4, kernel=None),
    ),
    "gaps": replace(JOBS["missing"], make=partial(scenarios.missing, drop_v=0.1, drop_y=0.1)),
}
# A job for each problem, with its usual samples and lags.
USUAL = {
    "output-error": (500, 100),
    "gp-low": (400, 50),
    "cascade": (200, 60),
    "blind-10": (200, 50),
    "eiv": (210, 100),
}
SAMPLES_FOR_LAGS = 1000


def measure(name: str, samples: int, lags: int) -> dict[str, float]:
    job = SCALED[name]
    (case,) = job.cases(1, N=samples, n=lags)
    call = partial(job.estimator(case), *job.arrays(case))
    iterations = call().iterations
    found = {"ms": 1e3 * warm_seconds(call, repeats=10), "iterations": iterations}
    found["MB"] = peak_megabytes()
    matrix = np.asfortranarray(np.eye(lags) + 1)
    return found | {"Cholesky ms": 1e3 * warm_seconds(lapack.dpotrf, matrix, True, repeats=50)}


measured = cache(partial(isolated, measure))


def against_samples(sizes: list[int]) -> Table:
    rows = []
    for samples in sizes:
        found = measured("fir", samples, 100)
        peak = judged(found["MB"], most=1000) if samples == 10**6 else found["MB"]
        rows.append([samples, found["ms"], found["iterations"], peak])
    return table("`fir` with 100 lags.", ["Samples", "Warm, ms", "Iterations", "Peak, MB"], rows)


def against_lags(sizes: list[int]) -> Table:
    rows = []
    for lags in sizes:
        found = measured("fir", SAMPLES_FOR_LAGS, lags)
        cost = found["ms"] / found["Cholesky ms"]
        rows.append(
            [lags, *(found[key] for key in ("ms", "iterations", "MB", "Cholesky ms")), cost]
        )
    return table(
        f"`fir` on {SAMPLES_FOR_LAGS:,} samples, and LAPACK's Cholesky factorization of a matrix "
        "with one row for each lag.",
        ["Lags", "Warm, ms", "Iterations", "Peak, MB", "Cholesky, ms", "Fit in factorizations"],
        rows,
    )


def tenfold(name: str, samples: int, lags: int, slowdown: int = 10, most: int = 0) -> list:
    short, long = (measured(name, size, lags) for size in (samples, 10 * samples))
    times = [short["ms"], long["ms"], judged(long["ms"] / short["ms"], most=slowdown)]
    peaks = [short["MB"], judged(long["MB"], most=most or 10 * short["MB"])]
    return [name, samples, lags, *times, f"{short['iterations']}, {long['iterations']}", *peaks]


def run(settings: Settings) -> list[Table]:
    rows = [
        tenfold(name, *size) for name, size in settings.size(USUAL, {"fir": (100, 100)}).items()
    ]
    if not settings.quick:
        rows.append(tenfold("gaps", 10**4, 50, slowdown=12, most=2000))
    times = ["At N, ms", "At 10 N, ms", "Ratio"]
    return [
        against_samples([10**power for power in range(2, settings.size(7, 4))]),
        against_lags(settings.size([20, 100, 300, 1000], [100])),
        table(
            "The other problems at N and 10 N samples. `output-error` has order 4; `gaps` is "
            "`errors_in_variables` with 10% of both signals missing.",
            ["Job", "N", "Lags", *times, "Iterations", "Peak at N, MB", "Peak at 10 N, MB"],
            rows,
        ),
    ]
