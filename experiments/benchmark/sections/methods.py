"""Each method and noise model, warm."""

from typing import Any

import numpy as np

from experiments.benchmark.jobs import JOBS
from experiments.benchmark.measuring import Settings, isolated, mean_fit, timed
from experiments.benchmark.page import Table, table

SAMPLING = ("gibbs", "mcem", "sem", "saem")
VARIANTS = [
    *(("fir", "method", method) for method in ("newton", "em", "gradient")),
    *(("gp-low", "method", method) for method in ("variational", "map", "map-cv", *SAMPLING)),
    *(
        ("outliers", "noise", noise)
        for noise in ("gaussian", "laplace", "student", "autoregressive")
    ),
]


def measure(variants: list[list[str]], records: int) -> list[list[Any]]:
    rows = []
    for name, option, value in variants:
        job = JOBS[name]
        cases = job.cases(records)
        estimator = job.estimator(cases[0], **{option: value})
        first = timed(estimator, *job.arrays(cases[0]))[1]
        fits, times = zip(*(timed(estimator, *job.arrays(case)) for case in cases))
        scores = [job.score(case, fit.impulse_response) for case, fit in zip(cases, fits)]
        steps, converged = [fit.iterations for fit in fits], sum(fit.converged for fit in fits)
        figures = [1e3 * np.mean(times), np.mean(steps), mean_fit(scores), converged, first]
        rows.append([name, f'`{option}="{value}"`', *figures])
    return rows


def run(settings: Settings) -> list[Table]:
    records = settings.size(5, 2)
    rows = isolated(measure, settings.size(VARIANTS, VARIANTS[:1]), records)
    header = ["Job", "Option", "Warm, ms", "Iterations", "Fit of g", "Converged", "First call, s"]
    return [table(f"Eager calls; means over {records} records.", header, rows)]
