"""`uijax demo`: identify a simulated Hammerstein system, and compare it with the truth."""

from argparse import ArgumentParser, Namespace
from typing import Any

import numpy as np

from uijax.cli import destination
from uijax.cli.cache import compilation_cache

SAMPLES = 500
LAGS = 40
SIGNAL_TO_NOISE = 20  # in variance


def add_arguments(parser: ArgumentParser) -> None:
    destination.add_arguments(parser, "the plot")


def true_nonlinearity(x: np.ndarray) -> np.ndarray:
    return np.tanh(2 * x) + 0.25 * x**2


def true_response() -> np.ndarray:
    """A damped oscillation, of unit norm as a fit reports it."""
    lags = np.arange(LAGS + 1)
    response = 0.85**lags * np.sin(0.45 * lags)
    return response / np.linalg.norm(response)


def run(arguments: Namespace) -> int:
    target = destination.Destination.of(arguments, "uijax-demo")
    random, response = np.random.default_rng(0), true_response()
    u, new_u = random.uniform(-2, 2, (2, SAMPLES))
    clean, new_clean = (np.convolve(true_nonlinearity(x), response)[:SAMPLES] for x in (u, new_u))
    y = clean + random.normal(0, clean.std() / SIGNAL_TO_NOISE**0.5, SAMPLES)
    print(
        f"Simulated {SAMPLES} samples of y = g * f(u) + noise. Identifying f and g...\n", flush=True
    )

    from uijax.problems.hammerstein import hammerstein

    with compilation_cache():
        fit = hammerstein(
            u, y, lags=LAGS, delay=1, offset=False, initial="rest", noise="gaussian", kernel="tc"
        )
        x = np.linspace(u.min(), u.max(), 300)
        pairs = {
            "impulse response g": (fit.impulse_response, response),
            "nonlinearity f": (fit.nonlinearity(x), true_nonlinearity(x)),
            "output for a new input": (fit.simulate(new_u), new_clean),
        }
        print(fit, "\nFit to the truth (100% is exact)", sep="\n")
        for name, (estimate, truth) in pairs.items():
            error = np.linalg.norm(estimate - truth) / np.linalg.norm(truth - truth.mean())
            print(f"  {name:24}{100 * (1 - error):.1f}%")
        figure = fit.plot(input_names="u", output_names="y")
    _add_truth(figure, "Nonlinearity", x, true_nonlinearity(x))
    _add_truth(figure, "Impulse response", np.arange(LAGS + 1), response)
    _add_truth(figure, "Step response", np.arange(LAGS + 1), response.cumsum())
    destination.announce(target.write({".png": figure.savefig}))
    return 0


def _add_truth(figure: Any, title: str, x: np.ndarray, y: np.ndarray) -> None:
    axes = next(axes for axes in figure.axes if axes.get_title("left") == title)
    axes.plot(x, y, "k--", linewidth=1, label="truth")
    axes.legend(fontsize=8, frameon=False)
