"""Small records of known systems, and their fits. Each fit is made once for all tests."""

from functools import cache

import jax.numpy as jnp
import numpy as np
from scipy.signal import lfilter

import uijax
from uijax.results.stacking import stack_outputs

N = 250
NOISE = 0.05
AT_REST = {
    "lags": 30,
    "delay": 1,
    "offset": False,
    "drift": 0,
    "initial": "rest",
    "noise": "gaussian",
    "kernel": "tc",
}
RUNNING = AT_REST | {"delay": 0, "offset": True, "initial": "estimate"}
RESONANCE = [0, 0, 0, 0.5, 0.2], [1, -1.2, 0.5]


def white(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape or N)


def lag(u):
    return lfilter([0, 0.5], [1, -0.8], u, axis=0)


def measured(clean, seed=99):
    return clean + NOISE * white(seed, *clean.shape)


def running_record(seed, length=N):
    """The end of a longer run, with offsets on both sides."""
    u = white(seed, length + 100)
    return u[100:] + 5, measured(lag(u), seed + 50)[100:] + 100


def coloured_record(seed, length=N):
    u = white(seed, length)
    return u, lag(u) + lfilter([1], [1, -0.9], 0.1 * white(seed + 50, length))


def bent(u):
    return u + 0.4 * u**2


@cache
def linear():
    return uijax.fir(*running_record(0), **RUNNING, sample_time=0.5)


@cache
def coloured():
    options = AT_REST | {"lags": 24, "noise": uijax.Autoregressive(2)}
    return uijax.fir(*coloured_record(0), **options)


@cache
def stacked():
    other = uijax.fir(white(0), measured(-3 * lag(white(0))), **RUNNING)
    return stack_outputs([other, coloured()])


SPIKES = [7, 40, 41, 99]


@cache
def messy():
    """Two inputs, two records, outliers and a gap."""
    u = [white(1, 120, 2), white(2, 80, 2)]
    y = [measured(lag(x[:, 0]) - 0.7 * lfilter([0, 0, 1], 1, x[:, 1]), 5) for x in u]
    y[0][SPIKES] += 4
    y[1][20:30] = np.nan
    return uijax.fir(u, y, **AT_REST | {"noise": "student"})


@cache
def rational():
    y = measured(lfilter(*RESONANCE, white(0)))
    return uijax.output_error(white(0), y, 2, **AT_REST | {"delay": 3, "kernel": None, "lags": 60})


@cache
def hammerstein():
    y = measured(lag(bent(white(0)))) + 10
    return uijax.hammerstein(white(0), y, uijax.Polynomial(2), **RUNNING)


@cache
def own_basis():
    u = white(0)
    return uijax.hammerstein(u, measured(lag(np.sin(u))), [jnp.sin, jnp.abs], **AT_REST)


def cascade_record(seed):
    u = white(seed)
    return u, measured(lag(u), 1) + 2, measured(lag(lag(u)), 2) - 7


@cache
def cascade():
    return uijax.cascade(*cascade_record(0), **AT_REST | {"offset": True})


SWITCHES = np.arange(10, N, 10)


def levels():
    return np.repeat(white(3, N // 10), 10)


@cache
def blind():
    return uijax.blind(measured(lag(levels())), uijax.piecewise_constant(SWITCHES, N), **AT_REST)


def noisy_record():
    v = white(0) + 0.2 * white(4)
    v[100:106] = np.nan
    return v, measured(lag(white(0)))


@cache
def noisy_input():
    return uijax.errors_in_variables(*noisy_record(), (NOISE / 0.2) ** 2, **AT_REST)


ALL = [
    linear,
    coloured,
    stacked,
    messy,
    rational,
    hammerstein,
    own_basis,
    cascade,
    blind,
    noisy_input,
]


def new_input(fit, length=N):
    return white(11, length, 2) if fit.past_input.shape == (2,) else white(11, length)
