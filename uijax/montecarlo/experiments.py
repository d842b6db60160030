"""The simulated experiments of Risuleo's thesis, chapter 6, and of Bottegal's slides.

Each draws a `Record` from a key. `Scenario` checks their settings, and says what they mean.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from uijax.algebra.rational import autocovariance
from uijax.model.nonlinearities import legendre
from uijax.montecarlo.random import (
    filtered,
    integer,
    noisy,
    normal,
    random_system,
    subset,
    switching_basis,
    uniform,
)
from uijax.montecarlo.record import Record

MOST_DEGREE = 30
GRID = 300  # points at which a nonlinearity is scored
RUN_IN = 500  # samples before a stationary input is recorded


def _system(key: Array, lags: int, order: Any, poles: Any, zeros: Any, fewer: int = 0) -> Array:
    first, second = jax.random.split(key)
    order = integer(first, jnp.broadcast_to(jnp.asarray(order), 2))
    return random_system(second, lags, order, poles, zeros, fewer_zeros=fewer)


def _measured(key: Array, response: Array, signal: Array, snr: Any, **others: Any) -> Record:
    output = filtered(response, signal)
    y = noisy(key, output, output.var() / snr)
    return Record(y, len(response) - 1, impulse_response=response, output=output, **others)


def _with_outliers(key: Array, y: Array, output: Array, fraction: Any, inflation: Any) -> Array:
    return jnp.where(subset(key, len(y), fraction), output + jnp.sqrt(inflation) * (y - output), y)


def fir(
    key: Array, samples: int = 500, lags: int = 100, snr: Any = 10, order: Any = 30,
    poles: Any = (0, 0.95), zeros: Any = (0, 0.95), outliers: Any = 0, inflation: Any = 100,
) -> Record:  # fmt: skip
    """A known white input."""
    keys = jax.random.split(key, 4)
    u = normal(keys[0], (samples,))
    record = _measured(keys[1], _system(keys[2], lags, order, poles, zeros), u, snr, u=u)
    return record._replace(y=_with_outliers(keys[3], record.y, record.output, outliers, inflation))


def hammerstein(
    key: Array, samples: int = 400, lags: int = 50, snr: Any = 10, order: Any = (3, 5),
    poles: Any = (0.4, 0.8), zeros: Any = (0, 0.92), degree: Any = (5, 10),
) -> Record:  # fmt: skip
    """A uniform input through a random combination of Legendre polynomials."""
    keys = jax.random.split(key, 5)
    used = jnp.arange(MOST_DEGREE + 1) <= integer(keys[0], jnp.broadcast_to(jnp.asarray(degree), 2))
    coefficients = used * uniform(keys[1], used.shape, (-1, 1))
    u, grid = uniform(keys[2], (samples,), (-1, 1)), jnp.linspace(-1, 1, GRID)
    w, values = jnp.split(legendre(jnp.append(u, grid), MOST_DEGREE) @ coefficients, [samples])
    response = _system(keys[3], lags, order, poles, zeros)
    return _measured(keys[4], response, w, snr, u=u, nonlinearity=(grid, values), scale_free=True)


def saturation(
    key: Array, samples: int = 400, lags: int = 50, snr: Any = 10, order: Any = 40,
    poles: Any = (0.4, 0.8), zeros: Any = (0, 0.92), limit: Any = (0.3, 1.5),
) -> Record:  # fmt: skip
    """A white input, clipped symmetrically at a random level."""
    keys = jax.random.split(key, 4)
    level, u, grid = (
        uniform(keys[0], (), limit),
        normal(keys[1], (samples,)),
        jnp.linspace(-2, 2, GRID),
    )
    response, curve = _system(keys[2], lags, order, poles, zeros), (grid, grid.clip(-level, level))
    return _measured(
        keys[3], response, u.clip(-level, level), snr, u=u, nonlinearity=curve, scale_free=True
    )


def cascade(
    key: Array, samples: int = 200, lags: int = 60, snr: Any = 10, order: Any = 40,
    poles: Any = (0.4, 0.8), zeros: Any = (0, 0.92),
) -> Record:  # fmt: skip
    """Two systems in series; `snr` holds for the middle signal and for the output."""
    keys = jax.random.split(key, 5)
    first, second = (_system(own, lags, order, poles, zeros) for own in keys[:2])
    u = normal(keys[2], (samples,))
    w = filtered(first, u)
    v = noisy(keys[3], w, w.var() / snr)
    return _measured(keys[4], second, w, snr, u=u, v=v, input=w, first_stage=first)


def blind(
    key: Array, samples: int = 200, lags: int = 50, snr: Any = 10, order: Any = 20,
    poles: Any = (0, 0.92), zeros: Any = (0, 0.95), levels: int = 20,
) -> Record:  # fmt: skip
    """An unknown input with Gaussian levels, and known switching instants."""
    keys = jax.random.split(key, 4)
    basis = switching_basis(keys[0], samples, levels)
    w, response = basis @ normal(keys[1], (levels,)), _system(keys[2], lags, order, poles, zeros)
    return _measured(keys[3], response, w, snr, basis=basis, input=w, scale_free=True)


def noisy_input(
    key: Array, samples: int = 210, lags: int = 100, snr: Any = 10, order: Any = 30,
    poles: Any = (0, 0.95), zeros: Any = (0, 0.95), input_noise: Any = 0.1,
    missing_input: Any = 0, missing_output: Any = 0,
) -> Record:  # fmt: skip
    """A white input of unit variance, seen through noise; either signal may lose samples."""
    keys = jax.random.split(key, 6)
    w = normal(keys[0], (samples,))
    record = _measured(keys[1], _system(keys[2], lags, order, poles, zeros), w, snr, input=w)
    return record._replace(
        v=jnp.where(
            subset(keys[3], samples, missing_input), jnp.nan, noisy(keys[4], w, input_noise)
        ),
        y=jnp.where(subset(keys[5], samples, missing_output), jnp.nan, record.y),
        noise_ratio=record.output.var() / snr / input_noise,
    )


def initial(
    key: Array, samples: int = 150, lags: int = 100, snr: Any = 20, order: Any = 40,
    poles: Any = (0, 0.99), zeros: Any = (0, 0.95), input_order: Any = 8,
    input_poles: Any = (0.8, 0.95), input_zeros: Any = (0, 0.95),
) -> Record:  # fmt: skip
    """A system that is already running, driven by a random ARMA process."""
    keys = jax.random.split(key, 4)
    response = _system(keys[0], lags, order, poles, zeros, fewer=1)
    shaping = _system(keys[1], RUN_IN, input_order, input_poles, input_zeros)
    w = filtered(shaping, normal(keys[2], (RUN_IN + lags + samples,)))[RUN_IN:]
    output = filtered(response, w)[lags:]
    return Record(
        noisy(keys[3], output, output.var() / snr),
        lags,
        u=w[lags:],
        autocovariance=autocovariance(shaping, lags + samples - 1),
        impulse_response=response,
        output=output,
        past=w[:lags],
    )


def occupancy(
    key: Array, samples: int = 300, lags: int = 50, snr: Any = 100, levels: int = 20
) -> Record:
    """The excess CO2 of a room with 0 to 4 people, whose ventilation rises with the CO2."""
    keys = jax.random.split(key, 3)
    basis = switching_basis(keys[0], samples, levels)
    people = basis @ integer(keys[1], (0, 4), (levels,))

    def breathe(excess: Array, count: Array) -> tuple[Array, Array]:
        return excess + 0.1 * count - (0.08 + 0.02 * excess) * excess, excess

    output = lax.scan(breathe, jnp.zeros(()), people)[1]
    y = noisy(keys[2], output, output.var() / snr)
    return Record(y, lags, basis=basis, input=people, output=output, scale_free=True)


def tank(
    key: Array, samples: int = 300, lags: int = 100, snr: Any = 10, outliers: Any = 0.1,
    inflation: Any = 400,
) -> Record:  # fmt: skip
    """A tank that drains by Torricelli's law, about its working level, with a faulty sensor.

    The validation data are a second run of the same length, without outliers.
    """

    def fill(level: Array, pump: Array) -> tuple[Array, Array]:
        return level + 0.1 * (1 + pump - jnp.sqrt(1 + level)), level

    def run(key: Array) -> tuple[Array, Array, Array]:
        first, second = jax.random.split(key)
        u = uniform(first, (samples,), (-0.5, 0.5))
        output = lax.scan(fill, jnp.zeros(()), u)[1]
        return u, noisy(second, output, output.var() / snr), output

    keys = jax.random.split(key, 3)
    (u, y, output), validation = run(keys[0]), run(keys[1])[:2]
    y = _with_outliers(keys[2], y, output, outliers, inflation)
    return Record(y, lags, u=u, validation=validation, output=output)
