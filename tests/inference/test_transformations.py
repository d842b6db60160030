import re
import subprocess
import sys

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from dense import LAGS, PAPERS, SETTINGS, record
from numpy.testing import assert_allclose

import uijax
from uijax.inference.calling import compiler_options


def compiled(function):
    return jax.jit(function, compiler_options=compiler_options())


def test_each_lane_has_its_own_status_and_float32_is_close():
    u, y = record()
    us = np.stack([u, 0 * u, u, u]).astype(np.float32)
    ys = np.stack([y, y, 0 * y + 1, np.where(np.arange(len(y)) == 3, np.nan, y)]).astype(np.float32)
    fits = compiled(jax.vmap(lambda u, y: uijax.fir(u, y, **SETTINGS)))(us, ys)
    status = uijax.Status
    assert list(fits.status) == [
        status.CONVERGED,
        status.NO_INPUT,
        status.CONSTANT_OUTPUT,
        status.NOT_FINITE,
    ]
    assert fits.impulse_response.dtype == np.float32 and np.isnan(fits.impulse_response[1:]).all()
    assert_allclose(
        fits.impulse_response[0], uijax.fir(u, y, **SETTINGS).impulse_response, atol=2e-4
    )


def test_lags_are_required_under_jit():
    with pytest.raises(ValueError, match="lags is required"):
        jax.jit(uijax.fir)(*record())


def test_eager_calls_leave_precision_alone_and_compile_once(caplog):
    fit = uijax.fir(*record(), **SETTINGS)
    assert fit.impulse_response.dtype == np.float64 and not jax.config.jax_enable_x64
    with jax.log_compiles():
        uijax.fir(*record(seed=1, size=201), **SETTINGS | {"delay": 2})
    assert not [r for r in caplog.records if "Compiling" in r.getMessage()]


@pytest.mark.parametrize("problem", ["fir", "hammerstein"])
def test_gradients_through_a_fit_match_finite_differences(x64, problem):
    u, y = record(size=80, noise=0.2)
    options = PAPERS | {"lags": 8, "method": uijax.Variational(tolerance=1e-11)}
    if problem == "hammerstein":
        options["nonlinearity"] = uijax.Polynomial(2)

    def summary(both):
        fit = getattr(uijax, problem)(*both, **options)
        return fit.impulse_response[2] + fit.noise_variance + fit.log_evidence / 100

    both, direction = np.stack([u, y]), np.random.default_rng(2).standard_normal((2, 80))
    function = compiled(jax.value_and_grad(summary))
    above, below = (function(both + step * direction)[0] for step in (1e-4, -1e-4))
    assert np.vdot(function(both)[1], direction) == pytest.approx(
        float(above - below) / 2e-4, rel=2e-3
    )


def test_the_bound_is_differentiable_in_the_model(x64):
    u, y = record(size=80, noise=0.2)

    def bound(raw):
        model = uijax.Model(uijax.System(LAGS), uijax.Polynomial(2), uijax.Student())
        parts = eqx.tree_at(
            lambda m: (m.system.kernel.log_rate, m.noise.log_variance), model, tuple(raw)
        )
        return uijax.log_evidence(parts, uijax.Data(y, u))

    function, raw = compiled(jax.value_and_grad(bound)), np.array([-1.0, -2.5])
    slopes = [
        (function(raw + step)[0] - function(raw - step)[0]) / 2e-3 for step in 1e-3 * np.eye(2)
    ]
    assert_allclose(function(raw)[1], slopes, rtol=5e-3)


SMALL = PAPERS | {"lags": 4}
ROBUST = SMALL | {"noise": "student", "initial": "estimate", "offset": True, "missing": True}
CALLS = {
    "variational": lambda u, y: uijax.hammerstein(u, y, **ROBUST),
    "em": lambda u, y: uijax.hammerstein(u, y, uijax.Saturation(), **SMALL, method="em"),
    "gradient": lambda u, y: uijax.fir(u, y, **SMALL | {"kernel": "dc"}, method="gradient"),
    "map": lambda u, y: uijax.blind(y, jnp.stack([u, u**2], 1), **SMALL, method="map"),
    "gibbs": lambda u, y: uijax.cascade(u, u, y, **SMALL),
    "mcem": lambda u, y: uijax.errors_in_variables(u, y, **SMALL, method="mcem"),
    "newton": lambda u, y: uijax.output_error(u, y, 2, **SMALL, method="newton"),
}


@pytest.mark.parametrize("method", CALLS)
def test_methods_lower_for_accelerators_at_full_precision(method):
    signal = jax.ShapeDtypeStruct((2, 30), np.float32)
    traced = jax.jit(jax.vmap(lambda u, y: CALLS[method](u, y).input_std)).trace(signal, signal)
    for platform in ("cuda", "tpu"):
        text = traced.lower(lowering_platforms=(platform,)).as_text()
        assert "f64" not in text and "callback" not in text
        products = re.findall(r"stablehlo\.dot_general.*", text)
        assert products and all("HIGHEST" in line for line in products)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits the mappings")
def test_programs_are_dropped_before_the_mappings_run_out():
    """In a process of its own, since the other tests need their programs."""
    script = """
import numpy as np
from uijax.inference import calling
def mappings():
    return len(open("/proc/self/maps").readlines())
def work(x):
    return x.cumsum() @ x
calling.call(work, np.ones(1))
calling.MOST_MAPPINGS = mappings() + 100
for size in range(2, 80):
    assert calling.call(work, np.ones(size)) == size * (size + 1) / 2
assert mappings() < calling.MOST_MAPPINGS + 50
"""
    subprocess.run([sys.executable, "-c", script], check=True)
