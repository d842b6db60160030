"""Simulated records, and the few lines of dense NumPy that the fast algebra is held against."""

import numpy as np
from scipy import linalg, signal

PAPERS = {"delay": 1, "offset": False, "initial": "rest", "noise": "gaussian", "kernel": "tc"}
LAGS = 20
SETTINGS = {**PAPERS, "lags": LAGS}
RESPONSE = np.r_[0, 0.5 * 0.8 ** np.arange(LAGS)]


def filtered(response, w):
    return signal.lfilter(response, 1, w, axis=0)


def record(seed=0, size=250, noise=0.05, shape=lambda u: u):
    rng = np.random.default_rng(seed)
    u = rng.standard_normal(size)
    return u, filtered(RESPONSE, shape(u)) + noise * rng.standard_normal(size)


def score(estimate, truth):
    """The thesis's fit, in percent; the shorter vector is padded with zeros."""
    size = max(len(estimate), len(truth))
    estimate, truth = (np.pad(x, (0, size - len(x))) for x in (estimate, truth))
    return 100 * (1 - linalg.norm(estimate - truth) / linalg.norm(truth - truth.mean()))


def unit(response):
    return response / linalg.norm(response)


def lagged(with_past, lags):
    """Row t holds the samples at t, t - 1, ..., t - lags."""
    return linalg.toeplitz(with_past[lags:], with_past[lags::-1])


def regressor(u, lags):
    """Lags 1 to `lags`, from rest."""
    return lagged(np.r_[np.zeros(lags), u], lags)[:, 1:]


def tc(scale, decay, size):
    index = np.arange(size)
    return scale * decay ** np.maximum.outer(index, index)


def posterior(matrix, y, prior, noise, mean=0.0):
    """The log evidence, and the posterior mean and covariance."""
    covariance = matrix @ prior @ matrix.T + noise * np.eye(len(y))
    mean = mean + np.zeros(len(prior))
    residual, gain = y - matrix @ mean, linalg.solve(covariance, matrix @ prior).T
    deviance = residual @ linalg.solve(covariance, residual)
    deviance += np.linalg.slogdet(2 * np.pi * covariance)[1]
    return -deviance / 2, mean + gain @ residual, prior - gain @ matrix @ prior
