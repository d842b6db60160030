"""Faults that users report of other tools, and what the defaults choose."""

import numpy as np
import pytest
from dense import SETTINGS, filtered, regressor, score
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import uijax

N = 300
RESPONSE = np.r_[0, 0.5 * 0.8 ** np.arange(100)]
U, NOISE = np.random.default_rng(0).standard_normal((2, N)) * [[1], [0.05]]
Y = filtered(RESPONSE, U) + NOISE


@pytest.fixture(scope="module")
def clean():
    return uijax.fir(U, Y)


def test_defaults_match_the_papers_settings_on_a_clean_record(clean):
    papers = uijax.fir(U, Y, **SETTINGS | {"lags": 100})
    assert score(clean.impulse_response, RESPONSE) > score(papers.impulse_response, RESPONSE) - 1
    assert "lags=100, delay=1" in str(clean) and "noise=gaussian" in str(clean)


def test_offsets_change_nothing_but_the_offset(clean):
    fit = uijax.fir(U + 5, Y + 100)
    assert_allclose(fit.impulse_response, clean.impulse_response, atol=1e-8)
    assert np.abs(fit.simulate(U + 5) - 100 - Y).max() < 0.3


def test_a_record_that_starts_mid_run():
    fit = uijax.fir(U[150:], Y[150:])
    assert np.std((Y[150:] - fit.output)[:20]) < 0.07
    assert score(fit.impulse_response, RESPONSE) > 94


def test_several_records_in_any_order():
    rng = np.random.default_rng(1)
    us = [rng.standard_normal(size + 50) for size in (80, 120, 200)]
    ys = [(filtered(RESPONSE, u) + 0.05 * rng.standard_normal(len(u)))[50:] for u in us]
    us = [u[50:] for u in us]
    fit, other = uijax.fir(us, ys), uijax.fir(us[::-1], ys[::-1])
    assert score(fit.impulse_response, RESPONSE) > 96
    assert_allclose(fit.impulse_response, other.impulse_response, atol=1e-8)
    assert all(np.std(y - output) < 0.06 for y, output in zip(ys, fit.output, strict=True))


@pytest.mark.parametrize("response", [[0, 0, 0, 0.6], [2.0], np.r_[np.zeros(20), RESPONSE[:60]]])
def test_delays_and_direct_terms(response):
    y = filtered(response, U) + NOISE
    fit, peak = uijax.fir(U, y), np.argmax(response)
    assert np.argmax(fit.impulse_response) == peak
    assert np.argmax(fit.to_scipy().impulse(n=50)[1][0]) == peak
    truth = np.pad(response, (0, 101 - len(response)))
    least_squares = np.linalg.lstsq(np.c_[U, regressor(U, 50)], y)[0]
    assert score(fit.impulse_response, truth) > score(least_squares, truth)


def test_a_step_from_rest_is_not_centred_away():
    fit = uijax.fir(np.ones(N), filtered(RESPONSE, np.ones(N)) + NOISE)
    assert fit.impulse_response.sum() == pytest.approx(2.5, abs=0.1)


def test_one_sinusoid_is_right_where_it_excites_and_says_so():
    u = np.sin(0.3 * np.arange(N))
    fit, omega = uijax.fir(u, filtered(RESPONSE, u) + NOISE), np.array([0.3, 2.0])
    truth = np.exp(-1j * np.outer(omega, np.arange(101))) @ RESPONSE
    deviation = fit.frequency_response_std(omega)
    assert abs(fit.frequency_response(omega)[0] - truth[0]) < 0.03
    assert deviation[1] > 10 * deviation[0]
    assert any("excite" in remark for remark in fit.remarks)


def test_a_transient_is_not_taken_for_a_response():
    y = 4 * 0.9 ** np.arange(N) + NOISE
    fit = uijax.fir(U, y)
    assert np.abs(fit.impulse_response).max() < 0.02 and score(fit.simulate(U), y) < 5


def test_most_outputs_missing():
    y = np.where(np.random.default_rng(2).uniform(size=N) < 0.6, np.nan, Y)
    y[100:130] = np.nan
    fit = uijax.fir(U, y)
    assert fit.output.shape == (N,) and score(fit.output, Y - NOISE) > 94


def test_gross_outliers_are_found_unasked(clean):
    hit = np.random.default_rng(3).uniform(size=N) < 0.05
    fit = uijax.fir(U, Y + 10 * hit * np.sign(NOISE))
    assert score(fit.impulse_response, RESPONSE) > score(clean.impulse_response, RESPONSE) - 3
    assert fit.outliers[hit].all() and fit.outliers[~hit].sum() <= 1


def test_no_noise_at_all():
    fit = uijax.fir(U, Y - NOISE)
    assert_allclose(fit.impulse_response, RESPONSE, atol=1e-7)
    assert fit.converged and np.isfinite(fit.impulse_response_std).all()


def test_slow_drift():
    drift = np.linspace(0, 2, N) ** 2
    fit = uijax.fir(U, Y + drift)
    assert score(fit.impulse_response, RESPONSE) > 94
    assert np.abs(fit.drift + fit.offset + fit.transient - drift).mean() < 0.03


def test_coloured_noise():
    y = Y - NOISE + lfilter([1], [1, -1.2, 0.5], 2 * NOISE)
    fit = uijax.fir(U, y)
    assert_allclose(fit.model.noise.denominator, [-1.2, 0.5, 0, 0], atol=0.2)
    assert score(fit.impulse_response, RESPONSE) > 88


def test_a_resonance_that_outlasts_the_kernels_lags_is_caught_by_held_out_data():
    denominator = np.poly(0.998 * np.exp([0.4j, -0.4j])).real
    u = np.random.default_rng(4).standard_normal(2 * N)
    y = lfilter([0, 1], denominator, u + np.tile(NOISE, 2) / 10)
    fit = uijax.fir(u[:N], y[:N])
    assert score(fit.simulate(u)[N:], y[N:]) > 90 and "average" in str(fit)
    draws = fit.sample(0, 400).impulse_response
    assert_allclose(draws.std(0)[1:50], fit.impulse_response_std[1:50], rtol=0.25)


def test_an_irrelevant_input_shrinks_away_and_outputs_are_fitted_apart():
    u = np.c_[U, np.random.default_rng(5).standard_normal(N)]
    fit = uijax.fir(u, np.c_[Y, 2 * u[:, 1] + NOISE[::-1]], lags=40)
    assert fit.impulse_response.shape == (41, 2, 2)
    assert score(fit.impulse_response[:, 0, 0], RESPONSE) > 96
    assert np.abs(fit.impulse_response[:, 0, 1]).max() < 0.01
    assert fit.impulse_response[0, 1, 1] == pytest.approx(2, abs=0.02)


def test_a_smooth_input_does_not_let_in_a_wild_response():
    rng = np.random.default_rng(6)
    u = np.sin(np.outer(np.arange(2 * N), rng.uniform(0.02, 0.3, 12)) + rng.uniform(0, 6, 12)).sum(
        1
    )
    y = np.tanh(filtered(RESPONSE, u) / 8) + 0.002 * rng.standard_normal(2 * N)
    fit = uijax.fir(u[:N], y[:N])
    assert score(fit.simulate(u[N:]), y[N:]) > 60


def test_a_response_that_outlasts_a_short_record():
    rng = np.random.default_rng(7)
    u = np.repeat(rng.standard_normal(2 * N // 10), 10)
    y = lfilter([0, 0.01], [1, -0.99], u - u[:N].mean()) + 0.003 * rng.standard_normal(2 * N)
    fit = uijax.fir(u[:N], y[:N])
    assert fit.impulse_response.sum() == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("spikes", [0, 3])
def test_a_strong_disturbance_is_not_taken_for_a_slow_tail(spikes):
    y = Y + np.cumsum(np.random.default_rng(9).normal(0, 0.15, N))
    y[50 : 50 + 70 * spikes : 70] = 9999
    fit = uijax.fir(U, y)
    assert fit.impulse_response.sum() == pytest.approx(2.5, abs=0.4)
    assert score(fit.impulse_response, RESPONSE) > 90 and "autoregressive" in str(fit)
    assert fit.outliers.sum() == spikes and np.array_equal(fit.data.output[:, 0], y)
    assert score(fit.sample(0, 40).impulse_response.mean(0), RESPONSE) > 88


def test_output_error_spends_no_poles_on_coloured_noise():
    y = Y + lfilter([6], [1, -0.9], NOISE[::-1])
    fit = uijax.output_error(U, y)
    assert "order=1" in str(fit) and "autoregressive" in str(fit)


def test_records_at_different_levels_get_a_level_each():
    other = filtered(RESPONSE, U[::-1]) + NOISE
    fit = uijax.fir([U, U[::-1]], [Y, other + 5])
    assert score(fit.impulse_response, RESPONSE) > 97
    assert_allclose([fit.offset + level[0] for level in fit.drift], [0, 5], atol=0.05)
    assert np.std((fit.predict(U, Y + 2) - Y - 2)[50:]) < 0.06


def test_a_cascade_with_coloured_noise_on_its_middle_signal():
    rng, middle = np.random.default_rng(10), filtered(RESPONSE, U)
    v = middle + lfilter([0.2], [1, -0.95], rng.standard_normal(N))
    fit = uijax.cascade(U, v, filtered([0, 1, -0.4], middle) + NOISE)
    assert score(fit.first_stage.impulse_response, RESPONSE) > 88
    assert_allclose(fit.impulse_response[:4], [0, 1, -0.4, 0], atol=0.1)


def test_noise_that_wanders_settles_with_honest_bands():
    y = Y + np.cumsum(NOISE[::-1]) * 4
    fit = uijax.fir(U, y, lags=100, noise="autoregressive")
    assert fit.converged and score(fit.impulse_response, RESPONSE) > 85
    assert np.abs(np.roots(np.r_[1, fit.model.noise.denominator])).max() < 1
    assert fit.output_std.max() < 10 * y.std()


def test_a_cascade_takes_its_options_from_its_stages():
    u, first, second = np.random.default_rng(8).standard_normal((3, 1200))
    middle = filtered(RESPONSE, u)
    y = filtered([0, 0, 1, -0.4], middle) + lfilter([0.1], [1, -0.95], second)
    fit = uijax.cascade(u, middle + 0.05 * first, y)
    assert fit.converged and fit.model.system.delay == 1
    assert_allclose(fit.model.noise.denominator, [-0.95, 0, 0, 0], atol=0.1)
    assert_allclose(fit.impulse_response[:5], [0, 0, 1, -0.4, 0], atol=0.05)
    assert score(fit.first_stage.impulse_response, RESPONSE) > 97
    assert fit.output_std.max() < 0.5
