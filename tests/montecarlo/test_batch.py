from dataclasses import dataclass

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import uijax
from uijax.montecarlo import devices, programs

PAPERS = {"delay": 1, "offset": False, "initial": "rest", "noise": "gaussian", "kernel": "tc"}


def identify(u, y):
    return uijax.fir(u, y, lags=12, **PAPERS)


def records(count):
    rng = np.random.default_rng(0)
    u, g = rng.standard_normal((count, 80)), np.r_[0, 0.5 * 0.7 ** np.arange(12)]
    y = np.stack([np.convolve(row, g)[:80] for row in u]) + 0.05 * rng.standard_normal(u.shape)
    return u, y, g


def test_a_whole_fit_comes_back_stacked_and_a_bad_lane_spoils_only_itself():
    u, y, g = records(5)
    fits = uijax.batch(identify)(u, y)
    assert isinstance(fits, uijax.Fit) and type(fits.impulse_response) is np.ndarray
    assert fits.impulse_response.dtype == np.float64 and fits.converged.all()
    np.testing.assert_allclose(fits.impulse_response, np.tile(g, (5, 1)), atol=0.03)

    y[2, 7] = np.nan
    spoiled = uijax.batch(identify)(u, y)
    assert list(spoiled.status) == [0, 0, uijax.Status.NOT_FINITE, 0, 0]
    assert np.isnan(spoiled.impulse_response[2]).all()
    np.testing.assert_array_equal(spoiled.impulse_response[3], fits.impulse_response[3])

    simulated = uijax.batch(lambda fit, u: fit.simulate(u))(fits, u)
    np.testing.assert_allclose(simulated, fits.output, atol=1e-10)


def test_a_second_call_neither_traces_nor_compiles():
    traces = []

    def double(x):
        traces.append(x)
        return 2 * x

    uijax.batch(double)(np.ones(6))
    compilations = programs.compiled.cache_info().misses
    np.testing.assert_array_equal(uijax.batch(double)(np.arange(6.0)), 2 * np.arange(6))
    assert len(traces) == 1 and programs.compiled.cache_info().misses == compilations


def test_a_module_with_new_weights_reuses_the_program_but_not_the_weights():
    class Scale(eqx.Module):
        gain: float

        def __call__(self, x):
            return self.gain * x

    assert list(uijax.batch(Scale(2.0))([1.0, 2.0])) == [2, 4]
    compilations = programs.compiled.cache_info().misses
    assert list(uijax.batch(Scale(3.0))([1.0, 2.0])) == [3, 6]
    assert programs.compiled.cache_info().misses == compilations


def test_an_unhashable_callable():
    @dataclass
    class Shift:
        by: float

        def __call__(self, x):
            return x + self.by

    assert list(uijax.batch(Shift(1.0))([1.0, 2.0])) == [2, 3]


@pytest.mark.parametrize("flag", [False, True])
def test_the_arguments_decide_the_precision(flag):
    def nudge(x):
        return (x + jnp.full((), 1e-12) * jnp.ones(())) - x

    with jax.enable_x64(flag):
        wide, narrow = (uijax.batch(nudge)(np.ones(3, dtype)) for dtype in (float, np.float32))
        assert jax.config.jax_enable_x64 == flag
    assert wide.dtype == np.float64 and narrow.dtype == np.float32
    assert uijax.batch(lambda x: x - 1)(np.full(2, 1 + 1e-12))[0] == pytest.approx(1e-12, rel=1e-3)


def test_trees_scalars_keys_and_tables():
    def lane(tree, scale, key, row):
        draw = jax.random.normal(key, (), jnp.float32)
        return {"sum": tree["a"].sum() * scale + row[1], "draw": draw, "key": key, "tag": tree["b"]}

    keys, table = jax.random.split(jax.random.key(1), 3), pd.DataFrame({"p": [0, 0, 0], "q": 5.0})
    found = uijax.batch(lane)({"a": np.ones((3, 4)), "b": "text"}, [1, 2, 3], keys, table)
    assert list(found["sum"]) == [9, 13, 17] and found["tag"] == "text"
    assert found["draw"][2] == jax.random.normal(keys[2], (), jnp.float32)
    assert (found["key"] == keys).all()


@pytest.mark.parametrize("lanes", [1, 2, 7, 25])
def test_threads_share_a_lone_cpu_device(monkeypatch, lanes):
    monkeypatch.setattr(devices, "available_cores", lambda: 3)
    x = np.random.default_rng(lanes).standard_normal((lanes, 4))
    np.testing.assert_allclose(uijax.batch(jnp.cumsum)(x), x.cumsum(axis=1), rtol=1e-14)


def test_under_the_callers_transformations():
    x = jnp.arange(6.0).reshape(3, 2)

    def total(x):
        return uijax.batch(lambda row: (row**2).sum())(x).sum()

    def closing(gain):
        return uijax.batch(lambda row: gain * row.sum())(np.asarray([[1.0, 2], [3, 4]])).sum()

    assert jax.jit(total)(x) == 55
    np.testing.assert_allclose(jax.grad(total)(x), 2 * x)
    np.testing.assert_allclose(jax.vmap(total)(jnp.stack([x, 2 * x])), [55, 220])
    assert jax.grad(closing)(2.0) == jax.jit(jax.grad(closing))(2.0) == 10
    np.testing.assert_allclose(uijax.batch(uijax.batch(jnp.sum))(np.ones((2, 3, 4))), 4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.ones((3, 2)), np.ones(4)), "argument 1 has 3 lanes and argument 2 has 4"),
        (({"u": np.ones(3), "y": np.ones(2)},), r"argument 1\['y'\] has 2"),
        ((np.ones(3), 2), "argument 2 has no leading axis"),
        (({"u": np.ones(3), "gain": 2.0},), r"argument 1\['gain'\] has no leading axis"),
        ((np.ones((0, 3)),), "empty"),
        (([[1, 2], [3]],), "one shape"),
        ((np.array(["a", "b"]),), "arrays of numbers"),
        ((), "at least one"),
    ],
)
def test_mistakes_are_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        uijax.batch(lambda *lane: lane)(*arguments)
