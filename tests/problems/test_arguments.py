import numpy as np
import pytest
from dense import LAGS, SETTINGS, record, regressor
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import uijax

U, Y = record()
GAPPED = np.where(np.arange(len(U)) == 50, np.nan, U)


def fir(u=U, y=Y, **options):
    return uijax.fir(u, y, **SETTINGS | options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fir(u=U[:-1]), "u has 249 samples and y has 250"),
        (lambda: fir([], []), "y is empty"),
        (lambda: fir(U[:2], Y[:2]), "y is too short"),
        (lambda: fir(u=np.where(U > 2, np.inf, U)), "u is infinite at sample"),
        (lambda: fir(y=Y + 1j), "y is complex"),
        (lambda: fir(u=0 * U), "u is all zero"),
        (lambda: fir(u=np.c_[U, 0 * U]), "column 1 of u is all zero"),
        (lambda: fir(y=0 * Y + 3), "y is constant"),
        (lambda: fir(y=np.nan * Y), "y is too short"),
        (lambda: fir(u=None), "u must be an array"),
        (lambda: fir(u=["a"] * 250), "u must be an array of real numbers"),
        (lambda: fir(U[None], Y[None]), "time must be the first axis"),
        (lambda: fir(lag=3), "unknown option 'lag'; did you mean 'lags'"),
        (lambda: fir(lags=2.5), "lags must be a whole number"),
        (lambda: fir(lags=10**7), "lags must be between 1 and 5000"),
        (lambda: fir(delay=21), "delay must be between 0 and 20"),
        (lambda: fir(kernel="rbf"), "kernel must be one of"),
        (lambda: fir(noise="cauchy"), "noise must be one of"),
        (lambda: fir(method="bfgs"), "method must be one of"),
        (lambda: fir(initial="zero"), "initial must be one of"),
        (lambda: fir(offset="yes"), "offset must be True or False"),
        (lambda: fir(sample_time=0), "sample_time must be positive"),
        (lambda: fir(lags=249, initial="truncate"), "leaves 1 usable"),
        (lambda: fir(lags=300, kernel="flat"), "too short for least squares"),
        (lambda: fir(u=GAPPED, noise="autoregressive"), "does not combine"),
        (lambda: uijax.hammerstein(0 * U + 1, Y), "u is constant"),
        (lambda: uijax.hammerstein(U, Y, "cubic"), "nonlinearity must be"),
        (lambda: uijax.hammerstein(U, Y, initial="joint"), 'use "estimate"'),
        (lambda: uijax.output_error(U, Y, 0), "order must be between 1 and 50"),
        (lambda: uijax.cascade(U, U[:9], Y), "v has 9 samples"),
        (lambda: uijax.blind(Y), "give a basis, or several outputs"),
        (lambda: uijax.blind(Y, GAPPED), "basis has NaN"),
        (lambda: uijax.errors_in_variables(U, Y, -1), "noise_ratio must be positive"),
        (lambda: uijax.errors_in_variables(U, Y, method="em"), "supply noise_ratio"),
        (lambda: uijax.piecewise_constant([300], 250), "switches must be"),
    ],
)
def test_bad_input_gets_an_error_that_names_the_cause(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_the_callers_arrays_are_left_alone():
    u, y = U.copy(), Y.copy()
    fit = fir(u, y)
    assert_array_equal(np.c_[u, y], np.c_[U, Y])
    u[:] = 0
    assert_array_equal(fit.data.input[:, 0], U)


@pytest.mark.parametrize("problem", [uijax.fir, uijax.hammerstein])
@settings(max_examples=8)
@given(powers=st.tuples(*[st.sampled_from([-9, 0, 9])] * 2))
def test_units_change_nothing_else(problem, powers):
    a, b = 10.0 ** np.array(powers)
    plain, scaled = problem(U, Y, **SETTINGS), problem(a * U, b * Y, **SETTINGS)
    gain = b / a if problem is uijax.fir else 1
    assert_allclose(scaled.impulse_response / gain, plain.impulse_response, atol=1e-7)
    assert_allclose(scaled.impulse_response_std / gain, plain.impulse_response_std, rtol=1e-4)
    assert_allclose(scaled.output / b, plain.output, atol=1e-7)
    assert scaled.noise_variance / b**2 == pytest.approx(plain.noise_variance)


def test_a_flat_prior_is_least_squares():
    expected = np.linalg.lstsq(regressor(U, LAGS), Y)[0]
    assert_allclose(fir(kernel="flat").impulse_response[1:], expected, atol=1e-9)
