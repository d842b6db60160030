"""The empirical Bayes Gibbs estimator: hyperparameters first, then the means of one chain."""

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import Array, lax

from uijax.inference import gibbs
from uijax.inference.beliefs import Beliefs, Rule
from uijax.inference.design import Design
from uijax.inference.driver import Outcome
from uijax.inference.first_guess import first_beliefs, with_guessed_kernels
from uijax.inference.kernel_uncertainty import finite_or
from uijax.inference.layout import build, stage_data
from uijax.inference.method import Method, Solution
from uijax.inference.sweep import precompute
from uijax.inference.variational import Posterior, Variational
from uijax.model.data import Data
from uijax.model.inputs import Filtered, Known
from uijax.model.model import Model
from uijax.model.parameters import replace, whole_number

BURN_IN = 4  # the chain starts at the variational mean


class Gibbs(Method):
    """Posterior means from `samples` overrelaxed Gibbs draws.

    The hyperparameters are the variational ones or, in a cascade, each stage's own.
    """

    samples: int = eqx.field(static=True, default=80)

    def __check_init__(self) -> None:
        whole_number("samples", self.samples, 1, 10**7)

    def prepare(self, model: Model, data: Data, key: Array) -> Model:
        return _stage_by_stage(model, data, key) if _has_stages(model) else model

    def solve(self, design: Design, starts: Beliefs, key: Array) -> Outcome[Solution]:
        opening = Posterior if _has_stages(design.model) else Variational
        outcome = opening(tolerance=self.tolerance, max_iterations=self.max_iterations).solve(
            design, starts, key
        )
        cache, hyper, beliefs = (
            precompute(design),
            outcome.state.hyper(design),
            outcome.state.found.beliefs,
        )

        def accumulate(index: Array, carry: tuple) -> tuple:
            own = jax.random.fold_in(key, index)
            chain = gibbs.step(design, cache, Rule(), hyper, gibbs.OVERRELAXATION, own, carry[0])[0]
            weight = (index >= BURN_IN).astype(design.dtype) / self.samples
            values = gibbs.aligned(design, chain, beliefs.mean)
            return chain, jax.tree.map(lambda total, x: total + weight * x, carry[1], values)

        chain = gibbs.init(design, beliefs)
        start = beliefs.mean, outcome.state.found.coefficients, beliefs.deviation
        zeros = jax.tree.map(jnp.zeros_like, start)
        averages = lax.fori_loop(0, BURN_IN + self.samples, accumulate, (chain, zeros))[1]
        # With noise at rounding level a draw may not factor, and there is nothing to average.
        averages = jax.tree.map(finite_or, averages, start)
        return outcome._replace(state=outcome.state._replace(averages=averages))


def _has_stages(model: Model) -> bool:
    return isinstance(model.input, Filtered) and not model.system.is_parametric


def _stage_by_stage(model: Model, data: Data, key: Array) -> Model:
    """Fit the first stage to the middle signal, and the second to the first one's output."""
    assert isinstance(model.input, Filtered) and model.input_noise is not None

    def fitted(model: Model, data: Data) -> tuple[Model, Array]:
        design = with_guessed_kernels(build(model, data))
        solution = Variational().solve(design, first_beliefs(design), key).state
        output = design.predict(design.columns, solution.found.beliefs.mean) + design.output_level
        return model.with_hyperparameters(solution.hyper(design)), design.timeline.take_rows(output)

    first, middle = fitted(replace(model.input.stage, noise=model.input_noise), stage_data(data))
    alone = replace(model, input=Known(), input_noise=None, noise_ratio=None)
    second = fitted(alone, replace(data, input=middle, measured=None))[0]
    stage = replace(first, noise=model.input.stage.noise)
    return replace(
        second,
        input=replace(model.input, stage=stage),
        input_noise=first.noise,
        noise_ratio=model.noise_ratio,
    )
