"""Seeded versions of the experiments in Risuleo's thesis (ch. 6) and Bottegal's slides.

Convention: ``y[t] = sum(g[k - 1] * w[t - k] for k in 1..n)`` with zero-based arrays.
Systems start at rest except in `initial`. Missing samples are NaN. Every true impulse
response is truncated to n samples and has unit norm. An SNR is a ratio of variances.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.polynomial import legendre
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import signal

Array = NDArray[np.float64]

# Table 6.1: inclusive ranges of the system order and of the polynomial degree.
HAMMERSTEIN_SETS = {
    "LOLO": ((3, 5), (5, 10)),
    "HILO": ((9, 20), (5, 10)),
    "LOHI": ((3, 5), (15, 20)),
    "HIHI": ((9, 20), (15, 20)),
}


@dataclass(frozen=True)
class Case:
    """One data set. Estimators may read u, v and y; the rest is the truth."""

    u: Array | None  # known excitation, if there is one
    v: Array | None  # noisy measurement of w, if there is one
    y: Array  # noisy output
    g: Array  # impulse response at lags 1..n
    w: Array  # input of the linear system
    y_clean: Array
    extras: dict[str, Any] = field(default_factory=dict)  # always has "noise_y"


def fit(estimate: Array, truth: Array) -> float:
    """Equation (6.5). One is perfect; zero is as good as the mean of the truth."""
    return float(1 - np.linalg.norm(estimate - truth) / np.linalg.norm(truth - truth.mean()))


def align(g: Array, w: Array, g_true: Array) -> tuple[Array, Array]:
    """Give g unit norm and the sign of the truth; rescale w (or f) to keep the output."""
    gain = np.copysign(np.linalg.norm(g), g @ g_true)
    return g / gain, w * gain


def simulate(g: Array, w: Array) -> Array:
    """Noiseless output from rest."""
    return np.convolve(np.r_[0.0, g], w)[: len(w)]


def _roots(rng: Generator, count: int, low: float, high: float) -> NDArray[np.complex128]:
    """Conjugate pairs, uniform in magnitude and phase, and a real root if count is odd."""
    pairs = rng.uniform(low, high, count // 2) * np.exp(1j * rng.uniform(0, np.pi, count // 2))
    real = rng.uniform(low, high, count % 2) * rng.choice([-1, 1], count % 2)
    return np.r_[pairs, pairs.conj(), real]


def random_system(
    rng: Generator,
    n: int,
    order: int,
    poles: tuple[float, float] = (0.0, 0.95),
    zero_radius: float = 0.95,
    zeros: int | None = None,
) -> Array:
    """First n nonzero impulse-response samples of a random system, with unit norm."""
    z = _roots(rng, order if zeros is None else zeros, 0.0, zero_radius)
    sections = signal.zpk2sos(z, _roots(rng, order, *poles), 1.0)
    g = signal.sosfilt(sections, signal.unit_impulse(n))
    return g / np.linalg.norm(g)


def _measure(
    rng: Generator,
    g: Array,
    w: Array,
    snr: float,
    u: Array | None = None,
    noise_v: float | None = None,
    **extras: Any,
) -> Case:
    y_clean = simulate(g, w)
    extras["noise_y"] = y_clean.var() / snr
    y = y_clean + rng.normal(0, np.sqrt(extras["noise_y"]), len(w))
    v = None
    if noise_v is not None:
        v = w + rng.normal(0, np.sqrt(noise_v), len(w))
        extras.update(noise_v=noise_v, ratio=extras["noise_y"] / noise_v if noise_v else np.inf)
    return Case(u, v, y, g, w, y_clean, extras)


def fir(rng: Generator, N: int = 500, n: int = 100, order: int = 30, snr: float = 10) -> Case:
    """Known white input."""
    g, u = random_system(rng, n, order), rng.standard_normal(N)
    return _measure(rng, g, u, snr, u)


def hammerstein(
    rng: Generator, dataset: str = "LOLO", N: int = 400, n: int = 50, snr: float = 10
) -> Case:
    """Section 6.3, which states no N, n or SNR. Extras: H, theta, grid, H_grid, f_grid."""
    order, degree = (int(rng.integers(a, b + 1)) for a, b in HAMMERSTEIN_SETS[dataset])
    g = random_system(rng, n, order, (0.4, 0.8), 0.92)
    theta, u = rng.uniform(-1, 1, degree + 1), rng.uniform(-1, 1, N)
    grid = np.linspace(-1, 1, 300)
    H, H_grid = legendre.legvander(u, degree), legendre.legvander(grid, degree)
    return _measure(
        rng, g, H @ theta, snr, u, H=H, theta=theta, grid=grid, H_grid=H_grid, f_grid=H_grid @ theta
    )


def cascade(rng: Generator, N: int = 200, n: int = 60, snr: float = 10) -> Case:
    """Section 6.4; experiments A to D have snr 10, 5, 2, 1. Extras: h, noise_v, ratio."""
    h, g = (random_system(rng, n, 40, (0.4, 0.8), 0.92) for _ in range(2))
    u = rng.standard_normal(N)
    w = simulate(h, u)
    return _measure(rng, g, w, snr, u, w.var() / snr, h=h)


def blind(rng: Generator, p: int = 20, N: int = 200, n: int = 50, snr: float = 10) -> Case:
    """Section 6.5: p Gaussian levels with known switching instants. Extras: H, theta."""
    g = random_system(rng, n, 20, (0.0, 0.92), 0.95)
    # w[N - 1] never reaches the output, so no level may start there.
    switches = np.sort(rng.choice(np.arange(1, N - 1), p - 1, replace=False))
    H = np.eye(p)[np.searchsorted(switches, np.arange(N), side="right")]
    theta = rng.standard_normal(p)
    return _measure(rng, g, H @ theta, snr, H=H, theta=theta)


def eiv(rng: Generator, noise_v: float = 0.4, N: int = 210, n: int = 100, snr: float = 10) -> Case:
    """Section 6.6, with random systems for data bank D1. Extras: noise_v, ratio."""
    return _measure(rng, random_system(rng, n, 30), rng.standard_normal(N), snr, noise_v=noise_v)


def missing(
    rng: Generator,
    drop_v: float = 0.25,
    drop_y: float = 0.25,
    noise_v: float = 0.1,
    N: int = 210,
    n: int = 100,
    snr: float = 10,
) -> Case:
    """Section 6.7: `eiv` with the given fractions of v and y lost at random."""
    case = eiv(rng, noise_v, N, n, snr)
    assert case.v is not None
    case.v[rng.permutation(N)[: round(drop_v * N)]] = np.nan
    case.y[rng.permutation(N)[: round(drop_y * N)]] = np.nan
    return case


def initial(rng: Generator, N: int = 150, n: int = 100, snr: float = 20) -> Case:
    """Section 6.8: ARMA(8, 8) input, not at rest. The ARMA zeros are a guess.

    Extras: past (inputs at times -n..-1), autocov (of the input, lags 0..N+n-1), arma (b, a).
    """
    g = random_system(rng, n, 40, (0.0, 0.99), 0.95, zeros=39)
    b, a = signal.zpk2tf(_roots(rng, 8, 0.0, 0.95), _roots(rng, 8, 0.8, 0.95), 1.0)
    shaping = signal.lfilter(b, a, signal.unit_impulse(N + n + 1000))
    autocov = np.correlate(shaping, shaping, "full")[len(shaping) - 1 :][: N + n]
    w = signal.lfilter(b, a, rng.standard_normal(500 + n + N))[-(n + N) :]
    y_clean = simulate(g, w)[n:]
    noise = y_clean.var() / snr
    y = y_clean + rng.normal(0, np.sqrt(noise), N)
    extras = {"noise_y": noise, "past": w[:n], "autocov": autocov, "arma": (b, a)}
    return Case(w[n:], None, y, g, w[n:], y_clean, extras)


def outliers(
    rng: Generator,
    N: int = 200,
    n: int = 50,
    snr: float = 10,
    fraction: float = 0.1,
    inflation: float = 100,
) -> Case:
    """`fir` with some noise variances inflated; snr refers to the rest. Extras: is_outlier."""
    case = fir(rng, N, n, snr=snr)
    hit = case.extras["is_outlier"] = rng.permutation(N) < round(fraction * N)
    case.y[hit] += (np.sqrt(inflation) - 1) * (case.y - case.y_clean)[hit]
    return case
