import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.polynomial import legendre
from scipy import signal

import uijax
from uijax.montecarlo import random

KEYS = jax.random.split(jax.random.key(3), 64)


def draw(kind, **options):
    return uijax.batch(uijax.Scenario(kind, **options))(KEYS)


def convolved(responses, inputs):
    return np.stack([np.convolve(g, w)[: len(w)] for g, w in zip(responses, inputs)])


def system_and_draws(key, order, radius):
    response = uijax.random_system(key, 40, order, (0.2, radius), (0.0, 0.9))
    return response, random.uniform(key, (random.MOST_ORDER // 2, 2, 2))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(0, 63), st.integers(1, 40), st.floats(0.3, 0.999))
def test_a_random_system_is_the_filter_of_its_poles_and_zeros(index, order, radius):
    [response], [draws] = uijax.batch(system_and_draws)(KEYS[index, None], [order], [radius])

    def roots(draws, low, high):
        radii, phases = low + (high - low) * draws[:, 0], np.pi * draws[:, 1]
        pairs, real = radii * np.exp(1j * phases), radii * np.sign(np.cos(phases))
        return np.r_[
            pairs[: order // 2], pairs[: order // 2].conj(), real[order // 2 :][: order % 2]
        ]

    sections = signal.zpk2sos(roots(draws[:, 0], 0, 0.9), roots(draws[:, 1], 0.2, radius), 1)
    expected = signal.sosfilt(sections, signal.unit_impulse(40))
    np.testing.assert_allclose(response, np.r_[0, expected / np.linalg.norm(expected)], atol=1e-9)


def test_hammerstein_records_follow_their_polynomial_and_their_snr():
    found = draw("hammerstein", degree=(2, 4), snr=5)
    (grid, values), degrees, inputs = found.nonlinearity, set(), []
    for x, f, u in zip(grid, values, found.u):
        coefficients = legendre.legfit(x, f, 8)
        degrees.add(int(np.flatnonzero(np.abs(coefficients) > 1e-9)[-1]))
        inputs.append(legendre.legval(u, coefficients))
    assert degrees == {2, 3, 4}
    np.testing.assert_allclose(found.output, convolved(found.impulse_response, inputs), atol=1e-9)
    shares = np.var(found.y - found.output, axis=1) / np.var(found.output, axis=1)
    assert shares.mean() == pytest.approx(1 / 5, rel=0.03)


def test_noisy_inputs_lose_the_stated_samples():
    found = draw("noisy-input", input_noise=0.4, missing_input=0.25, missing_output=0.1)
    assert set(np.isnan(found.v).sum(1)) == {53} and set(np.isnan(found.y).sum(1)) == {21}
    assert np.nanvar(found.v - found.input) == pytest.approx(0.4, rel=0.04)
    np.testing.assert_allclose(found.noise_ratio, found.output.var(1) / 10 / 0.4)


def test_a_running_system_has_its_past_and_its_autocovariance():
    found = draw("initial", samples=2000, lags=20, input_order=2)
    whole = convolved(found.impulse_response, np.hstack([found.past, found.u]))
    np.testing.assert_allclose(found.output, whole[:, 20:], atol=1e-9)
    for lag in (0, 1, 3):
        measured = np.mean(found.u[:, lag:] * found.u[:, : 2000 - lag], axis=1)
        assert np.abs(measured - found.autocovariance[:, lag]).mean() < 0.08


def test_blind_inputs_have_the_stated_levels():
    found = draw("blind", levels=7, samples=30)
    assert (found.basis.sum(2) == 1).all() and (found.basis[:, :-1].sum(1) >= 1).all()
    assert set(np.count_nonzero(np.diff(found.input), axis=1)) == {6}


def test_either_precision_draws_the_same_record():
    scenario, estimators = uijax.Scenario("fir", outliers=0.1), {"none": lambda record: record.y}
    wide, narrow = (
        uijax.Study(scenario, estimators, precision=name).record(5)
        for name in ("float64", "float32")
    )
    assert (wide.y.dtype, narrow.y.dtype) == (np.float64, np.float32)
    np.testing.assert_allclose(narrow.y, wide.y, atol=1e-3)
