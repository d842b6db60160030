"""Problem against noise, gaps and initial conditions.

By default each problem meets each noise model, with the other two factors rotating; the option
--whole-table fits every cell.
"""

from itertools import product

import numpy as np
from dense import LAGS, RESPONSE, filtered, score, unit

import uijax

PROBLEMS = ["fir", "output_error", "hammerstein", "cascade", "blind", "errors_in_variables"]
NOISES = ["gaussian", "laplace", "student"]
GAPS = ["both", "output", "none"]
INITIAL = ["estimate", "truncate", "rest"]
SIZE, EARLIER = 250, 40


def pytest_generate_tests(metafunc):
    cells = [
        (problem, noise, GAPS[(p + n) % 3], INITIAL[(p // 2 + 2 * n) % 3])
        for (p, problem), (n, noise) in product(enumerate(PROBLEMS), enumerate(NOISES))
        if (p + n) % 3 == 0 or noise == "student"
    ]
    if metafunc.config.getoption("--whole-table"):
        cells = list(product(PROBLEMS, NOISES, GAPS, INITIAL))
    metafunc.parametrize(("problem", "noise", "gaps", "initial"), cells)


def test_cell(problem, noise, gaps, initial):
    rng, skipped = np.random.default_rng(0), 0 if initial == "rest" else EARLIER
    u, e, d = rng.standard_normal((3, SIZE + skipped))
    basis = uijax.piecewise_constant(
        rng.choice(SIZE + skipped - 2, 25, replace=False), SIZE + skipped
    )
    w = {
        "hammerstein": u + 0.4 * u**2,
        "cascade": filtered([0, 1, -0.3], u),
        "blind": basis @ rng.standard_normal(basis.shape[1]),
    }.get(problem, u)
    clean = filtered(RESPONSE, w)
    u, w, clean, e, d, basis = (x[skipped:] for x in (u, w, clean, e, d, basis))
    y, v, u = clean + 0.05 * e, w + 0.05 * d, u.copy()
    hit = np.arange(35, SIZE, 25) if noise != "gaussian" else []
    y[hit] += 3
    if gaps != "none":
        y[3::11] = np.nan
    if gaps == "both":
        u[[60, 61, 62, 150]] = v[[100, 101, 102, 200]] = np.nan
    arguments = {
        "output_error": (u, y, 1),
        "hammerstein": (u, y, uijax.Polynomial(3)),
        "cascade": (u, v, y),
        "blind": (y, basis),
        "errors_in_variables": (v, y, 1.0),
    }.get(problem, (u, y))
    options = {"lags": LAGS, "delay": 1, "offset": False, "kernel": "tc"}
    fit = getattr(uijax, problem)(*arguments, **options, noise=noise, initial=initial)

    scale_free, later = problem in ("hammerstein", "blind"), slice(LAGS, None)
    assert fit.converged and fit.output.shape == fit.input.shape == (SIZE,)
    assert score(fit.impulse_response, unit(RESPONSE) if scale_free else RESPONSE) > 88
    assert score(fit.output[later], clean[later]) > 85
    if len(hit):
        assert np.median(fit.weights[hit]) < 0.1 * np.median(fit.weights)
    if gaps == "both" and problem != "blind":
        gap, deviation = (
            101 if problem == "errors_in_variables" else 61,
            (fit.first_stage or fit).input_std,
        )
        assert deviation[gap] > 1.2 * deviation[30]
