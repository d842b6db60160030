import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from results import examples as ex
from results.examples import N, lag, white
from scipy.linalg import toeplitz
from scipy.signal import lfilter

from uijax.results.disturbance import Disturbance, forecast


@pytest.mark.parametrize(
    "example", [ex.coloured, ex.rational, ex.own_basis, ex.cascade, ex.blind, ex.noisy_input]
)
def test_simulating_the_fitted_input_gives_the_fitted_output(example):
    fit = example()
    u = fit.input if example in (ex.blind, ex.noisy_input) else fit.data.input
    assert_allclose(fit.simulate(u), fit.output, atol=1e-9)


@pytest.mark.parametrize("example", [ex.linear, ex.rational, ex.hammerstein, ex.cascade])
def test_bands_match_the_engines_once_the_start_is_forgotten(example):
    fit = example()
    assert_allclose(fit.simulate_std(fit.data.input)[61:], fit.output_std[61:], rtol=1e-4)


def test_new_inputs_are_simulated_in_raw_units():
    u = white(7)
    assert_allclose(ex.linear().simulate(u + 5, past=5), lag(u) + 100, atol=0.1)
    assert_allclose(ex.cascade().simulate(u), lag(lag(u)) - 7, atol=0.1)
    assert_allclose(ex.hammerstein().simulate(u)[30:], lag(ex.bent(u))[30:] + 10, atol=0.15)


def test_the_past_can_be_chosen():
    fit, u = ex.linear(), white(7, 280)
    g, now = fit.impulse_response, u[30:]
    assert_allclose(fit.simulate(now, "rest"), lfilter(g, 1, now) + fit.offset)
    assert_allclose(fit.simulate(now, u[:30]), fit.simulate(u, "rest")[30:])
    assert_allclose(fit.simulate(np.full(N, 2.0), "steady"), 2 * g.sum() + fit.offset)
    assert_allclose(fit.simulate(now, 3.0), lfilter(g, 1, now - 3) + 3 * g.sum() + fit.offset)
    steady = ex.cascade().simulate(np.ones(N), "steady")
    assert_allclose(steady, steady[-1])


def test_an_unknown_start_widens_the_band():
    fit, (u, _) = ex.linear(), ex.running_record(1)
    assert fit.simulate_std(u)[0] == pytest.approx(np.linalg.norm(fit.impulse_response), rel=0.4)
    assert fit.simulate_std(u)[100] < 0.05
    with_noise = fit.simulate_std(u, noise=True) ** 2 - fit.simulate_std(u) ** 2
    assert_allclose(with_noise, fit.noise_variance)


def test_gaps_are_filled_and_widen_the_band():
    fit, whole = ex.hammerstein(), np.sin(np.arange(N) / 15)
    u = whole.copy()
    u[100:110] = np.nan
    error, std = fit.simulate(u) - fit.simulate(whole), fit.simulate_std(u)
    assert_allclose(error[:100], 0, atol=1e-9)
    assert np.abs(error).max() < 0.2 and np.all(np.abs(error) < 3 * std)
    assert std[109] > 2 * std[90]
    assert np.isnan(u[100])


def test_records_and_channels_keep_their_shape():
    fit = ex.messy()
    u = [white(1, 120, 2), white(2, 80, 2)]
    for simulated, fitted in zip(fit.simulate(u), fit.output, strict=True):
        assert_allclose(simulated, fitted, atol=1e-9)
    assert_allclose(fit.simulate([[1, 2]]), [0], atol=1e-12)
    both = ex.stacked().simulate(white(7))
    assert_allclose(both, np.column_stack([f.simulate(white(7)) for f in ex.stacked().per_output]))


@pytest.mark.parametrize(
    ("u", "past", "message"),
    [
        (np.ones((5, 2)), None, "one column for each of the model's 1 input"),
        ([], None, "u is empty"),
        ([1, np.inf], None, "u is infinite at sample 1"),
        ([np.nan] * 3, None, "every sample is missing"),
        (None, None, "not None"),
        ([1.0], "zero", "past must be"),
        ([1.0], [np.ones(2), np.ones(3)], "past has 2 records"),
    ],
)
def test_bad_arguments_are_named(u, past, message):
    with pytest.raises(ValueError, match=message):
        ex.linear().simulate(u, past)


def test_simulation_composes_with_jax():
    fit, u = ex.hammerstein(), white(7, 2, 40)
    mapped = jax.jit(jax.vmap(fit.simulate))(jnp.asarray(u, jnp.float32))
    assert mapped.dtype == jnp.float32
    assert_allclose(mapped[1], fit.simulate(u[1]), rtol=1e-5)
    step = 1e-5 * np.eye(40)[5]
    slope = (fit.simulate(u[0] + step) - fit.simulate(u[0] - step)).sum() / 2e-5
    assert jax.grad(lambda x: fit.simulate(x).sum())(u[0])[5] == pytest.approx(slope, rel=1e-4)
    both = jax.jit(lambda fit, u: fit.simulate(u))(ex.stacked(), u[0])
    assert_allclose(both, ex.stacked().simulate(u[0]), atol=1e-4)


def test_the_nonlinearity():
    fit, x = ex.own_basis(), np.linspace(-2, 2, 6).reshape(2, 3)
    size = np.linalg.norm(lag(np.eye(31)[0]))
    assert_allclose(fit.nonlinearity(x), size * np.sin(x), atol=0.02)
    assert jax.grad(fit.nonlinearity)(0.5) == pytest.approx(size * np.cos(0.5), abs=0.02)
    assert_allclose(fit.nonlinearity_std(fit.data.input[:, 0]), fit.input_std, rtol=1e-6)
    with pytest.raises(ValueError, match="no nonlinearity"):
        ex.linear().nonlinearity(x)


def test_with_white_noise_prediction_is_simulation():
    u, y = ex.running_record(1)
    assert_allclose(ex.linear().predict(u, y), ex.linear().simulate(u))
    with pytest.raises(ValueError, match="steps must be between 1"):
        ex.linear().predict(u, y, 0)


def test_prediction_uses_coloured_noise_and_its_bands_cover():
    fit, (u, y) = ex.coloured(), ex.coloured_record(3, 2000)
    errors = {steps: y - fit.predict(u, y, steps) for steps in (1, 5)}
    assert errors[1].std() == pytest.approx(0.1, rel=0.1)
    assert errors[5].std() == pytest.approx(0.1 * np.sqrt((1 - 0.9**10) / 0.19), rel=0.15)
    assert 0.91 < np.mean(np.abs(errors[1]) < 1.96 * fit.predict_std(u, y)) < 0.98


def test_the_forecast_is_the_gaussian_conditional():
    count, steps, time = 12, 3, np.arange(12)
    impulse = lfilter([1], [1, -0.5, 0.3], np.eye(300)[0])
    autocovariance = np.correlate(impulse, impulse, "full")[299:]
    covariance = toeplitz(autocovariance[:count]) + 2 + 0.1 * np.minimum.outer(time, time)
    errors, seen = white(0, count), ~np.isin(time, [2, 6, 7])
    with jax.enable_x64(True):
        noise = Disturbance(*map(jnp.array, ([-0.5, 0.3], [autocovariance[0]], [2.0], [0.1])))
        mean, variance = jax.jit(forecast, static_argnums=3)(
            noise, errors[:, None], seen[:, None], steps
        )
    for t in time:
        known = seen & (time <= t - steps)
        gain = np.linalg.solve(covariance[np.ix_(known, known)], covariance[known, t])
        assert np.asarray(mean)[t, 0] == pytest.approx(gain @ errors[known], abs=1e-9)
        expected = covariance[t, t] - gain @ covariance[known, t]
        assert np.asarray(variance)[t, 0] == pytest.approx(expected)
