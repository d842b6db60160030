"""The papers' experiments, each with uijax's estimator, the dense one and the targets."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np
from numpy.polynomial.legendre import legvander

import uijax
from experiments.benchmark import scenarios
from experiments.benchmark.measuring import generators
from experiments.benchmark.rivals import textbook
from experiments.benchmark.scenarios import Array, Case
from experiments.throughput import PAPERS


@dataclass(frozen=True)
class Job:
    make: Callable[..., Case]
    problem: Callable[..., uijax.Fit]
    dense: Callable[[Case, int], textbook.Estimate]
    speedup: float  # the target in a batch; a single call must reach half of it
    margin: float  # the target, in points of the mean fit of g above the dense estimator's
    dense_runs: int  # fewer where the dense estimator is slow
    arrays: Callable[[Case], tuple[Any, ...]] = lambda case: (case.u, case.y)
    scale_free: bool = False  # g and w are known only up to a common factor

    def cases(self, count: int, **sizes: int) -> list[Case]:
        return [self.make(rng, **sizes) for rng in generators(count)]

    def estimator(self, case: Case, **options: Any) -> Callable[..., uijax.Fit]:
        """Under the papers' assumptions, except for the options that define the job."""
        own = getattr(self.problem, "keywords", {})
        return partial(self.problem, **PAPERS | {"lags": len(case.g)} | own | options)

    def responder(self, case: Case, way: str = "eager", **options: Any) -> Callable[..., Array]:
        """From the arrays to the impulse response, called "eager", under "jit" or in a "batch"."""
        estimator = self.estimator(case, **options)

        def response(*arrays: Any) -> Any:
            return estimator(*arrays).impulse_response

        def compiled(*arrays: Any) -> Array:
            with jax.enable_x64(True):
                return np.asarray(jitted(*arrays))

        jitted = jax.jit(response)
        return {"eager": response, "jit": compiled, "batch": uijax.batch(response)}[way]

    def stacked(self, cases: list[Case], dtype: str = "float64") -> list[Array]:
        return [np.stack(column).astype(dtype) for column in zip(*map(self.arrays, cases))]

    def score(self, case: Case, response: Array) -> float:
        """The fit in percent of a response that ends at the case's last lag."""
        g = np.asarray(response, float)[-len(case.g) :]
        g = scenarios.align(g, g, case.g)[0] if self.scale_free else g
        return 100 * scenarios.fit(g, case.g)


def _polynomial(dataset: str, degree: int, margin: float) -> Job:
    return Job(
        partial(scenarios.hammerstein, dataset=dataset),
        partial(uijax.hammerstein, nonlinearity=uijax.Polynomial(degree)),
        lambda c, n: textbook.hammerstein_em(c.u, c.y, n, legvander(c.u, degree)),
        speedup=400,
        margin=margin,
        dense_runs=10,
        scale_free=True,
    )


def _gaussian_process(dataset: str, margin: float) -> Job:
    return Job(
        partial(scenarios.hammerstein, dataset=dataset),
        uijax.hammerstein,
        lambda c, n: textbook.hammerstein_mcem(np.random.default_rng(0), c.u, c.y, n),
        speedup=400,
        margin=margin,
        dense_runs=2,
        scale_free=True,
    )


def _blind(levels: int, margin: float) -> Job:
    return Job(
        partial(scenarios.blind, p=levels),
        uijax.blind,
        lambda c, n: textbook.blind_em(c.y, n, c.extras["H"]),
        speedup=20,
        margin=margin,
        dense_runs=20,
        arrays=lambda c: (c.y, c.extras["H"]),
        scale_free=True,
    )


def _noisy_input(make: Callable[..., Case], speedup: float, margin: float) -> Job:
    return Job(
        make,
        uijax.errors_in_variables,
        lambda c, n: textbook.eiv_em(c.v, c.y, n, c.extras["ratio"]),
        speedup,
        margin,
        dense_runs=8,
        arrays=lambda c: (c.v, c.y, c.extras["ratio"]),
    )


JOBS = {
    "fir": Job(
        scenarios.fir,
        uijax.fir,
        lambda c, n: textbook.fir_ml(c.u, c.y, n),
        speedup=30,
        margin=-0.1,
        dense_runs=40,
    ),
    "polynomial-low": _polynomial("LOLO", 10, margin=8),
    "polynomial-high": _polynomial("HIHI", 20, margin=2),
    "gp-low": _gaussian_process("LOLO", margin=8),
    "gp-high": _gaussian_process("HIHI", margin=2),
    "cascade": Job(
        scenarios.cascade,
        uijax.cascade,
        lambda c, n: textbook.cascade_mcem(np.random.default_rng(0), c.u, c.v, c.y, n),
        speedup=40,
        margin=-1,
        dense_runs=4,
        arrays=lambda c: (c.u, c.v, c.y),
    ),
    "blind-10": _blind(10, margin=15),
    "blind-60": _blind(60, margin=6),
    "eiv": _noisy_input(partial(scenarios.eiv, noise_v=0.6), speedup=15, margin=2),
    "missing": _noisy_input(scenarios.missing, speedup=25, margin=14),
    "initial": Job(
        scenarios.initial,
        partial(uijax.fir, initial="estimate"),
        lambda c, n: textbook.kb_est3(c.u, c.y, n, c.extras["autocov"]),  # is told the spectrum
        speedup=8,
        margin=-1.5,
        dense_runs=30,
    ),
    "outliers": Job(
        scenarios.outliers,
        partial(uijax.fir, noise="student"),
        lambda c, n: textbook.robust_em(c.u, c.y, n),
        speedup=30,
        margin=1,
        dense_runs=40,
    ),
}
