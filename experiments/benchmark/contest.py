"""The random systems on which uijax and the other libraries are timed and scored alike."""

import traceback
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter, unit_impulse

from experiments.benchmark.measuring import generators, mean_fit, timed
from experiments.benchmark.scenarios import Array, fit

LAGS, ORDER, DEGREE, SNR = 100, 10, 3, 10
Model = tuple[Array, Callable[[Array], Array]]  # the response from lag 1, and a simulator


def _polynomial(rng: Generator, pairs: int) -> Array:
    roots = rng.uniform(0.4, 0.95, pairs) * np.exp(1j * rng.uniform(0, np.pi, pairs))
    return np.poly(np.r_[roots, roots.conj()]).real


def draw(rng: Generator, samples: int, nonlinear: bool) -> tuple[Array, ...]:
    """u, y and g, then a new input and its noise-free output."""
    a = _polynomial(rng, ORDER // 2)
    b = np.convolve([0, 1, -rng.uniform(-0.95, 0.95)], _polynomial(rng, ORDER // 2 - 1))
    g = lfilter(b, a, unit_impulse(LAGS + 1))[1:]
    u = rng.normal(size=(2, samples))
    w = u + 0.5 * u**2 - 0.3 * u**3 if nonlinear else u
    clean, fresh = lfilter(b / np.linalg.norm(g), a, w)
    y = clean + rng.normal(size=samples) * np.sqrt(clean.var() / SNR)
    return u[0], y, g / np.linalg.norm(g), u[1], fresh


def enter(
    recipe: Callable[[Array, Array], Model], runs: int, samples: int, nonlinear: bool, warm: bool
) -> dict[str, Any]:
    """Mean time and fits. A run that raises scores zero; `warm` times a second call on each."""
    times, fits = [], np.full((runs, 2), np.nan)
    for run, rng in enumerate(generators(runs)):
        u, y, g, fresh_input, fresh_output = draw(rng, samples, nonlinear)
        try:
            if warm:
                recipe(u, y)
            (response, simulate), seconds = timed(recipe, u, y)
        except Exception:
            traceback.print_exc()
            continue
        times.append(seconds)
        if nonlinear:
            response = response * (response @ g) / (response @ response)
        fits[run] = fit(response, g), fit(simulate(fresh_input), fresh_output)
    if not times:
        raise RuntimeError("every run failed")
    failed = np.isnan(fits).any(axis=1).sum()
    return {"seconds": np.mean(times), "fits": mean_fit(100 * fits), "failed": failed}
