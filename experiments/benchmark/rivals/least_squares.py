"""A careful least-squares user, who picks among FIR and ARX orders on held-out data."""

import numpy as np
from scipy import linalg, signal

from experiments.benchmark.scenarios import Array

ORDERS = [(0, taps) for taps in (5, 10, 20, 50, 100, 200)]
ORDERS += [(poles, poles + extra) for poles in (1, 2, 4, 8) for extra in (1, 5)]


def arx(u: Array, y: Array, poles: int, taps: int) -> Array:
    """Fit to the samples that y covers, then simulate over all of u."""
    level, size = y.mean(), len(y)
    u = u - u[:size].mean(axis=0)
    lagged = [linalg.toeplitz(column, np.zeros(taps)) for column in u.T]
    inputs = np.hstack([*lagged, np.ones((len(u), 1))])
    past = linalg.toeplitz(y - level, np.zeros(poles + 1))[:, 1:]
    start = max(poles, taps)
    theta = linalg.lstsq(np.hstack([past, inputs[:size]])[start:], (y - level)[start:])[0]
    return level + signal.lfilter([1], np.r_[1, -theta[:poles]], inputs @ theta[poles:])


def validated(u: Array, y: Array, cubic: bool) -> Array:
    """The output over all of u, from the model that best simulates the last 30% of y."""
    u = u.reshape(len(u), -1)
    u = (u - u[: len(y)].mean(axis=0)) / u[: len(y)].std(axis=0)
    cut = int(0.7 * len(y))
    inputs = [u, np.hstack([u, u**2, u**3])] if cubic else [u]
    candidates = [(x, *o) for x in inputs for o in ORDERS if 3 * o[1] * x.shape[1] < cut]

    def error(candidate: tuple[Array, int, int]) -> float:
        x, poles, taps = candidate
        with np.errstate(all="ignore"):
            miss = np.linalg.norm(arx(x[: len(y)], y[:cut], poles, taps)[cut:] - y[cut:])
        return float(np.nan_to_num(miss, nan=np.inf))

    x, poles, taps = min(candidates, key=error)
    return arx(x, y, poles, taps)
