import numpy as np
import pytest
from dense import LAGS, PAPERS, RESPONSE, SETTINGS, filtered, record, score, unit
from numpy.testing import assert_allclose
from scipy.signal import lfilter

import uijax

RNG = np.random.default_rng
RATIONAL = {**PAPERS, "lags": 60}
GAIN = np.linalg.norm(RESPONSE)


def test_output_error_finds_the_order_and_the_polynomials():
    u, e = RNG(0).standard_normal((2, 250))
    numerator, denominator = [0, 1, 0.5], [1, -1.2, 0.6]
    fit = uijax.output_error(u, lfilter(numerator, denominator, u) + 0.1 * e, **RATIONAL)
    assert_allclose(fit.denominator, denominator, atol=0.01)
    assert_allclose(fit.numerator[:3], numerator, atol=0.03)
    truth = lfilter(numerator, denominator, np.eye(61)[0])
    assert np.all(np.abs(fit.impulse_response - truth) <= 4 * fit.impulse_response_std)


def test_a_kernel_mends_what_a_parametric_mean_misses():
    u, e = RNG(0).standard_normal((2, 250))
    truth = RESPONSE + 0.2 * (np.arange(LAGS + 1) == 3)
    fit = uijax.fir(u, filtered(truth, u) + 0.05 * e, **SETTINGS, mean=uijax.Rational(1))
    assert score(fit.impulse_response, truth) > 96


def test_the_nonlinearity_is_found_on_any_range_and_continues_outside_it():
    u, y = record(shape=np.tanh)
    fit = uijax.hammerstein(1000 + 50 * u, y, **SETTINGS)
    assert np.linalg.norm(fit.impulse_response) == pytest.approx(1)
    assert score(fit.impulse_response, unit(RESPONSE)) > 96
    x = np.linspace(1.2 * u.min(), 1.2 * u.max(), 50)
    assert_allclose(fit.nonlinearity(1000 + 50 * x), GAIN * np.tanh(x), atol=0.15)


def test_a_saturation_in_front_of_a_transfer_function():
    u, y = record(shape=lambda u: np.clip(u, -0.5, 1.2))
    fit = uijax.hammerstein(u, y, uijax.Saturation(), order=1, **RATIONAL)
    assert_allclose(fit.model.input.limits, [-0.5, 1.2], atol=0.05)
    assert_allclose(fit.denominator, [1, -0.8], atol=0.01)


def test_the_cascade_finds_both_stages_as_does_the_two_stage_method():
    u, e, d = RNG(1).standard_normal((3, 250))
    first = np.r_[0, 0.7 ** np.arange(LAGS) * np.cos(np.arange(LAGS))]
    w = filtered(first, u)
    for method in (None, "two-stage"):
        fit = uijax.cascade(
            u, w + 0.2 * d, filtered(RESPONSE, w) + 0.1 * e, **SETTINGS, method=method
        )
        assert score(fit.first_stage.impulse_response, first) > 93
        assert score(fit.impulse_response, RESPONSE) > 80 and score(fit.input, w) > 93
        assert fit.input_noise_variance == pytest.approx(0.04, rel=0.25)


def test_several_outputs_reveal_an_input_without_a_basis():
    w, *errors = RNG(2).standard_normal((4, 250))
    responses = np.array([[0, 1, -1.5, 0.4], [0, 0.5, 1, 0.5], [0, 1, 0.2, -0.8]]).T
    noise = np.transpose(errors) @ [[0.1, 0.08, 0], [0, 0.06, 0], [0, 0, 0.1]]
    y = np.stack([filtered(response, w) for response in responses.T], axis=1) + noise
    fit = uijax.blind(y, **PAPERS, lags=8)
    assert abs(np.corrcoef(fit.input[:-3], w[:-3])[0, 1]) > 0.97
    assert abs(np.vdot(fit.impulse_response[:4], unit(responses))) > 0.99
    assert_allclose(fit.noise_variance, 0.01, rtol=0.6)


def test_bases_for_blind_inputs():
    assert uijax.piecewise_constant([3, 0, 1], 4).tolist() == [
        [1, 0, 0],
        [0, 1, 0],
        [0, 1, 0],
        [0, 0, 1],
    ]
    assert_allclose(
        uijax.sinusoids([0, np.pi / 2], 3), [[1, 1, 0], [1, 0, 1], [1, -1, 0]], atol=1e-15
    )


def test_noisy_inputs_need_no_ratio_unless_the_gain_is_flat():
    w, e, d = RNG(3).standard_normal((3, 250))
    v = w + 0.5 * d
    fit = uijax.errors_in_variables(v, filtered(RESPONSE, w) + 0.2 * e, **SETTINGS)
    assert fit.impulse_response.sum() == pytest.approx(RESPONSE.sum(), rel=0.25)
    assert fit.input_noise_variance == pytest.approx(0.25, rel=0.4)
    with pytest.raises(ValueError, match="supply noise_ratio or input_noise_variance"):
        uijax.errors_in_variables(v, filtered([0, 2], w) + 0.5 * e, **SETTINGS)


def test_free_input_samples_halve_the_noise_and_cannot_see_a_hidden_input():
    w, e, d = RNG(4).standard_normal((3, 250))
    v, y = w + 0.3 * d, filtered(RESPONSE, w) + 0.3 * e
    y[7] = np.nan
    fit = uijax.errors_in_variables(v, y, 1.0, **SETTINGS, method="em")
    assert fit.noise_variance == pytest.approx(0.045, rel=0.3)
    v[100], y[101:121] = np.nan, np.nan
    with pytest.raises(ValueError, match="reaches no measured output"):
        uijax.errors_in_variables(v, y, 1.0, **SETTINGS, method="em")


@pytest.mark.parametrize("initial", ["predicted", "joint"])
def test_past_inputs_follow_from_a_known_spectrum(initial):
    shocks, e = RNG(5).standard_normal((2, 200))
    u = lfilter([1], [1, -0.95], shocks)
    y = (filtered(RESPONSE, u) + 0.05 * e)[100:]
    known = 0.95 ** np.arange(50) / (1 - 0.95**2)
    fit = uijax.fir(u[100:], y, input_autocovariance=known, **SETTINGS | {"initial": initial})
    rest = uijax.fir(u[100:], y, **SETTINGS)
    assert score(fit.impulse_response, RESPONSE) > score(rest.impulse_response, RESPONSE) + 5


def test_the_slides_weights_set_outliers_aside():
    u, y = record()
    y[[20, 90, 170]] += 3
    fit = uijax.fir(u, y, **SETTINGS | {"noise": "student"}, method="map")
    assert sorted(np.argsort(fit.weights)[:3]) == [20, 90, 170]
    assert score(fit.impulse_response, RESPONSE) > 93
