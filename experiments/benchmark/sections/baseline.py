"""Speed and accuracy against the dense estimators."""

from typing import Any

import numpy as np

from experiments.benchmark.jobs import JOBS
from experiments.benchmark.measuring import Settings, isolated, mean_fit, timed, warm_seconds
from experiments.benchmark.page import Table, judged, table

RECORDS = 40


def measure(name: str, records: int, dense_runs: int) -> dict[str, Any]:
    """Every time is a mean over the records that the dense estimator gets."""
    job = JOBS[name]
    cases = job.cases(records)
    shared, found = cases[:dense_runs], {}
    for way in ("eager", "jit"):
        single = job.responder(cases[0], way)
        found[f"first {way}"] = timed(single, *job.arrays(cases[0]))[1]
        found[way] = np.mean([warm_seconds(single, *job.arrays(case)) for case in shared])
    batched = job.responder(cases[0], "batch")
    found["fits"] = list(map(job.score, cases, batched(*job.stacked(cases))))
    repeated = job.stacked([shared[lane % len(shared)] for lane in range(records)])
    found["batch"] = warm_seconds(batched, *repeated) / records
    estimates, times = zip(*(timed(job.dense, case, len(case.g)) for case in shared))
    found["dense fits"] = [job.score(case, one.g) for case, one in zip(shared, estimates)]
    return found | {"dense": np.mean(times)}


def run(settings: Settings) -> list[Table]:
    speed, accuracy, records = [], [], settings.size(RECORDS, 4)
    for name in settings.size(list(JOBS), ["fir"]):
        job = JOBS[name]
        runs = min(records, max(job.dense_runs, settings.dense_runs))
        found = isolated(measure, name, records, runs)
        ratios = [
            judged(found["dense"] / found["batch"], least=job.speedup),
            judged(found["dense"] / found["eager"], least=job.speedup / 2),
        ]
        times = [1e3 * found[way] for way in ("dense", "batch", "eager", "jit")]
        speed.append([name, *times, *ratios, found["first eager"], found["first jit"]])
        ours, dense = np.fmax(found["fits"][:runs], 0), np.fmax(found["dense fits"], 0)
        lead = judged(np.mean(ours - dense), least=job.margin)
        error = np.std(ours - dense, ddof=1) / np.sqrt(runs)
        accuracy.append(
            [name, mean_fit(found["fits"]), runs, ours.mean(), dense.mean(), lead, error]
        )
    times = ["Dense, ms", "Batch, ms", "Eager, ms", "`jit`, ms"]
    ratios = ["Batch speedup", "Eager speedup"]
    return [
        table(
            "Warm time for one fit, on the records that both sides fitted.",
            ["Job", *times, *ratios, "First eager call, s", "First `jit` call, s"],
            speed,
        ),
        table(
            "Mean fit of g. The last four columns are for the records that both sides fitted.",
            [
                "Job",
                f"uijax, {records} records",
                "Shared",
                "uijax",
                "Dense",
                "Lead",
                "Its standard error",
            ],
            accuracy,
        ),
    ]
