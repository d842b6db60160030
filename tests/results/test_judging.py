import numpy as np
import pytest
from numpy.testing import assert_array_equal
from results import examples as ex
from results.examples import N, lag, measured, white
from scipy.signal import butter, lfilter

import uijax

TIME = np.arange(N)


def fitted(u, y):
    return uijax.fir(u, y, **ex.RUNNING)


def test_the_score_is_the_usual_fit_percent():
    fit, (u, y) = ex.linear(), ex.running_record(1)
    error = np.linalg.norm(y - fit.simulate(u, "steady")) / np.linalg.norm(y - y.mean())
    assert fit.score(u, y, "steady") == pytest.approx(100 * (1 - error))
    with pytest.raises(ValueError, match="both u and y"):
        fit.score(u)


@pytest.mark.parametrize("example", [ex.linear, ex.cascade])
def test_an_unknown_start_costs_little_and_earns_nothing(example):
    fit, u = example(), white(1) + (5 if example is ex.linear else 0)
    u[140:150] += 2
    y = measured(fit.simulate(u))
    known = fit.score(u[150:], y[150:], u[:150])
    assert known - 3 < fit.score(u[150:], y[150:]) < known + 0.5
    assert fit.score(u[150:], y[150:], fit.data.input.mean()) < known - 20


def test_a_transient_does_not_count_as_fit():
    y = measured(4 * 0.8**TIME)
    fit = fitted(white(0), y)
    assert abs(fit.score()) < 5 and abs(fit.score(white(1), y)) < 5
    assert fit.remarks == ["No response to the input stands out from the noise."]


def test_scores_of_several_outputs_and_records_with_gaps():
    u, y = ex.coloured_record(4)
    both = np.column_stack([-3 * lag(u), y])
    both[5:50] = np.nan
    scores = ex.stacked().score([u[:100], u[100:]], [both[:100], both[100:]])
    assert scores[0] > 97 and 60 < scores[1] < 85


def test_outliers_are_the_spikes():
    first, second = ex.messy().outliers
    assert_array_equal(np.flatnonzero(first), ex.SPIKES)
    assert second.shape == (80,) and not second.any()
    assert not ex.stacked().outliers.any()
    assert ex.messy().score() > 93


def test_residual_tests_pass_a_right_model_at_their_level():
    fit, inputs = ex.linear(), white(1, 40, N)
    tests = [fit.residual_tests(u, measured(fit.simulate(u), k)) for k, u in enumerate(inputs, 2)]
    assert sum(t.white for t in tests) >= 38 and sum(t.independent for t in tests) >= 38
    assert 0.3 < np.mean([t.whiteness_p for t in tests]) < 0.7
    assert ex.coloured().residual_tests().white


def test_residual_tests_tell_coloured_noise_from_a_wrong_model():
    u, y = ex.coloured_record(1)
    noise = ex.linear().residual_tests(u + 5, y + 100)
    assert not noise.white and noise.independent
    assert noise.autocorrelation[1] == pytest.approx(0.9, abs=0.1)
    echo = ex.linear().residual_tests(u + 5, measured(lag(u) + 0.05 * np.roll(u, 7)) + 100, lags=10)
    assert not echo.independent and echo.cross_correlation.argmax() == 7
    assert ex.messy().residual_tests(lags=5).cross_correlation.shape == (6, 2)
    assert ex.stacked().residual_tests().white.shape == (2,)


@pytest.mark.parametrize("example", ex.ALL)
def test_sound_fits_draw_no_remark(example):
    assert example().remarks == []


@pytest.mark.parametrize(
    ("u", "phrase"),
    [
        (np.sin(TIME), "excites only 0.8"),
        (lfilter(*butter(8, 0.2), white(0)), "excites only 0 to 1 rad/sample"),
        (np.ones(N), "is constant"),
    ],
)
def test_poor_excitation_is_stated(u, phrase):
    found = fitted(u, measured(lag(u))).remarks
    assert phrase in found[0] and not any("looks" in text for text in found)


@pytest.mark.filterwarnings("ignore::uijax.ConvergenceWarning")
@pytest.mark.parametrize(
    ("pole", "phrase"), [(1, "looks integrating"), (1.02, "looks unstable"), (0.94, "not died out")]
)
def test_a_response_that_does_not_end_is_stated(pole, phrase):
    (remark,) = fitted(white(0), measured(lfilter([0, 0.5], [1, -pole], white(0)))).remarks
    assert phrase in remark


def test_a_drifting_disturbance_is_not_an_integrator():
    y = measured(lag(white(0))) + 0.05 * white(8).cumsum()
    assert not any("looks" in text for text in fitted(white(0), y).remarks)
