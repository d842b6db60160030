import dense
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import uijax
from uijax.inference.calling import compiler_options
from uijax.inference.estimate import completed, conditioned, linearized_design
from uijax.results.mixing import effective_sample_size

SYSTEM = uijax.System(2, uijax.TC(1.0, 0.6))
PRIOR = dense.tc(1.0, 0.6, 2)
U = np.array([0.9, -0.4, 0.2, -1.0, 0.6])


def both_powers(x):
    return jnp.stack([x, x**2])


@pytest.mark.parametrize("problem", ["hammerstein", "noisy input"])
def test_geweke(x64, problem):
    """A sampler alternated with fresh data from its own draw must leave the prior invariant."""
    noisy = problem == "noisy input"
    if noisy:
        parts = uijax.Stationary(autocovariance=[1.0], mean=0), uijax.Student(6, 0.8)
        model = uijax.Model(SYSTEM, *parts, input_noise=uijax.Laplace(1.5))
    else:
        model = uijax.Model(SYSTEM, uijax.Basis(both_powers, uijax.White()), uijax.Gaussian(0.8))

    def data(y, v):
        return uijax.Data(y, measured=v) if noisy else uijax.Data(y, U)

    first = data(U, U)
    beliefs = jax.jit(lambda d: conditioned(linearized_design(completed(model, d), d)))(first)
    start = uijax.gibbs_sampler(model, first, beliefs=beliefs)

    def advance(carry, key):
        state, response, w = carry
        keys = jax.random.split(key, 3)
        noise = jax.random.t(keys[0], 6, (5,)) if noisy else jax.random.normal(keys[0], (5,))
        error = 0.8**0.5 * noise
        v = w + 0.75**0.5 * jax.random.laplace(keys[1], (5,))
        y = jnp.convolve(response, w)[:5] + error
        sampler = uijax.gibbs_sampler(model, data(y, v), beliefs=beliefs)
        if noisy:
            seen = state.beliefs._replace(
                deviation=jnp.pad(w - v, (2, 0))[:, None],
                squares=error**2,
                input_squares=jnp.pad((v - w) ** 2, (2, 0))[:, None],
            )
            state = state._replace(beliefs=seen)
        state, _ = sampler.step(keys[2], state)
        draw = sampler.draw(state, normalize=False)
        g, w = draw.impulse_response, draw.input
        return (state, g, w), jnp.array(
            [g[1], g[1] ** 2, g[1] * g[2], g[2] ** 2, w[0] ** 2, (g[1] * w[3]) ** 2]
        )

    keys = jax.random.split(jax.random.key(0), 150_000)
    carry = start.init(), jnp.array([0.0, 1.0, 0.5]), jnp.asarray(U)
    chain = jax.jit(
        lambda: jax.lax.scan(advance, carry, keys)[1], compiler_options=compiler_options()
    )
    moments = np.asarray(chain())[1000:]
    power = np.ones(5) if noisy else U**2 + U**4
    expected = [0, 1, 0.6, 0.6, power[0], power[3]]
    error = moments.std(0) / np.sqrt(effective_sample_size(moments[None]))
    assert np.all(np.abs(moments.mean(0) - expected) < 4 * error)
    assert np.all(error < 0.1)


def test_sampler_agrees_with_quadrature():
    y = np.array([0.1, 1.2, 0.3, -0.2, -0.9])
    model = uijax.Model(SYSTEM, uijax.Basis(both_powers, uijax.White()), uijax.Gaussian(0.1))
    grid = np.stack(np.meshgrid(*[np.linspace(-4.5, 4.5, 90)] * 2), axis=-1).reshape(-1, 2)
    logs, products = [], []
    for z in grid:
        w = z[0] * U + z[1] * U**2
        evidence, mean, _ = dense.posterior(dense.regressor(w, 2), y, PRIOR, 0.1)
        logs.append(evidence - z @ z / 2)
        products.append(np.outer(mean, w))
    expected = np.average(products, axis=0, weights=np.exp(logs - np.max(logs)))
    draws = uijax.sample(model, uijax.Data(y, U), 0, 40_000)
    found = np.einsum("dk,dt->kt", draws.impulse_response[:, 1:], draws.input) / 40_000
    assert_allclose(found, expected, atol=0.02)
