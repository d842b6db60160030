"""Fitting any model, and its evidence."""

import warnings
from typing import Any

import jax
import numpy as np

from uijax.inference import estimate as engine
from uijax.inference.calling import as_key, call, call_eagerly, is_tracing, traceable
from uijax.inference.em import EM
from uijax.inference.empirical_gibbs import Gibbs
from uijax.inference.gradient import Gradient
from uijax.inference.identifiability import learns_both_noises
from uijax.inference.joint_map import MAP
from uijax.inference.method import Method
from uijax.inference.monte_carlo_em import MonteCarloEM, StochasticApproximationEM, StochasticEM
from uijax.inference.status import Status
from uijax.inference.variational import Newton, Posterior, Variational
from uijax.model.data import SIGNALS, Data
from uijax.model.inputs import Filtered, Subspace
from uijax.model.model import Model
from uijax.model.parameters import replace
from uijax.problems.checks import check_against_values, check_parts, check_size, check_values
from uijax.results.assemble import assemble
from uijax.results.fit import SERIES, Fit

METHODS: dict[str, Method] = {
    "newton": Newton(),
    "variational": Variational(),
    "em": EM(),
    "gradient": Gradient(),
    "map": MAP(),
    "map-cv": MAP("cross-validation"),
    "gibbs": Gibbs(),
    "mcem": MonteCarloEM(),
    "sem": StochasticEM(),
    "saem": StochasticApproximationEM(),
    "posterior": Posterior(),
}
PAPERS_METHOD = {"free": "em", "joint": "map"}  # for the thesis's estimators of past inputs
SHORTEST_PADDED = 256


class ConvergenceWarning(UserWarning):
    """A fit stopped before it converged."""


def named(option: str, value: Any, table: dict[str, Any], kind: type) -> Any:
    """The object that an option names, or that it is."""
    if isinstance(value, kind):
        return value
    if isinstance(value, str) and value.lower() in table:
        return table[value.lower()]
    choices = ", ".join(map(repr, table))
    raise ValueError(
        f"{option} must be one of {choices}, or a uijax.{kind.__name__}, not {value!r}"
    )


def fit(model: Model, data: Data, method: str | Method | None = None, key: Any = None) -> Fit:
    """Learn a model's hyperparameters from the data, and condition on them.

    The search starts from the shapes that the model gives, at scales set by the data.
    """
    _check_types(model, data)
    if not is_tracing(model, data, key):
        check_values(data, basis=isinstance(model.input, Subspace))
    return reported(run(model, data, method, key))


def log_evidence(model: Model, data: Data) -> Any:
    """The log density of the data at the model's hyperparameters, differentiable in both.

    Where system and input are both uncertain, or the noise is heavy-tailed, it is the
    variational lower bound.
    """
    _check_types(model, data)
    check_size(model, data)
    check_parts(model, data)
    return call(engine.log_evidence, model, data)


def _check_types(model: Any, data: Any) -> None:
    for name, value, kind in (("model", model, Model), ("data", data, Data)):
        if not isinstance(value, kind):
            raise TypeError(f"{name} must be a uijax.{kind.__name__}, not {type(value).__name__}")


def _fit(model: Model, data: Data, method: Method, key: Any) -> Fit:
    check_parts(model, data)  # here it runs once for each program
    return assemble(engine.estimate(model, data, method, as_key(key)), method.calibrates)


def run(model: Model, data: Data, method: str | Method | None, key: Any) -> Fit:
    """A fit whose status is not yet acted on."""
    method = named(
        "method", _default_method(model, data) if method is None else method, METHODS, Method
    )
    tracing = is_tracing(model, data, key)
    check_size(model, data)
    key = traceable(key)
    if tracing:
        return call(_fit, model, data, method, key)
    check_against_values(model, data)
    return _trimmed(call_eagerly(_fit, model, padded(data), method, key), data)


def _default_method(model: Model, data: Data) -> str:
    """Variational Bayes, except where mean field is known to be biased."""
    samples_per_lag = len(data.output) / model.system.lags
    if isinstance(model.input, Filtered) and samples_per_lag <= 10:
        return "gibbs"  # on a short record it would shrink the second stage too much
    if learns_both_noises(model) and samples_per_lag <= 50:
        return "saem"  # and take input noise for output noise
    return PAPERS_METHOD.get(model.initial, "variational")


def padded(data: Data) -> Data:
    """Lengths are rounded up, so that a new record seldom needs a new program."""
    size = len(data.output)
    if len(data.lengths) > 1 or data.size is not None:
        return data
    step = 2 ** ((size - 1).bit_length() - (0 if size <= 2**13 else 6))
    length = max(SHORTEST_PADDED, -(-size // step) * step)
    longer = {
        name: np.concatenate([signal, np.zeros((length - size, signal.shape[1]))])
        for name in SIGNALS
        if (signal := getattr(data, name)) is not None
    }
    return replace(data, **longer, lengths=(length,), size=np.int32(size))


def _trimmed(fit: Fit, data: Data) -> Fit:
    changes = {"history": fit.history[: fit.iterations], "iterations": int(fit.iterations)}
    if len(data.lengths) == 1 and data.size is None:
        size = len(data.output)

        def on_time(part: Any, extra: int = 0) -> Any:
            return None if part is None else part[: size + extra]

        changes |= {name: on_time(getattr(fit, name)) for name in SERIES}
        signals = {n: on_time(getattr(fit.data, n)) for n in SIGNALS}
        changes["data"] = replace(fit.data, **signals, size=None, lengths=data.lengths)
        if fit.beliefs is not None:
            lags, beliefs = fit.model.system.lags, fit.beliefs
            changes["beliefs"] = beliefs._replace(
                deviation=on_time(beliefs.deviation, lags),
                squares=on_time(beliefs.squares),
                input_squares=on_time(beliefs.input_squares, lags),
            )
    stage = fit.first_stage and _trimmed(fit.first_stage, data)
    return replace(fit, status=Status(int(fit.status)), first_stage=stage, **changes)


def reported(fit: Fit) -> Fit:
    """Raise or warn as a concrete fit's status demands."""
    if isinstance(fit.status, jax.Array) or fit.status == Status.CONVERGED:
        return fit
    if fit.status >= Status.NOT_FINITE:
        raise ValueError(fit.status.message)
    warnings.warn(f"the fit {fit.status.message}", ConvergenceWarning, stacklevel=4)
    return fit
