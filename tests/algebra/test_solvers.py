import jax
import numpy as np
import pytest
from dense import posterior, tc
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg, signal

from uijax.algebra import rational
from uijax.algebra.banded import factorize
from uijax.algebra.gaussian import Regression, condition


@pytest.mark.parametrize("size", [5, 90])
def test_conditional_matches_dense_even_for_a_singular_prior(x64, size):
    rng = np.random.default_rng(size)
    matrix, y, logs = rng.normal(size=(40, size + 3)), rng.normal(size=40), rng.normal(size=3)
    smooth = tc(1, 0.5, size) * np.exp(-(np.subtract.outer(*[np.arange(size)] * 2) ** 2) / 200)
    smooth[-1], smooth[:, -1] = 0, 0
    found = jax.jit(condition)(Regression(matrix.T @ matrix, matrix.T @ y, y @ y), (smooth, logs))
    evidence, mean, covariance = posterior(matrix, y, linalg.block_diag(smooth, *np.exp(logs)), 1)
    factor = found.root @ found.factor
    assert_allclose(found.root @ found.mean, mean, atol=1e-9)
    assert_allclose(factor @ factor.T, covariance, atol=1e-9)
    constant = len(y) * np.log(2 * np.pi)
    assert -(found.misfit + found.log_determinant + constant) / 2 == pytest.approx(evidence)
    assert -(found.expected_error + constant) / 2 - found.divergence == pytest.approx(evidence)


@settings(max_examples=5)
@given(length=st.integers(2, 130), width=st.integers(1, 40), seed=st.integers(0, 1000))
def test_banded_factor_matches_the_dense_inverse(length, width, seed):
    rng = np.random.default_rng(seed)
    root = np.tril(np.triu(rng.normal(size=(length, length))), width - 1)
    precision, right = root.T @ root + np.eye(length), rng.normal(size=length)
    covariance = np.linalg.inv(precision)

    def band(matrix):
        wide = np.pad(matrix, [(0, 0), (0, width)])
        return np.stack([np.diag(wide, d)[:length] for d in range(width)], axis=1)

    @jax.jit
    def results():
        factor = factorize(band(precision))
        draws = factor.solve(np.zeros((length, length)), np.eye(length))
        diagonals = factor.covariance_band(length, width)
        return factor.solve(right), diagonals, factor.log_determinant, draws @ draws.T

    with jax.enable_x64(True):
        found = results()
    expected = covariance @ right, band(covariance), np.linalg.slogdet(precision)[1], covariance
    for ours, theirs in zip(found, expected):
        assert_allclose(ours, theirs, atol=1e-9)


@given(st.lists(st.floats(-0.95, 0.95), min_size=5, max_size=5))
def test_reflection_coefficients_give_stable_denominators_and_come_back(reflections):
    with jax.enable_x64(True):
        denominator = jax.jit(rational.from_reflections)(np.array(reflections))
        assert_allclose(jax.jit(rational.to_reflections)(denominator), reflections, atol=1e-8)
    assert np.all(np.abs(np.roots(np.r_[1, denominator])) < 1)


def test_a_rational_response_gives_back_its_denominator(x64):
    denominator = np.poly([0.7, 0.5 + 0.4j, 0.5 - 0.4j]).real
    response = signal.lfilter([1, 0.3], denominator, signal.unit_impulse(150))
    assert_allclose(rational.balanced_denominator(response, 3), denominator[1:], atol=1e-8)
    shaping = signal.lfilter([1], denominator, signal.unit_impulse(150))
    reflections, variances = rational.yule_walker(rational.autocovariance(shaping, 3))
    assert_allclose(rational.from_reflections(reflections), denominator[1:], atol=1e-8)
    assert variances[-1] == pytest.approx(1)
