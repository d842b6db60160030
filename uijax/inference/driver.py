"""The one loop, and the safeguarded ascent that most methods run in it."""

from collections.abc import Callable
from typing import Any, Generic, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from uijax.algebra.rational import solve_normal
from uijax.inference.status import RUNNING, Status

State = TypeVar("State")
MEMORY = 4  # past iterates that Anderson's extrapolation combines
BRISK = 13  # steps
SMALLEST_STEP = 1e-4
LONGEST_LEAP = 3.0  # in any coordinate; they are logarithms, or of order one


class Outcome(NamedTuple, Generic[State]):
    state: State
    status: Array
    iterations: Array
    history: Array  # the objective after each iteration, then NaN


def iterate(
    step: Callable[[State], tuple[State, Array, Array]],
    state: State,
    capacity: int,
    dtype: Any,
    limit: Array | int | None = None,
) -> Outcome[State]:
    """Repeat `step(state) -> state, objective, status` while the status is `RUNNING`."""

    def running(now: Outcome) -> Array:
        return (now.status == RUNNING) & (now.iterations < (capacity if limit is None else limit))

    def advance(now: Outcome) -> Outcome:
        state, objective, status = step(now.state)
        history = now.history.at[now.iterations].set(objective)
        return Outcome(state, status.astype(jnp.int32), now.iterations + 1, history)

    first = Outcome(state, jnp.int32(RUNNING), jnp.int32(0), jnp.full(capacity, jnp.nan, dtype))
    last = lax.while_loop(running, advance, first)
    status = jnp.where(last.status == RUNNING, Status.MAX_ITERATIONS.value, last.status)
    return last._replace(status=status)


def verdict(finite: Array, converged: Array, stalled: Array | bool = False) -> Array:
    """A step's status."""
    going = jnp.where(stalled, Status.STALLED.value, RUNNING)
    return jnp.where(
        finite, jnp.where(converged, Status.CONVERGED.value, going), Status.NOT_FINITE.value
    )


def choose(condition: Array, chosen: State, otherwise: State) -> State:
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), chosen, otherwise)


def placeholder(function: Callable[..., State], *arguments: Any) -> State:
    """Zeros in the shape of a result, to start a loop with."""
    return jax.tree.map(lambda x: jnp.zeros(x.shape, x.dtype), jax.eval_shape(function, *arguments))


class Evaluation(NamedTuple):
    """What one step of a method finds at a point."""

    objective: Array
    rounding: Array  # the objective's own error
    promised: Array  # the gain that the proposal predicts, if the method can tell
    settled: Array  # a point at least as good as this one
    proposal: Array  # a point that is probably better still
    carried: Any  # state that is neither extrapolated nor searched along
    result: Any


class _Ascent(NamedTuple):
    best: Evaluation
    trial: Array
    share: Array  # of the way from the settled point to the proposal
    proposals: Array  # the latest ones, and how far each was from the point that made it
    residuals: Array
    remembered: Array
    radius: Array  # how far an extrapolation may leap
    leapt: Array  # how far the last one did
    quiet: Array  # consecutive steps with a negligible gain
    steps: Array


def ascend(
    evaluate: Callable[[Array, Any], Evaluation],
    point: Array,
    carried: Any,
    *,
    tolerance: Array | float,
    capacity: int,
    limit: Array | None = None,
    patience: int,
    accelerate: bool,
    safeguard: bool = True,
    wary: bool = False,
) -> Outcome[Evaluation]:
    """Follow proposals, extrapolating them by Anderson's method if `accelerate`.

    A trial that lowers the objective is dropped, first for the plain proposal and then for
    ever shorter steps toward it. The ascent ends once the promised gain, and the actual gain
    of `patience` consecutive steps, are below `tolerance`. If `wary`, a long run must do better.
    """

    def step(state: _Ascent) -> tuple[_Ascent, Array, Array]:
        new = evaluate(state.trial, state.best.carried)
        gain = new.objective - state.best.objective
        accepted = jnp.isfinite(new.objective + new.proposal.sum())
        if safeguard:
            accepted &= gain >= -new.rounding
        best = choose(accepted, new, state.best)
        negligible = jnp.maximum(tolerance, best.rounding)
        # A run that is already long is slow, so that small gains may still add up to much.
        slowness = state.steps // BRISK * wary
        small = jnp.maximum(tolerance / (1 + slowness).astype(gain.dtype), best.rounding)
        quiet = jnp.where(jnp.abs(gain) < small, state.quiet + 1, 0)
        shorter = jnp.where(state.remembered > 1, state.share, state.share / 4)
        share = jnp.where(accepted, jnp.minimum(1, 4 * state.share), shorter)
        trial = best.settled + share * (best.proposal - best.settled)
        state = state._replace(best=best, share=share, quiet=quiet, steps=state.steps + 1)
        if accelerate:
            state, leap = _extrapolate(state, new.proposal, accepted & (share == 1))
            trial += leap
        converged = (quiet >= patience + jnp.minimum(slowness, 3)) & (best.promised < negligible)
        stuck = share < SMALLEST_STEP
        converged |= stuck & (best.promised < 100 * negligible)
        status = verdict(jnp.isfinite(best.objective), converged, stuck)
        return state._replace(trial=trial), best.objective, status

    empty = placeholder(evaluate, point, carried)
    nothing = empty._replace(objective=empty.objective - jnp.inf, carried=carried)
    memory = jnp.zeros((accelerate * (MEMORY + 1), len(point)), point.dtype)
    one, none = jnp.ones((), point.dtype), jnp.int32(0)
    start = _Ascent(
        nothing, point, one, memory, memory, none, LONGEST_LEAP * one, 0 * one, none, none
    )
    outcome = iterate(step, start, capacity, point.dtype, limit)
    return outcome._replace(state=outcome.state.best)  # type: ignore[arg-type,return-value]


def _extrapolate(state: _Ascent, proposal: Array, keep: Array) -> tuple[_Ascent, Array]:
    proposals = jnp.vstack([proposal, state.proposals[:-1]])
    residuals = jnp.vstack([proposal - state.trial, state.residuals[:-1]])
    remembered = jnp.where(keep, state.remembered + 1, 0)
    known = (jnp.arange(1, MEMORY + 1) < remembered)[:, None]
    changes = jnp.where(known, residuals[0] - residuals[1:], 0)
    gram = changes @ changes.T
    weights = solve_normal(gram + 1e-4 * jnp.diag(jnp.diag(gram)), changes @ residuals[0])
    leap = jnp.where(remembered > 1, weights @ jnp.where(known, proposals[1:] - proposal, 0), 0)
    # In a curved valley a long leap fails where a shorter one gains much: keep a trust radius.
    resized = jnp.where(keep, jnp.minimum(3 * state.radius, LONGEST_LEAP), state.leapt / 3)
    radius = jnp.where(state.leapt > 0, resized, state.radius)
    # Growing steps make the secant point backward, when there is all the more to gain ahead.
    leap *= jnp.where((leap @ residuals[0] < 0) & (state.steps > BRISK), -1, 1)
    leap /= jnp.maximum(1, jnp.abs(leap).max() / radius)
    state = state._replace(proposals=proposals, residuals=residuals, remembered=remembered)
    return state._replace(radius=radius, leapt=jnp.abs(leap).max()), leap
