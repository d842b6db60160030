"""How to call the other libraries, which need an environment of their own.

A recipe takes u and y, and returns the impulse response at lags 1 to `LAGS` and a function from a
new input to the output, from rest.
"""

import sys
from collections.abc import Callable
from typing import Any
from unittest import mock

import numpy as np
from scipy.signal import lfilter, unit_impulse

from experiments.benchmark.contest import DEGREE, LAGS, ORDER, Model, enter
from experiments.benchmark.scenarios import Array


def _from_response(g: Array) -> Model:
    return np.ravel(g), lambda u: lfilter(np.r_[0.0, np.ravel(g)], [1.0], u)


def _from_simulator(simulate: Callable[[Array], Array]) -> Model:
    return np.ravel(simulate(unit_impulse(LAGS + 1)))[1:], simulate


def impulseest_tc(u: Array, y: Array) -> Model:
    """Its first tap is lag 0, so the data are shifted. NumPy 2.4 needs its arrays flattened."""
    import impulseest

    module: Any = sys.modules["impulseest.impulseest"]

    def flat(build: Callable) -> Callable:
        return lambda x, *sizes: build(x.ravel(), *sizes)

    patches = {"create_Phi": flat(module.create_Phi), "create_Y": flat(module.create_Y)}
    with mock.patch.multiple(module, **patches):
        g = impulseest.impulseest(u[:-1], y[1:], n=LAGS, RegularizationKernel="TC")
    return _from_response(g)


def control_markov(u: Array, y: Array) -> Model:
    import control

    return _from_response(control.markov(y[1:], u[:-1], LAGS))


def _sippy(u: Array, y: Array, kind: str, **orders: list[int]) -> Model:
    """Its delay of 0 already means lag 1."""
    from sippy_unipi import system_identification

    system = system_identification(y.copy(), u.copy(), kind, **orders).G
    b, a = np.ravel(system.num[0][0]), np.ravel(system.den[0][0])
    return _from_simulator(lambda v: lfilter(np.r_[np.zeros(len(a) - len(b)), b], a, v))


def sippy_fir(u: Array, y: Array) -> Model:
    return _sippy(u, y, "FIR", FIR_orders=[LAGS, 0])


def sippy_oe(u: Array, y: Array) -> Model:
    return _sippy(u, y, "OE", OE_orders=[ORDER, ORDER, 0])


def pysib_oe(u: Array, y: Array, method: str = "oe") -> Model:
    import pysib

    _, model = getattr(pysib, method)(u, y, ORDER, ORDER, 1)
    return _from_simulator(lambda v: pysib.simulate(v, model))


def pysib_oe_filtered(u: Array, y: Array) -> Model:
    return pysib_oe(u, y, "oe_filtered")


def _trained(model: Any, u: Array, y: Array) -> Callable[[Array], Array]:
    """A jax-sysid model's simulator. The data are scaled, since its penalties are absolute."""
    model.loss(rho_x0=1e-3, rho_th=1e-3, train_x0=False)
    model.optimization(adam_epochs=0, lbfgs_epochs=1000, iprint=-1)
    model.fit(y[:, None] / y.std(), u[:, None] / u.std())
    return lambda v: y.std() * np.ravel(model.predict(np.zeros(ORDER), v[:, None] / u.std())[0])


def jax_sysid_linear(u: Array, y: Array) -> Model:
    from jax_sysid.models import LinearModel

    return _from_simulator(_trained(LinearModel(ORDER, 1, 1, feedthrough=False), u, y))


def jax_sysid_hammerstein(u: Array, y: Array) -> Model:
    """A polynomial in front of a state-space model."""
    import jax
    from jax_sysid.models import Model as StateSpace

    jax.config.update("jax_enable_x64", True)

    def state(x: Any, v: Any, p: Any) -> Any:
        return p[0] @ x + p[1] * jax.numpy.polyval(p[3], v[0])

    model = StateSpace(ORDER, 1, 1, state_fcn=state, output_fcn=lambda x, v, p: p[2] @ x)
    b, c = 0.1 * np.random.default_rng(0).normal(size=(2, ORDER))
    model.init(params=[0.5 * np.eye(ORDER), b, c[None], np.r_[np.zeros(DEGREE - 1), 1.0, 0.0]])
    simulate = _trained(model, u, y)
    a, b, c, _ = map(np.asarray, model.params)
    return np.array([(c @ np.linalg.matrix_power(a, k) @ b).item() for k in range(LAGS)]), simulate


def measure(recipe: str, module: str, *contest: Any) -> dict[str, Any]:
    __import__(module)  # outside the timing
    return enter(globals()[recipe], *contest)
