"""Effective samples per second of `Fit.sample`, against the dense Gibbs sampler."""

from functools import partial
from typing import Any

import numpy as np

from experiments.benchmark.jobs import JOBS
from experiments.benchmark.measuring import (
    FIRST_SEED,
    Settings,
    generators,
    isolated,
    timed,
    warm_seconds,
)
from experiments.benchmark.page import Table, judged, table
from experiments.benchmark.rivals import textbook
from experiments.benchmark.scenarios import align
from uijax.results.mixing import effective_sample_size

BURN_IN = 50


def rates(responses: np.ndarray, inputs: np.ndarray, seconds: float) -> list[Any]:
    """From normalized draws shaped (chain, draw, entry)."""
    sizes = [np.median(effective_sample_size(draws)) for draws in (responses, inputs)]
    return [responses[..., 0].size, seconds, *(size / seconds for size in sizes)]


def measure(draws: int) -> list[list[Any]]:
    job = JOBS["gp-low"]
    (case,), (rng,) = job.cases(1), generators(1)
    fit = job.estimator(case)(case.u, case.y)
    sample = partial(fit.sample, FIRST_SEED, 4 * draws, burn_in=BURN_IN)
    drawn = sample().by_chain()
    seconds = warm_seconds(sample)
    ours = rates(drawn["impulse_response"][..., 1:], drawn["input"], seconds)

    found = job.dense(case, len(case.g))
    chain, seconds = timed(textbook.hammerstein_draws, rng, case.u, case.y, found, draws, BURN_IN)
    responses, inputs = zip(*(align(g, w, found.g) for g, w in zip(*chain)))
    return [ours, rates(np.array([responses]), np.array([inputs]), seconds)]


def run(settings: Settings) -> list[Table]:
    ours, dense = isolated(measure, settings.size(1500, 100))
    ratios = [judged(a / b, least=100) for a, b in zip(ours[2:], dense[2:])]
    return [
        table(
            "One `gp-low` record; four chains of uijax and one dense chain of the same length. The "
            "rates are medians over the lags of the normalized g and over the samples of f(u).",
            ["Sampler", "Draws", "Seconds", "Effective samples of g per s", "Of f per s"],
            [["`Fit.sample`", *ours], ["Dense", *dense], ["Ratio", None, None, *ratios]],
        )
    ]
