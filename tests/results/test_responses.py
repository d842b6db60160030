import control
import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from results import examples as ex
from results.examples import N, white
from scipy import signal

import uijax
from uijax.results.channels import by_channel


def test_frequencies_are_in_the_sample_times_unit():
    fit, omega = ex.linear(), np.linspace(0, 2 * np.pi, 7)
    expected = signal.freqz(fit.impulse_response, 1, omega * 0.5)[1]
    assert_allclose(fit.frequency_response(omega), expected)
    assert fit.frequency_response(0) == pytest.approx(2.5, abs=0.06)
    assert ex.messy().frequency_response(omega).shape == (7, 2)


def test_bands_follow_the_covariance():
    fit = ex.linear()
    factor = fit.response_factor[:, 0, 0]
    covariance, phasors = factor @ factor.T, np.exp(-0.5j * np.arange(31))
    expected = np.sqrt((phasors @ covariance @ phasors.conj()).real)
    assert fit.frequency_response_std(1.0) == pytest.approx(expected)
    assert_allclose(fit.step_response(), fit.impulse_response.cumsum())
    assert fit.step_response_std()[9] == pytest.approx(np.sqrt(covariance[:10, :10].sum()))


def test_the_polynomials_of_an_output_error_model():
    fit = ex.rational()
    assert_allclose(fit.numerator, ex.RESONANCE[0], atol=0.02)
    assert_allclose(fit.denominator, ex.RESONANCE[1], atol=0.02)
    response = signal.lfilter(fit.numerator, fit.denominator, np.eye(61)[0])
    assert_allclose(response, fit.impulse_response, atol=1e-12)
    traced = jax.jit(lambda fit: fit.numerator)(fit)
    assert_allclose(traced, np.pad(fit.numerator, (0, 56)), atol=1e-6)
    assert_allclose(ex.linear().numerator, ex.linear().impulse_response)


def exported_outputs(model, u):
    system = model.to_control()
    times = np.arange(len(u)) * (1.0 if system.dt is True else system.dt)
    by_control = control.forced_response(system, times, u.T).outputs.T
    return by_control, signal.dlsim(model.to_scipy(), u)[1].squeeze()


@pytest.mark.parametrize("example", [ex.linear, ex.rational, ex.messy, ex.stacked])
def test_exports_simulate_like_the_fit(example):
    fit = example()
    u = ex.new_input(fit)
    for output in exported_outputs(fit, u):
        assert_allclose(output.squeeze() + fit.offset, fit.simulate(u, "rest"), atol=1e-7)


@pytest.mark.parametrize("delay", [0, 3, 21])
def test_a_direct_term_a_delay_and_the_sample_time_survive_export(delay):
    y = ex.measured(2 * signal.lfilter(np.eye(31)[delay], 1, white(0)))
    fit = uijax.fir(white(0), y, **ex.RUNNING, sample_time=0.1)
    assert fit.to_control().dt == fit.to_scipy().dt == fit.reduced().to_scipy().dt == 0.1
    for output in (
        *exported_outputs(fit, np.eye(N)[0]),
        *exported_outputs(fit.reduced(), np.eye(N)[0]),
    ):
        assert output.argmax() == delay and output.max() == pytest.approx(2, abs=0.05)


def test_reduction_finds_the_order_and_the_poles():
    assert_allclose(ex.linear().reduced().poles, [0.8], atol=0.01)
    low = ex.rational().reduced()
    assert (low.order, low.dead_time) == (2, 2)
    assert_allclose(low.numerator, ex.rational().numerator, atol=1e-7)
    assert_allclose(low.denominator, ex.rational().denominator, atol=1e-7)
    assert ex.rational().reduced(1).error > 0.1


@pytest.mark.parametrize(("example", "order"), [(ex.rational, 2), (ex.messy, 3), (ex.stacked, 2)])
def test_a_reduced_model_is_stable_close_and_exports_itself(example, order):
    fit = example()
    low, u = fit.reduced(order), ex.new_input(fit)
    assert np.abs(low.poles).max() < 1 and low.error < 0.07
    response, columns = by_channel(fit, low.impulse_response), u.reshape(N, -1).T
    expected = [sum(map(np.convolve, row, columns))[:20] for row in response.transpose(1, 2, 0)]
    for output in exported_outputs(low, u):
        assert_allclose(output.reshape(N, -1)[:20].T, expected, atol=1e-9)
