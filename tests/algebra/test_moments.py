import jax
import numpy as np
import pytest
from dense import lagged
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from uijax.algebra import convolution
from uijax.algebra.moments import band_gram, band_precision, error_slope, read, second_moment


def dense_gram(columns, owner, signals, weights, second):
    lags = len(columns) - len(signals)
    nothing = np.zeros((len(signals), len(owner) * (lags + 1)))
    parts = [
        np.hstack([np.kron(owned, lagged(column, lags)), 0 * signals])
        for column, owned in zip(columns.T, owner.T)
    ]
    parts = np.stack([*parts, np.hstack([nothing, signals])])
    return np.einsum("ati,t,ab,btj->ij", parts, weights, second, parts, optimize=True)


@settings(max_examples=8)
@given(
    size=st.integers(3, 300),
    lags=st.integers(1, 20),
    owners=st.sampled_from([(0,), (0, 1), (0, 0, 0), (0, 1, 0, 1, 1)]),
    contiguous=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_expected_gram_matrices_match_dense_ones(size, lags, owners, contiguous, seed):
    rng = np.random.default_rng(seed)
    owner = np.eye(max(owners) + 1)[:, owners]
    columns, signals = rng.normal(size=(size + lags, len(owners))), rng.normal(size=(size, 2))
    span = (size // 5, size - size // 7) if contiguous else None
    time = np.arange(size)
    weights = 1.0 * ((time >= span[0]) & (time < span[1])) if span else rng.uniform(size=size)
    mean, factor = rng.normal(size=len(owners)), rng.normal(size=(len(owners), 2))
    other = np.cov(rng.normal(size=(len(owner) * (lags + 1) + 2, 50)))

    @jax.jit
    def grams():
        moments, second = read(columns, owner, signals, weights, span), second_moment(mean, factor)
        return second, moments.system_gram(second), moments.input_gram(other)

    with jax.enable_x64(True):
        second, system, transposed = map(np.asarray, grams())
    expected = dense_gram(columns, owner, signals, weights, second)
    assert_allclose(system, expected, atol=1e-9)
    assert np.vdot(transposed, second) == pytest.approx(np.vdot(expected, other))


def test_chunks_leave_correlations_unchanged(x64, monkeypatch):
    monkeypatch.setattr(convolution, "CHUNK_ELEMENTS", 100)
    rng = np.random.default_rng(0)
    signals, rows = rng.normal(size=(530, 2)), rng.normal(size=(500, 3))
    expected = np.stack([rows.T @ lagged(column, 30) for column in signals.T], axis=-1)
    assert_allclose(jax.jit(convolution.correlate)(signals, rows), expected, atol=1e-10)


def test_band_products_match_dense_ones(x64):
    rng, size, lags = np.random.default_rng(1), 30, 4
    weights, w = rng.uniform(size=size), rng.normal(size=size + lags)
    second, covariance = (np.cov(rng.normal(size=(n, 80))) for n in (lags + 1, size + lags))
    shifts = np.stack([np.eye(size, size + lags, lags - k) for k in range(lags + 1)])
    precision = np.einsum("itu,t,ij,jtv->uv", shifts, weights, second, shifts)
    gram = np.einsum("itu,t,uv,jtv->ij", shifts, weights, covariance, shifts)

    def band(matrix):
        return np.stack([np.pad(np.diag(matrix, d), (0, d)) for d in range(lags + 1)], axis=1)

    assert_allclose(band_precision(second, weights, 0), band(precision), atol=1e-12)
    assert_allclose(band_gram(band(covariance)[None, None], weights), gram, atol=1e-12)
    assert_allclose(error_slope(w[:, None], np.zeros((size, 0)), weights, second), precision @ w)
