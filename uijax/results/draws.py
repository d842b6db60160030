"""Posterior draws, by Gibbs sampling at given hyperparameters."""

from collections.abc import Callable
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from uijax.inference import gibbs
from uijax.inference.beliefs import Beliefs, Rule
from uijax.inference.calling import as_key, call, map_lanes, traceable
from uijax.inference.estimate import completed, conditioned, linearized_design
from uijax.inference.input_half import input_signal, with_deviation
from uijax.inference.sweep import has_closed_form, precompute
from uijax.model.data import Data
from uijax.model.model import Model
from uijax.model.parameters import replace, whole_number
from uijax.results.channels import as_series
from uijax.results.mixing import effective_sample_size, r_hat
from uijax.results.normalization import gains, squeezed

MOST_DRAWN_VALUES = 2**30


class Draws(eqx.Module):
    """Draws along the first axis, chain after chain, normalized like a `Fit`."""

    impulse_response: Any
    input: Any
    first_stage: Any  # the impulse response of a cascade's first stage, or None
    chains: int = eqx.field(static=True, default=1)

    def by_chain(self) -> dict[str, np.ndarray]:
        """Arrays shaped (chain, draw, ...), for `arviz.convert_to_dataset`.

        If the draws do not divide among the chains, the last few are left out.
        """
        named = {"impulse_response": self.impulse_response, "input": self.input}
        if isinstance(self.input, list):
            named["input"] = np.concatenate(self.input, axis=1)
        if self.first_stage is not None:
            named["first_stage"] = self.first_stage
        each, extra = divmod(len(self.impulse_response), self.chains)
        starts = [chain * each + min(chain, extra) for chain in range(self.chains)]
        return {name: np.stack([x[s : s + each] for s in starts]) for name, x in named.items()}

    @property
    def r_hat(self) -> dict[str, np.ndarray]:
        """Split R-hat; one for an entry that is constant."""
        return {name: r_hat(x) for name, x in self.by_chain().items()}

    @property
    def effective_sample_size(self) -> dict[str, np.ndarray]:
        """For the mean. Overrelaxation can make it exceed the number of draws."""
        return {name: effective_sample_size(x) for name, x in self.by_chain().items()}


class Sampler(NamedTuple):
    """Pure functions, for `jit`, `vmap` and `scan`."""

    init: Callable[[], gibbs.GibbsState]
    step: Callable[[Array, gibbs.GibbsState], tuple[gibbs.GibbsState, gibbs.GibbsInfo]]
    draw: Callable[..., Draws]


def gibbs_sampler(
    model: Model,
    data: Data,
    overrelaxation: float = gibbs.OVERRELAXATION,
    beliefs: Beliefs | None = None,
) -> Sampler:
    """The Gibbs sampler at the model's hyperparameters.

    `init()` starts at the variational mean, `step(key, state)` returns the next state and its
    diagnostics, and `draw(state, normalize=True)` reads the impulse response and the input off a
    state. Parametric parts are linearized where the model has them.
    """
    if not -1 < overrelaxation <= 0:
        raise ValueError(f"overrelaxation must be in (-1, 0], not {overrelaxation}")
    data = jax.tree.map(jnp.asarray, data)
    design = linearized_design(completed(model, data), data)
    cache, hyper = precompute(design), design.model.hyperparameters()
    start = conditioned(design) if beliefs is None else beliefs
    relaxation = 0.0 if has_closed_form(design) else overrelaxation  # exact draws need no help

    def step(key: Array, state: gibbs.GibbsState) -> tuple[gibbs.GibbsState, gibbs.GibbsInfo]:
        return gibbs.step(design, cache, Rule(), hyper, relaxation, key, state)[:2]

    def draw(state: gibbs.GibbsState, normalize: bool = True) -> Draws:
        mean, columns = state.beliefs.mean, with_deviation(design, state.beliefs.deviation)
        gain = (
            gains(design, mean, start.mean) if normalize else jnp.ones(design.inputs, design.dtype)
        )
        responses = design.responses(mean)[:, : design.inputs] / gain[:, None]
        signal = gain * (input_signal(design, columns, state.coefficients) + design.input_shift)
        inputs = as_series(squeezed(design.timeline.take(signal), 1), data.lengths)
        stage = design.stage
        if stage is not None:
            first = stage.responses(stage.frames @ state.coefficients[design.fixed :])
            stage = squeezed(first[:, : stage.inputs], 1)
        return Draws(squeezed(responses.swapaxes(1, 2), 1, 2), inputs, stage)

    return Sampler(lambda: gibbs.init(design, start), step, draw)


def sample(
    model: Model,
    data: Data,
    key: Any = None,
    draws: int = 1000,
    *,
    chains: int = 4,
    burn_in: int = 50,
    thinning: int = 1,
    overrelaxation: float = gibbs.OVERRELAXATION,
    beliefs: Beliefs | None = None,
) -> Draws:
    """`draws` posterior draws in all, from `chains` chains that each drop `burn_in` sweeps and
    then keep one in `thinning`."""
    draws = whole_number("draws", draws, 1, max(1, MOST_DRAWN_VALUES // len(data.output)))
    chains = min(whole_number("chains", chains, 1, 10**5), draws)
    counts = (
        draws,
        chains,
        whole_number("burn_in", burn_in, 0, 10**7),
        whole_number("thinning", thinning, 1, 10**5),
    )
    return call(_sample, model, data, traceable(key), beliefs, *counts, _Fixed(overrelaxation))


class _Fixed(eqx.Module):
    value: float = eqx.field(static=True)


def _sample(
    model: Model,
    data: Data,
    key: Any,
    beliefs: Beliefs | None,
    draws: int,
    chains: int,
    burn_in: int,
    thinning: int,
    overrelaxation: _Fixed,
) -> Draws:
    sampler = gibbs_sampler(model, data, overrelaxation.value, beliefs)
    each, extra = divmod(draws, chains)
    longest = each + (extra > 0)

    def chain(key: Array) -> Draws:
        def keep_one(state: gibbs.GibbsState, index: Array) -> tuple[gibbs.GibbsState, Draws]:
            stop = burn_in + thinning * (index + 1)
            state = lax.fori_loop(
                jnp.where(index == 0, 0, stop - thinning), stop,
                lambda i, state: sampler.step(jax.random.fold_in(key, i), state)[0], state,
            )  # fmt: skip
            return state, sampler.draw(state)

        return lax.scan(keep_one, sampler.init(), jnp.arange(longest))[1]

    drawn = map_lanes(chain)(jax.random.split(as_key(key), chains))
    kept = np.nonzero(np.arange(longest) < each + (np.arange(chains) < extra)[:, None])
    return replace(jax.tree.map(lambda x: x[kept], drawn), chains=chains)
