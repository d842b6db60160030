"""From a model and data to a solution, and the evidence of a model as it stands."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from uijax.algebra.convolution import delayed
from uijax.algebra.rational import all_pole, balanced_denominator, solve_normal, to_reflections
from uijax.inference import identifiability
from uijax.inference.beliefs import Beliefs, Rule
from uijax.inference.design import Design
from uijax.inference.em import EM
from uijax.inference.first_guess import first_beliefs, with_guessed_kernels
from uijax.inference.implicit import constant, differentiable
from uijax.inference.layout import build, observed_input
from uijax.inference.method import Method, Solution
from uijax.inference.start import calibrated, complete
from uijax.inference.sweep import Cache, Sweep, has_closed_form, sweep
from uijax.inference.variational import Posterior, Variational
from uijax.model.data import Data
from uijax.model.kernels import TC
from uijax.model.model import Model
from uijax.model.parameters import flatten, replace, with_dtype
from uijax.model.parametric import Parametric, linearized
from uijax.model.systems import Rational, System

LONGEST_HANKEL = 200
POLE_FREEDOM = 0.1  # the prior scale of a raw reflection coefficient


class Estimate(NamedTuple):
    model: Model  # with everything that was learned
    design: Design  # of that model, with any parametric part linearized
    local: Sweep  # a sweep of moments on that design, for covariances
    mean: Array  # the system's coefficients
    coefficients: Array  # of the design's columns
    deviation: Array | None
    found: Sweep  # the method's last sweep
    status: Array
    iterations: Array
    history: Array


def completed(model: Model, data: Data) -> Model:
    dtype = data.output.dtype
    return with_dtype(complete(with_dtype(model, dtype), data), dtype)


def estimate(model: Model, data: Data, method: Method, key: Array) -> Estimate:
    model = completed(model, data)
    if method.calibrates:
        model = calibrated(model, constant(data))
    earlier = None
    if isinstance(model.system.mean, tuple) and not getattr(model.system.mean[0], "started", True):
        model, earlier = _started_from_kernel(
            model, constant(data), key, not isinstance(method, EM)
        )
    model = with_dtype(method.prepare(model, constant(data), key), data.output.dtype)
    design = build(model, data)
    if method.calibrates:
        design = with_guessed_kernels(design)
    starts = first_beliefs(constant(design))
    if earlier is not None:
        starts = jax.tree.map(lambda x: x[None], earlier)
    outcome = method.solve(constant(design), starts, key)
    solution = differentiable(method, design, outcome.state)
    found, rule = solution.found, method.rule(model)
    model = _learned(design, solution)
    mean, coefficients, deviation = solution.averages or (
        found.beliefs.mean,
        found.coefficients,
        found.beliefs.deviation,
    )
    design, local = replace(design, model=model), found
    if model.system.is_parametric or isinstance(model.input, Parametric) or rule.point_input:
        design = linearized_design(model, data)
        local = sweep(
            design,
            Cache(),
            Rule(inner_steps=None),
            design.model.hyperparameters(),
            frozen(found.beliefs),
        )
        coefficients = jnp.pad(coefficients, (0, len(design.owners) - len(coefficients)))
    status = identifiability.status(design, rule, found, mean, outcome.status)
    return Estimate(
        model,
        design,
        local,
        mean,
        coefficients,
        deviation,
        found,
        status,
        outcome.iterations,
        outcome.history,
    )


def linearized_design(model: Model, data: Data) -> Design:
    """Parametric parts become Gaussian ones with flat priors, near where the model has them."""
    if isinstance(model.input, Parametric):
        prior = with_dtype(linearized(model.input, *observed_input(data)), data.output.dtype)
        model = replace(model, input=prior)
    return build(model, data, linearize=True)


def frozen(beliefs: Beliefs) -> Beliefs:
    """Beliefs that take parametric parts from the model."""
    return beliefs._replace(
        system_parameters=None, input_parameters=None, centring=None, anchor=None
    )


def conditioned(design: Design) -> Beliefs:
    """The variational posterior at the design's own hyperparameters, hidden from autodiff."""
    design = constant(design)
    starts = first_beliefs(design)
    if has_closed_form(design):
        return frozen(jax.tree.map(lambda x: x[0], starts))
    return frozen(
        Posterior(tolerance=1e-6).solve(design, starts, jax.random.key(0)).state.found.beliefs
    )


def log_evidence(model: Model, data: Data) -> Array:
    design = build(completed(model, data), data)
    # At its peak the bound is flat in the beliefs, so holding them leaves its gradient exact.
    return sweep(
        design, Cache(), Rule(), design.model.hyperparameters(), conditioned(design)
    ).objective


def _learned(design: Design, solution: Solution) -> Model:
    model, beliefs = (
        design.model.with_hyperparameters(solution.hyper(design)),
        solution.found.beliefs,
    )
    if beliefs.system_parameters is not None:
        mean = flatten(model.system.mean)[1](beliefs.system_parameters)
        model = replace(model, system=replace(model.system, mean=mean))
    if beliefs.input_parameters is not None and isinstance(model.input, Parametric):
        functions = flatten(model.input.functions)[1](beliefs.input_parameters)
        model = replace(model, input=replace(model.input, functions=functions))
    return model


def _started_from_kernel(
    model: Model, data: Data, key: Array, anchored: bool
) -> tuple[Model, Beliefs]:
    """Fit a kernel in the rational system's place, and reduce its estimate to the order.

    If `anchored`, the poles get a weak prior at that start. Without it, those that the data do
    not need drift to the unit circle and fit the noise.
    """
    system = model.system
    knots = (
        system.knots
        if system.kernel
        else (LONGEST_HANKEL if system.lags > LONGEST_HANKEL else None)
    )
    stand_in = replace(system, kernel=system.start_kernel or TC(), mean=None, knots=knots)
    design = build(
        calibrated(completed(replace(constant(model), system=stand_in), data), data), data
    )
    design = with_guessed_kernels(design)
    solution = Variational().solve(design, first_beliefs(design), key).state
    beliefs = solution.found.beliefs
    responses = design.responses(beliefs.mean)[..., 0].T
    mean = tuple(_reduced(part, response, system) for part, response in zip(system.mean, responses))
    model = replace(_learned(design, solution), system=replace(system, mean=mean))
    parameters = flatten(mean)[0]
    held = tuple(
        replace(m, numerator=0 * m.numerator, raw_reflections=0 * m.raw_reflections + 1)
        for m in mean
    )
    anchor = (parameters, flatten(held)[0] / POLE_FREEDOM**2) if anchored else None
    return model, beliefs._replace(system_parameters=parameters, centring=None, anchor=anchor)


def _reduced(rational: Rational, response: Array, system: System) -> Any:
    order, direct = rational.order, system.delay == 0
    early = jnp.roll(response, -system.delay)  # the lags before the delay are zero
    proper = jnp.where(direct, jnp.roll(early, -1).at[-1].set(0), early)
    length = max(min(len(proper), LONGEST_HANKEL), order + 1)
    denominator = balanced_denominator(jnp.pad(proper, (0, order))[:length], order)
    rational = replace(
        rational, raw_reflections=jnp.arctanh(to_reflections(denominator)), started=True
    )
    poles = all_pole(rational.polynomials(system.delay)[1], jnp.zeros_like(response).at[0].set(1))
    shifts = jax.vmap(lambda lag: delayed(poles, system.delay + lag))(jnp.arange(order + 1))
    shifts = shifts.at[-1].multiply(direct)
    return replace(rational, numerator=solve_normal(shifts @ shifts.T, shifts @ response))
