"""The mean fit in float32 against float64."""

from typing import Any

import numpy as np

from experiments.benchmark.jobs import JOBS
from experiments.benchmark.measuring import Settings, isolated, mean_fit
from experiments.benchmark.page import Table, judged, table


def measure(name: str, records: int) -> Any:
    job = JOBS[name]
    cases = job.cases(records)
    batched = job.responder(cases[0], "batch")
    responses = (batched(*job.stacked(cases, dtype)) for dtype in ("float64", "float32"))
    return [list(map(job.score, cases, each)) for each in responses]


def run(settings: Settings) -> list[Table]:
    rows, records = [], settings.size(40, 4)
    for name in settings.size(list(JOBS), ["fir"]):
        wide, narrow = isolated(measure, name, records)
        gap = judged(abs(mean_fit(wide) - mean_fit(narrow)), most=0.5)
        rows.append([name, mean_fit(wide), mean_fit(narrow), gap, int(np.isnan(narrow).sum())])
    header = ["Job", "float64", "float32", "Difference", "Failed in float32"]
    return [table(f"Mean fit of g over {records} records, in a batch.", header, rows)]
