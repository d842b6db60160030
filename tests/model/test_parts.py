import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from dense import tc
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import uijax
from uijax.model.nonlinearities import legendre
from uijax.model.systems import knot_positions


def test_kernels_follow_their_formulas(x64):
    index = np.arange(8.0)
    i, j = np.meshgrid(index, index)
    later, pole = np.maximum(i, j), 0.7 ** (1 / 3)
    dc = 2 * 0.7 ** ((i + j) / 2) * (-0.4) ** np.abs(i - j)
    ss = 3 * (pole ** (i + j + later) / 2 - pole ** (3 * later) / 6)
    assert_allclose(uijax.TC(2, 0.7).covariance(index), tc(2, 0.7, 8))
    assert_allclose(uijax.DC(2, 0.7, -0.4).covariance(index), dc)
    assert_allclose(uijax.SS(1, 0.7).covariance(index), ss)
    assert_allclose((uijax.TC(2, 0.7) + uijax.SS(1, 0.7)).covariance(index), tc(2, 0.7, 8) + ss)


@given(lags=st.integers(1, 5000), knots=st.integers(3, 300))
def test_knots_are_distinct_whole_lags_that_reach_both_ends(lags, knots):
    positions = knot_positions(lags, knots)
    assert len(positions) == min(knots, lags + 1)
    assert positions[0] == 0 and positions[-1] == lags
    assert np.all(np.diff(positions) >= 1) and np.all(positions % 1 == 0)


def test_legendre_polynomials(x64):
    x = np.linspace(-1, 1, 11)
    assert_allclose(legendre(x, 12), np.polynomial.legendre.legvander(x, 12), atol=1e-13)


@pytest.mark.parametrize(
    ("noise", "reference"),
    [
        (uijax.Gaussian(4), stats.norm(scale=2)),
        (uijax.Laplace(4), stats.laplace(scale=2**0.5)),
        (uijax.Student(5, 4), stats.t(5, scale=2)),
    ],
)
def test_noise_densities_and_weights(x64, noise, reference):
    residuals = jnp.array([0.3, -1.0, 7.0])
    assert_allclose(noise.log_density(residuals**2), reference.logpdf(residuals))
    # In any scale mixture the mean weight is the slope of the log density in the square.
    slopes = jax.vmap(jax.grad(noise.log_density))(residuals**2)
    assert_allclose(noise.weights(residuals**2), -2 * 4 * slopes)
    draws = noise.draw_weights(jax.random.key(0), jnp.tile(residuals**2, (20_000, 1)))
    assert_allclose(draws.mean(0), noise.weights(residuals**2), rtol=0.05)


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x.astype(int).tolist(),
        lambda x: x.astype(bool),
        lambda x: x[:, None],
        lambda x: x[:, None].tolist(),
        lambda x: pd.Series(x, index=x.size - np.arange(x.size), dtype="Int64"),
        lambda x: pd.DataFrame({"u": x}),
        lambda x: jnp.asarray(x),
    ],
)
def test_any_container_gives_the_same_data(convert):
    x = np.array([0.0, 1, 1, 0, 1, 0])
    data = uijax.Data(convert(x), convert(x))
    assert data.lengths == (6,) and data.output.dtype == np.float64
    assert_array_equal(data.input, x[:, None])


def test_gaps_are_found_however_they_are_marked():
    for gapped in ([1, None, 3], np.ma.masked_equal([1, 2, 3], 2), pd.array([1, pd.NA, 3])):
        data = uijax.Data(gapped, [1, 2, 3])
        assert data.missing_output and not data.missing_input
        assert_array_equal(data.output[:, 0], [1, np.nan, 3])
