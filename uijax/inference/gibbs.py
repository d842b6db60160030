"""The Gibbs sampler: Algorithm 1 of the thesis, with overrelaxation and a move along the scale."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from uijax.inference.beliefs import Beliefs, Randomness, Rule
from uijax.inference.design import Design
from uijax.inference.sweep import Cache, Sweep, sweep
from uijax.inference.system_half import spreads
from uijax.model.model import Hyperparameters

OVERRELAXATION = -0.8


class GibbsState(NamedTuple):
    beliefs: Beliefs
    coefficients: Array  # of the input's columns
    relaxation: Array  # zero until there is a last draw to reflect


class GibbsInfo(NamedTuple):
    log_density: Array  # of the data and the draw, up to a constant
    scale_accepted: Array


def init(design: Design, beliefs: Beliefs) -> GibbsState:
    """A chain that starts at a posterior mean."""
    hyper = design.model.hyperparameters()

    def zeros(priors: tuple, positions: tuple) -> Array:
        return jnp.zeros(sum(map(len, spreads(priors, positions))), design.dtype)

    beliefs = beliefs._replace(
        spread=None,
        centring=None,
        system_draw=zeros(hyper.system, design.system_positions),
        input_draw=zeros(hyper.input, design.input_positions) if design.has_features else None,
    )
    return GibbsState(
        beliefs, jnp.ones(len(design.owners), design.dtype), jnp.zeros((), design.dtype)
    )


def step(
    design: Design,
    cache: Cache,
    rule: Rule,
    hyper: Hyperparameters,
    overrelaxation: float,
    key: Array,
    state: GibbsState,
) -> tuple[GibbsState, GibbsInfo, Sweep]:
    """Draw the noise weights, the input and the system, each given the rest."""
    sweep_key, scale_key = jax.random.split(key)
    found = sweep(
        design, cache, rule, hyper, state.beliefs, Randomness(sweep_key, state.relaxation)
    )
    state = GibbsState(
        found.beliefs, found.coefficients, jnp.full((), overrelaxation, design.dtype)
    )
    accepted = jnp.array(False)
    if has_free_scale(design):
        state, accepted = _move_scale(design, hyper, scale_key, state)
    return state, GibbsInfo(found.objective, accepted), found


def has_free_scale(design: Design) -> bool:
    """Whether the data see the system and the input's coefficients only as a product."""
    known = any(owner < design.inputs for owner in design.owners[: design.fixed])
    anchored = known or design.measurements is not None or design.model.system.mean is not None
    return design.has_features and not anchored


def aligned(
    design: Design, state: GibbsState, reference: Array
) -> tuple[Array, Array, Array | None]:
    """The drawn system, coefficients and free samples, in a form that can be averaged: if their
    scale is free, at the scale and sign of a `reference` system."""
    if has_free_scale(design):
        drawn, wanted = (
            design.responses(x)[:, : design.inputs] for x in (state.beliefs.mean, reference)
        )
        ratio = jnp.linalg.norm(wanted) / jnp.linalg.norm(drawn)
        state = _rescaled(design, state, ratio * jnp.sign(jnp.vdot(drawn, wanted)))
    return state.beliefs.mean, state.coefficients, state.beliefs.deviation


def _rescaled(design: Design, state: GibbsState, factor: Array) -> GibbsState:
    """The system times `factor` and the input over it, which leaves the output as it is."""
    lagged = (np.arange(design.size) < design.inputs * design.width)[:, None]
    mean = jnp.where(lagged, factor, 1) * state.beliefs.mean
    coefficients = state.coefficients.at[design.fixed :].divide(factor)
    return state._replace(beliefs=state.beliefs._replace(mean=mean), coefficients=coefficients)


def _move_scale(
    design: Design, hyper: Hyperparameters, key: Array, state: GibbsState
) -> tuple[GibbsState, Array]:
    """Metropolis-Hastings on the log factor, proposing from Laplace's approximation."""
    system, features = state.beliefs.system_draw, state.beliefs.input_draw
    assert system is not None and features is not None
    sizes = list(map(len, spreads(hyper.system, design.system_positions)))
    moves = np.repeat([kind == "kernel" for kind, _ in design.model.slots()], sizes)
    up, down, surplus = (
        jnp.sum(moves * system**2),
        features @ features,
        int(moves.sum()) - len(features),
    )
    root = jnp.sqrt(surplus**2 + 4 * up * down)
    mode = jnp.log((surplus + root) / (2 * up) if surplus >= 0 else 2 * down / (root - surplus)) / 2

    def log_ratio(t: Array) -> Array:
        target = surplus * t - (up * jnp.exp(2 * t) + down * jnp.exp(-2 * t)) / 2
        return target + root * (t - mode) ** 2

    # One call for all three: half the sum of two squared normals is minus a log uniform.
    normals = jax.random.normal(key, (3,), design.dtype)
    proposed, threshold = mode + normals[0] / jnp.sqrt(2 * root), -normals[1:] @ normals[1:] / 2
    accepted = threshold < log_ratio(proposed) - log_ratio(0 * mode)
    factor = jnp.exp(jnp.where(accepted, proposed, 0))
    state = _rescaled(design, state, factor)
    system = jnp.where(moves, factor, 1) * system
    beliefs = state.beliefs._replace(system_draw=system, input_draw=features / factor)
    return state._replace(beliefs=beliefs), accepted
