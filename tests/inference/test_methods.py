import dense
import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from dense import LAGS, RESPONSE, SETTINGS, record, score, unit
from numpy.testing import assert_allclose
from scipy.optimize import minimize

import uijax


def assert_never_decreases(history):
    assert np.all(np.diff(history) > -1e-8)


def test_evidence_and_posterior_match_dense_with_a_prior_mean_and_gaps():
    u, y = record()
    y[::9] = np.nan
    seen, mean = ~np.isnan(y), 0.9 * RESPONSE
    model = uijax.Model(
        uijax.System(LAGS, uijax.TC(0.3, 0.7), mean=mean), noise=uijax.Gaussian(0.1)
    )
    evidence, response, covariance = dense.posterior(
        dense.regressor(u, LAGS)[seen], y[seen], dense.tc(0.3, 0.7, LAGS), 0.1, mean[1:]
    )
    assert uijax.log_evidence(model, uijax.Data(y, u)) == pytest.approx(evidence)
    fit = uijax.fit(model, uijax.Data(y, u), "posterior")
    matrix = dense.regressor(u, LAGS)
    assert_allclose(fit.impulse_response[1:], response, atol=1e-10)
    assert_allclose(fit.impulse_response_std[1:], np.sqrt(np.diag(covariance)))
    assert_allclose(fit.output, matrix @ response, atol=1e-10)
    assert_allclose(fit.output_std**2, np.diag(matrix @ covariance @ matrix.T), atol=1e-12)


@pytest.mark.parametrize("noise", [uijax.Gaussian(0.1), uijax.Autoregressive(2, variance=0.1)])
def test_unmeasured_outputs_at_the_end_change_nothing(noise):
    """They make the records long, and long records skip the rows that no transient reaches."""
    u, y = map(list, zip(record(1, 60), record(2, 50)))
    y[0][7] = np.nan
    system, white = uijax.System(LAGS, uijax.TC(0.3, 0.7)), uijax.Known(autocovariance=[1.0])
    model = uijax.Model(system, white, noise, initial="estimate")
    longer = [np.r_[x, np.full(8 * len(x), np.nan)] for x in y], [np.tile(x, 9) for x in u]
    short = uijax.fit(model, uijax.Data(y, u), "posterior")
    long = uijax.fit(short.model, uijax.Data(*longer), "posterior")
    assert long.log_evidence == pytest.approx(short.log_evidence)
    assert_allclose(long.impulse_response, short.impulse_response, atol=1e-8)


def test_noisy_inputs_are_integrated_out_exactly_when_the_system_is_known():
    u, y = record(size=60)
    v = u + 0.3 * np.random.default_rng(1).standard_normal(60)
    v[5::7] = np.nan
    seen, prior = ~np.isnan(v), uijax.Stationary(autocovariance=[2.0])
    system = uijax.System(LAGS, uijax.TC(1e-20), mean=RESPONSE)
    model = uijax.Model(system, prior, uijax.Gaussian(0.09), noise_ratio=1.0)
    fit = uijax.fit(model, uijax.Data(y, measured=v), "posterior")
    convolution = dense.filtered(RESPONSE, np.eye(60))
    matrix = np.vstack([convolution, np.eye(60)[seen]])
    evidence, mean, covariance = dense.posterior(
        matrix, np.r_[y, v[seen]], 2 * np.eye(60), 0.09, np.nanmean(v)
    )
    assert fit.log_evidence == pytest.approx(evidence)
    assert_allclose(fit.input, mean, atol=1e-8)
    assert_allclose(fit.input_std**2, np.diag(covariance), atol=1e-8)
    assert_allclose(fit.output_std**2, np.diag(convolution @ covariance @ convolution.T), atol=1e-8)


def test_every_method_reaches_the_dense_optimum():
    u, y = record(noise=0.3)

    def cost(x):
        prior = dense.tc(np.exp(x[0]), 1 / (1 + np.exp(-x[1])), LAGS)
        return -dense.posterior(dense.regressor(u, LAGS), y, prior, np.exp(x[2]))[0]

    best = -minimize(cost, [-2, 1, -2]).fun
    methods = ["newton", "em", uijax.EM(accelerate=False), uijax.EM(optax.adam(0.05)), "gradient"]
    newton, fast, plain, *_ = fits = [uijax.fir(u, y, **SETTINGS, method=m) for m in methods]
    for fit in fits:
        assert fit.converged and fit.log_evidence == pytest.approx(best, abs=5e-3)
        assert_allclose(fit.impulse_response, newton.impulse_response, atol=2e-3)
    for fit in fits[:-1]:
        assert_never_decreases(fit.history)
    assert newton.iterations < fast.iterations < plain.iterations / 2


class Ringing(uijax.Kernel):
    log_rate: float = -1.0
    frequency: float = 0.5

    def evaluate(self, i, j):
        return jnp.exp(-jnp.exp(self.log_rate) * jnp.maximum(i, j)) * jnp.cos(
            self.frequency * (i - j)
        )


def test_newton_and_em_agree_on_a_users_dense_kernel():
    u = record()[0]
    response = np.r_[0, 0.85 ** np.arange(LAGS) * np.cos(0.7 * np.arange(LAGS))]
    y = dense.filtered(response, u) + 0.2 * np.random.default_rng(1).standard_normal(len(u))
    options = SETTINGS | {"kernel": Ringing()}
    newton, em = (uijax.fir(u, y, **options, method=method) for method in ("newton", "em"))
    assert newton.log_evidence == pytest.approx(em.log_evidence, abs=0.01)
    assert newton.log_evidence > uijax.fir(u, y, **SETTINGS).log_evidence + 3
    assert abs(newton.model.system.kernel[0].frequency) == pytest.approx(0.7, abs=0.1)
    assert newton.iterations < 15


@pytest.mark.parametrize("method", ["variational", "em", "map", "saem"])
def test_methods_recover_a_hammerstein_system(method):
    u, y = record(shape=lambda u: u + 0.5 * u**2)
    fit = uijax.hammerstein(u, y, uijax.Polynomial(3), **SETTINGS, method=method)
    gain = np.linalg.norm(RESPONSE)
    assert fit.converged and score(fit.impulse_response, unit(RESPONSE)) > 96
    assert score(fit.input, gain * (u + 0.5 * u**2)) > 96
    assert fit.noise_variance == pytest.approx(0.05**2, rel=0.3)
    if method in ("variational", "em"):
        assert_never_decreases(fit.history)


def test_cross_validation_chooses_a_width_from_its_grid():
    u, y = record(size=150, shape=np.sin)
    method = uijax.MAP("cross-validation", tolerance=0.05)
    fit = uijax.hammerstein(u, y, uijax.SquaredExponential(), **SETTINGS, method=method)
    assert score(fit.input, np.linalg.norm(RESPONSE) * np.sin(u)) > 90
    width = np.exp(fit.model.input.kernels[0].log_width)
    assert np.isclose(np.geomspace(0.01, 10, 12), width).any() and width > 0.05


def test_monte_carlo_em_agrees_with_newton_where_both_are_exact():
    u, y = record(noise=0.3)
    exact, sampled = (uijax.fir(u, y, **SETTINGS, method=m) for m in ("newton", "mcem"))
    assert sampled.converged and sampled.log_evidence > exact.log_evidence - 0.05
    assert np.all(
        np.abs(sampled.impulse_response - exact.impulse_response)
        <= 0.3 * exact.impulse_response_std
    )


def test_a_network_is_trained_by_optax_m_steps():
    u, y = record(shape=np.tanh)
    network = eqx.nn.MLP("scalar", "scalar", 8, 1, jax.nn.tanh, key=jax.random.key(0))
    fit = uijax.hammerstein(u, y, network, **SETTINGS)
    assert score(fit.nonlinearity(u), np.linalg.norm(RESPONSE) * np.tanh(u)) > 93
    assert_never_decreases(fit.history)


def test_stopping_early_warns_and_says_why():
    with pytest.warns(uijax.ConvergenceWarning, match="max_iterations"):
        fit = uijax.fir(*record(), **SETTINGS, method=uijax.Newton(max_iterations=1))
    assert not fit.converged and fit.status == uijax.Status.MAX_ITERATIONS
