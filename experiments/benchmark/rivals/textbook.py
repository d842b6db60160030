"""The estimators of Risuleo's thesis (ch. 5-6) and Bottegal's slides, in dense NumPy.

The baseline: Cholesky factorizations throughout, and no use of the structure of the kernel
or of the Toeplitz matrices. The sources' misprints are corrected.

Convention: ``y[t] = sum(g[k - 1] * w[t - k] for k in 1..n)``, at rest, NaN for missing.
The prior is ``g ~ N(0, scale * decay ** max(i, j))`` for i, j in 1..n.

EM stops when every parameter block (scale, decay, noise, w or tau) changes by less than
`tol` relative to its norm, or after `max_iter` iterations. Monte Carlo EM is too noisy for
that rule and runs a fixed number of iterations.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import linalg, optimize

Array = NDArray[np.float64]

TOL = 1e-3
MAX_ITER = 300
DECAY_BOUNDS = (0.05, 0.999)
WIDTH_BOUNDS = (0.01, 10.0)  # the range that section 6.3 searches
JITTER = 1e-6  # the Gaussian kernel matrix is numerically singular without it


class Hyper(NamedTuple):
    scale: float
    decay: float
    noise: float  # output noise variance


@dataclass(frozen=True)
class Estimate:
    g: Array
    w: Array
    hyper: Hyper
    iterations: int
    converged: bool  # the stopping rule was met; always False for Monte Carlo EM
    extras: dict[str, Any] = field(default_factory=dict)


# Building blocks


def regressor(w: Array, n: int) -> Array:
    """The len(w) x n matrix W whose product with g is the output."""
    return linalg.toeplitz(np.r_[0.0, w[:-1]], np.zeros(n))


def convolution(g: Array, N: int) -> Array:
    """The N x N matrix G whose product with w is the output."""
    return linalg.toeplitz(np.r_[0.0, g, np.zeros(N)][:N], np.zeros(N))


def stable_spline(decay: float, n: int) -> Array:
    powers = decay ** np.arange(1, n + 1)
    return np.minimum.outer(powers, powers)


def gaussian_kernel(a: Array, b: Array, width: float) -> Array:
    return np.exp(-(np.subtract.outer(a, b) ** 2) / width)


def _chol(K: Array) -> Array:
    return linalg.cholesky(K, lower=True, check_finite=False)


def _solve(L: Array, b: Array) -> Array:
    return linalg.cho_solve((L, True), b, check_finite=False)


def _inverse(L: Array) -> Array:
    lower = linalg.lapack.dpotri(L, lower=True)[0]
    return lower + lower.T - np.diag(np.diag(lower))


def _logdet(L: Array) -> float:
    return float(2 * np.log(np.diag(L)).sum())


def _prior_precision(scale: float, decay: float, n: int) -> Array:
    return _inverse(_chol(stable_spline(decay, n))) / scale


def _observed(w: Array, y: Array, n: int) -> tuple[Array, Array]:
    seen = ~np.isnan(y)
    return regressor(w, n)[seen], y[seen]


def _settled(new: Iterable[Any], old: Iterable[Any], tol: float) -> bool:
    return all(np.linalg.norm(a - b) <= tol * np.linalg.norm(b) for a, b in zip(new, old))


def _default_start(w: Array, y: Array, n: int) -> Hyper:
    """Decay 0.9, with the output power split evenly between signal and noise."""
    half = float(np.nanmean(y**2)) / 2
    return Hyper(half / float(np.mean(w**2) * np.trace(stable_spline(0.9, n))), 0.9, half)


def posterior(W: Array, y: Array, hyper: Hyper) -> tuple[Array, Array]:
    """Mean and covariance of g given w, (4.11)-(4.12)."""
    prior = _prior_precision(hyper.scale, hyper.decay, W.shape[1])
    L = _chol(W.T @ W / hyper.noise + prior)
    return _solve(L, W.T @ y / hyper.noise), _inverse(L)


def _deviance(WW: Array, Wy: Array, y: Array, hyper: Hyper) -> float:
    scale, decay, noise = hyper
    Lk = _chol(scale * stable_spline(decay, len(Wy)))
    L = _chol(WW / noise + _inverse(Lk))
    quadratic = (y @ y - Wy @ _solve(L, Wy) / noise) / noise
    return float(quadratic + len(y) * np.log(2 * np.pi * noise) + _logdet(Lk) + _logdet(L))


def kernel_step(S: Array) -> tuple[float, float]:
    """The M-step (6.3) for scale and decay, from S = E[g g']."""
    n = len(S)

    def cost(decay: float) -> float:
        L = _chol(stable_spline(decay, n))
        return float(n * np.log(np.vdot(_inverse(L), S)) + _logdet(L))

    decay = float(optimize.minimize_scalar(cost, bounds=DECAY_BOUNDS).x)
    return float(np.vdot(_prior_precision(1.0, decay, n), S)) / n, decay


def input_moments(m: Array, S: Array, y: Array) -> tuple[Array, Array]:
    """A = E[G'G] and b = E[G]'y over the observed rows, from m = E[g] and S = E[g g']."""
    N, n = len(y), len(m)
    A, block = np.zeros((N + n, N + n)), S[::-1, ::-1].copy()
    for t in np.flatnonzero(~np.isnan(y)):  # y[t] involves w[t - n : t]
        A[t : t + n, t : t + n] += block
    return A[n:, n:], convolution(m, N).T @ np.nan_to_num(y)


def _solve_normal(A: Array, b: Array) -> Array:
    """The tiny ridge sets to zero those input samples that no measurement involves."""
    return _solve(_chol(A + 1e-12 * A.diagonal().max() * np.eye(len(A))), b)


# Known input (section 6.2, Algorithm 6)


def fir_ml(u: Array, y: Array, n: int) -> Estimate:
    """Nelder-Mead on the marginal likelihood. Also KB-Zero, and KB-Naive when u is v."""
    W, seen = _observed(u, y, n)
    WW, Wy = W.T @ W, W.T @ seen

    def unpack(x: Array) -> Hyper:
        low, high = DECAY_BOUNDS
        return Hyper(np.exp(x[0]), low + (high - low) / (1 + np.exp(-x[1])), np.exp(x[2]))

    def cost(x: Array) -> float:
        return _deviance(WW, Wy, seen, unpack(x))

    # A coarse grid first: with narrow-band inputs a fixed start can slide to scale = 0.
    start = _default_start(u, y, n)
    centre = np.array([np.log(start.scale), 0.0, np.log(start.noise)])
    x = min(centre + np.array(list(product((0, 4, 8), (0, 1.5, 3), (0, -2)))), key=cost)
    options = {"initial_simplex": x - np.eye(4, 3), "xatol": TOL, "fatol": TOL}
    found = optimize.minimize(cost, x, method="Nelder-Mead", options=options)
    hyper = unpack(found.x)
    return Estimate(posterior(W, seen, hyper)[0], u, hyper, found.nit, found.success)


# Point estimates of the input (Algorithms 4 and 7)


def _ecm(
    y: Array,
    n: int,
    w: Array,
    input_step: Callable[[Array, Array, Array, float], Array],
    start: Hyper | None = None,
    v: Array | None = None,
    ratio: float = 0.0,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
) -> Estimate:
    """The loop both algorithms share; ``input_step(A, b, E[g], noise)`` returns the next w.

    Measurements v of the input have variance ``noise / ratio``, so the two noise updates
    are pooled.
    """
    hyper, done, k = start or _default_start(w, y, n), False, 0
    v = np.full(len(y), np.nan) if v is None else v
    weight, count = ratio * ~np.isnan(v), np.sum(~np.isnan(y)) + np.sum(~np.isnan(v))
    while not done and k < max_iter:
        W, seen = _observed(w, y, n)
        m, P = posterior(W, seen, hyper)
        S = P + np.outer(m, m)
        squares = np.sum((seen - W @ m) ** 2) + np.vdot(W @ P, W) + ratio * np.nansum((v - w) ** 2)
        new = Hyper(*kernel_step(S), squares / count)
        A, b = input_moments(m, S, y)
        w_new = input_step(A + np.diag(weight), b + weight * np.nan_to_num(v), m, new.noise)
        hyper, w, done, k = new, w_new, _settled((*new, w_new), (*hyper, w), tol), k + 1
    return Estimate(posterior(*_observed(w, y, n), hyper)[0], w, hyper, k, done)


def linear_input_em(
    y: Array,
    n: int,
    H: Array,
    theta: Array,
    w0: Array | float = 0.0,
    prior: bool = False,
    **options: Any,
) -> Estimate:
    """Algorithm 4 for ``w = w0 + H @ theta``; Algorithm 7 if `prior`, with theta ~ N(0, I).

    Options: start, v, ratio, tol, max_iter. Extras: theta.
    """
    offset = w0 + np.zeros(len(y))

    def step(A: Array, b: Array, m: Array, noise: float) -> Array:
        nonlocal theta
        ridge = prior * noise * np.eye(len(theta))
        theta = _solve_normal(H.T @ A @ H + ridge, H.T @ (b - A @ offset))
        return offset + H @ theta

    found = _ecm(y, n, offset + H @ theta, step, **options)
    return replace(found, extras={"theta": theta})


def hammerstein_em(u: Array, y: Array, n: int, H: Array, **options: Any) -> Estimate:
    """HS-P, started from f(u) = u. Extras: theta."""
    return linear_input_em(y, n, H, linalg.lstsq(H, u)[0], **options)


def blind_em(y: Array, n: int, H: Array, **options: Any) -> Estimate:
    """Section 6.5, started from the input that a pure delay would imply. Extras: theta."""
    return linear_input_em(y, n, H, linalg.lstsq(H[:-1], y[1:])[0], **options)


def eiv_em(v: Array, y: Array, n: int, ratio: float, **options: Any) -> Estimate:
    """KB-EIV and missing data (6.10): H = I and a known ratio = noise_y / noise_v.

    Starts from KB-Naive with zeros for the missing inputs. Extras: noise_v.
    """
    w = np.nan_to_num(v)
    start = fir_ml(w, y, n).hyper
    found = _ecm(y, n, w, lambda A, b, m, noise: _solve_normal(A, b), start, v, ratio, **options)
    return replace(found, extras={"noise_v": found.hyper.noise / ratio})


def input_kernel(u: Array, width: float) -> Array:
    return gaussian_kernel(u, u, width) + JITTER * np.eye(len(u))


def _best_width(cost: Callable[[float], float]) -> float:
    found = optimize.minimize_scalar(
        lambda x: cost(np.exp(x)), bounds=np.log(WIDTH_BOUNDS), options={"xatol": 1e-2}
    )
    return float(np.exp(found.x))


# Initial conditions (section 6.8). Estimate.w may start with the n past inputs.


def kb_oracle(u: Array, y: Array, past: Array) -> Estimate:
    """Take `past` as the inputs at times -n..-1."""
    return fir_ml(np.r_[past, u], np.r_[np.full(len(past), np.nan), y], len(past))


def backcast(u: Array, n: int, autocov: Array) -> tuple[Array, Array]:
    """Mean and a covariance factor of the n past inputs, given u."""
    N = len(u)
    L = _chol(linalg.toeplitz(autocov[: N + n]))  # in reversed time, so u comes first
    mean = L[N:, :N] @ linalg.solve_triangular(L[:N, :N], u[::-1], lower=True)
    return mean[::-1], L[N:, N:][::-1]


def _past_em(
    u: Array, y: Array, mean: Array, factor: Array, prior: bool, **options: Any
) -> Estimate:
    n = len(mean)
    H, padded = np.vstack([factor, np.zeros((len(u), n))]), np.r_[np.full(n, np.nan), y]
    start = kb_oracle(u, y, mean).hyper
    return linear_input_em(padded, n, H, np.zeros(n), np.r_[mean, u], prior, start=start, **options)


def kb_est3(u: Array, y: Array, n: int, autocov: Array, **options: Any) -> Estimate:
    """Past inputs with their Gaussian prior (Algorithm 7), started from KB-Est2."""
    return _past_em(u, y, *backcast(u, n, autocov), True, **options)


# Gaussian input models (Algorithms 1 and 2)


def _draw(rng: Generator, precision: Array, b: Array) -> Array:
    """One sample of N(precision^-1 b, precision^-1)."""
    L = _chol(precision)
    return _solve(L, b + L @ rng.standard_normal(len(b)))


def _gibbs(
    rng: Generator,
    y: Array,
    n: int,
    hyper: Hyper,
    B: Array | None,
    z: Array,
    z_precision: Array,
    z_linear: Array | float,
    samples: int,
    burn_in: int,
) -> tuple[Array, Array, float]:
    """Algorithm 1 for ``w = B @ z`` (w = z if B is None), continuing the chain from z.

    Without y, z has the information form (z_precision, z_linear). Returns the samples of g
    and of z as rows, and the mean squared output residual.
    """
    prior = _prior_precision(hyper.scale, hyper.decay, n)
    gs, zs, squares = [], [], []
    for _ in range(burn_in + samples):
        W = regressor(z if B is None else B @ z, n)
        g = _draw(rng, W.T @ W / hyper.noise + prior, W.T @ y / hyper.noise)
        G = convolution(g, len(y))
        G = G if B is None else G @ B
        z = _draw(rng, G.T @ G / hyper.noise + z_precision, G.T @ y / hyper.noise + z_linear)
        gs.append(g)
        zs.append(z)
        squares.append(np.mean((y - G @ z) ** 2))
    return np.array(gs[burn_in:]), np.array(zs[burn_in:]), float(np.mean(squares[burn_in:]))


def hammerstein_mcem(
    rng: Generator,
    u: Array,
    y: Array,
    n: int,
    width: float = 0.1,
    iterations: int = 20,
    samples: int = 50,
    burn_in: int = 10,
    final_samples: int = 300,
) -> Estimate:
    """HS-MCEM, (6.2); HS-SEM if samples is 1. Extras: width."""
    hyper, w = _default_start(u, y, n), u

    def sample(count: int) -> tuple[Array, Array, float]:
        precision = _inverse(_chol(input_kernel(u, width)))
        return _gibbs(rng, y, n, hyper, None, w, precision, 0.0, count, burn_in)

    def cost(candidate: float) -> float:
        L = _chol(input_kernel(u, candidate))
        return float(np.vdot(ws.T, _solve(L, ws.T))) / samples + _logdet(L)

    for _ in range(iterations):
        gs, ws, noise = sample(samples)
        hyper, w, width = Hyper(*kernel_step(gs.T @ gs / samples), noise), ws[-1], _best_width(cost)
    gs, ws, _ = sample(final_samples)
    return Estimate(gs.mean(0), ws.mean(0), hyper, iterations, False, {"width": width})


def hammerstein_draws(
    rng: Generator, u: Array, y: Array, found: Estimate, samples: int, burn_in: int
) -> tuple[Array, Array]:
    """Samples of g and of w as rows, at the hyperparameters that `hammerstein_mcem` found."""
    precision = _inverse(_chol(input_kernel(u, found.extras["width"])))
    n = len(found.g)
    return _gibbs(rng, y, n, found.hyper, None, found.w, precision, 0.0, samples, burn_in)[:2]


def cascade_two_stage(u: Array, v: Array, y: Array, n: int) -> Estimate:
    """CS-TwoStage, with Nelder-Mead in both stages. Extras: h, h_hyper."""
    first = fir_ml(u, v, n)
    second = fir_ml(regressor(u, n) @ first.g, y, n)
    return replace(
        second,
        iterations=first.iterations + second.iterations,
        converged=first.converged and second.converged,
        extras={"h": first.g, "h_hyper": first.hyper},
    )


def cascade_mcem(
    rng: Generator,
    u: Array,
    v: Array,
    y: Array,
    n: int,
    iterations: int = 20,
    samples: int = 200,
    burn_in: int = 20,
    final_samples: int = 1000,
) -> Estimate:
    """CS-Gibbs, started from CS-TwoStage. Samples h, as K_w is singular. Extras: h, h_hyper."""
    U, start = regressor(u, n), cascade_two_stage(u, v, y, n)
    hyper, h, first = start.hyper, start.extras["h"], start.extras["h_hyper"]

    def sample(count: int) -> tuple[Array, Array, float]:
        precision = U.T @ U / first.noise + _prior_precision(first.scale, first.decay, n)
        return _gibbs(rng, y, n, hyper, U, h, precision, U.T @ v / first.noise, count, burn_in)

    for _ in range(iterations):
        gs, hs, noise = sample(samples)
        hyper, h = Hyper(*kernel_step(gs.T @ gs / samples), noise), hs[-1]
        first = Hyper(*kernel_step(hs.T @ hs / samples), np.mean((v - hs @ U.T) ** 2))
    gs, hs, _ = sample(final_samples)
    h = hs.mean(0)
    return Estimate(gs.mean(0), U @ h, hyper, iterations, False, {"h": h, "h_hyper": first})


# Outliers (slides)


def robust_em(
    u: Array,
    y: Array,
    n: int,
    noise: Literal["laplace", "student"] = "student",
    nu: float = 3.0,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
) -> Estimate:
    """MAP estimate of one noise variance per sample. Extras: tau.

    The slides do not say how to choose the overall variance or nu; the former is held at
    its Gaussian estimate, which is also the starting point.
    """
    hyper, done, k = fir_ml(u, y, n).hyper, False, 0
    U, y = _observed(u, y, n)
    variance, tau = hyper.noise, np.full(len(y), hyper.noise)

    def weighted_posterior() -> tuple[Array, Array]:
        root = np.sqrt(tau)
        return posterior(U / root[:, None], y / root, hyper._replace(noise=1.0))

    while not done and k < max_iter:
        m, P = weighted_posterior()
        alpha = (y - U @ m) ** 2 + np.sum(U @ P * U, axis=1)
        if noise == "laplace":  # the slides' formula without its cancellation
            tau_new = 2 * alpha / (1 + np.sqrt(1 + 8 * alpha / variance))
        else:
            tau_new = (alpha + (nu - 2) * variance) / (nu + 3)
        new = Hyper(*kernel_step(P + np.outer(m, m)), variance)
        hyper, tau, done, k = new, tau_new, _settled((*new, tau_new), (*hyper, tau), tol), k + 1
    return Estimate(weighted_posterior()[0], u, hyper, k, done, {"tau": tau})
