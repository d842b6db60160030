"""Coverage of the 95% bands, and the noise variances, on systems drawn from the prior."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

import uijax
from experiments.benchmark.measuring import Settings, generators, isolated
from experiments.benchmark.page import Table, judged, table
from experiments.benchmark.rivals import textbook
from experiments.benchmark.scenarios import Array, simulate
from experiments.throughput import PAPERS

SAMPLES, LAGS, DECAY, WIDTH = 200, 30, 0.8, 0.3


class Trial(NamedTuple):
    problem: Any
    noise: float  # variance
    input_noise: float | None = None


TRIALS = {
    "fir": Trial(uijax.fir, 0.25),
    "hammerstein": Trial(uijax.hammerstein, 0.25),
    "cascade": Trial(uijax.cascade, 4.0, 0.49),
    "errors_in_variables": Trial(partial(uijax.errors_in_variables, noise_ratio=1.0), 0.25, 0.25),
}


def gaussian(rng: Generator, covariance: Array) -> Array:
    return np.linalg.cholesky(covariance) @ rng.standard_normal(len(covariance))


def draw(name: str, rng: Generator) -> tuple[Array, ...]:
    """g and w, then the estimator's arguments."""
    trial, prior = TRIALS[name], textbook.stable_spline(DECAY, LAGS)
    g, (u, first, second) = gaussian(rng, prior), rng.standard_normal((3, SAMPLES))
    if name == "hammerstein":
        u = rng.uniform(-1, 1, SAMPLES)
        w = gaussian(rng, textbook.input_kernel(u, WIDTH))
    else:
        w = simulate(gaussian(rng, prior), u) if name == "cascade" else u
    v = w + np.sqrt(trial.input_noise or 0) * first
    inputs = {"cascade": (u, v), "errors_in_variables": (v,)}.get(name, (u,))
    return g, w, *inputs, simulate(g, w) + np.sqrt(trial.noise) * second


def coverage(estimate: Array, deviation: Array, truth: Array) -> dict[str, Any]:
    return judged(100 * np.mean(abs(estimate - truth) < 1.96 * deviation), least=90, most=98)


def bias(estimates: Array, truth: float | None) -> dict[str, Any] | None:
    return None if truth is None else judged(estimates.mean() / truth, least=0.85, most=1.15)


def measure(name: str, systems: int) -> list[Any]:
    trial = TRIALS[name]
    g, w, *arrays = map(np.stack, zip(*(draw(name, rng) for rng in generators(systems))))
    fit = uijax.batch(partial(trial.problem, lags=LAGS, **PAPERS))(*arrays)
    response = fit.impulse_response[:, 1:]
    if name == "hammerstein":
        gain = np.copysign(np.linalg.norm(g, axis=1), np.sum(response * g, axis=1))[:, None]
        g, w = g / gain, w * gain
    return [
        f"`{name}`",
        coverage(response, fit.impulse_response_std[:, 1:], g),
        # A cascade's first input sample is known to be zero, and has no band.
        None if name == "fir" else coverage(fit.input[:, 1:], fit.input_std[:, 1:], w[:, 1:]),
        bias(fit.noise_variance, trial.noise),
        bias(fit.input_noise_variance, trial.input_noise),
        np.sum(fit.converged),
    ]


def run(settings: Settings) -> list[Table]:
    systems = settings.size(200, 10)
    return [
        table(
            f"{systems} systems with {LAGS} lags and {SAMPLES} samples. Coverage is in percent; a "
            "variance is the mean estimate over the truth.",
            ["Problem", "g", "w", "Output noise variance", "Input noise variance", "Converged"],
            [isolated(measure, name, systems) for name in TRIALS],
        )
    ]
