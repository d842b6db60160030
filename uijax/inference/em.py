"""The papers' expectation-maximization: Algorithms 3 to 6 of the thesis."""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
from jax import Array

from uijax.inference import noise_step
from uijax.inference.beliefs import Rule
from uijax.inference.design import Design
from uijax.inference.kernel_step import best_priors, second_moment
from uijax.inference.method import Ascent
from uijax.inference.start import input_power, wide_log_scale
from uijax.inference.sweep import Sweep
from uijax.inference.variational import Variational
from uijax.model.data import Data
from uijax.model.kernels import Flat
from uijax.model.model import Hyperparameters, Model
from uijax.model.parameters import replace


class EM(Ascent):
    """Expectation-maximization.

    Attributes:
        optimizer: An optax optimizer for the M-step of the kernels' shapes, which otherwise
            take Newton steps. Their scales have a closed form.
        point_input: Whether the input's coefficients or samples are free parameters (Algorithms
            3 and 4) rather than integrated out (Algorithm 5). If left out they are parameters
            when the system has a kernel, unless the input is a Gaussian process or a cascade.
    """

    optimizer: Any = eqx.field(static=True, default=None)
    point_input: bool | None = eqx.field(static=True, default=None, kw_only=True)
    tolerance: float = eqx.field(static=True, default=1e-5, kw_only=True)
    max_iterations: int = eqx.field(static=True, default=3000, kw_only=True)

    def rule(self, model: Model) -> Rule:
        usual = model.system.kernel is not None and model.input.is_parametric
        return Rule(point_input=usual if self.point_input is None else self.point_input)

    def prepare(self, model: Model, data: Data, key: Array) -> Model:
        if not self.rule(model).point_input:
            return model
        wide = jnp.log(input_power(model, data)) + wide_log_scale(data.output.dtype)
        prior = model.input.with_priors(
            tuple(Flat(log_scale=wide.max()) for _ in model.input.priors())
        )
        if prior.process is not None:
            white = 0 * prior.process.denominator
            process = replace(prior.process, denominator=white, log_variance=wide, learned=False)
            prior = replace(prior, process=process)
        return replace(model, input=prior)

    def fixed_point(self) -> Ascent:
        return Variational()

    def propose(
        self, design: Design, hyper: Hyperparameters, found: Sweep
    ) -> tuple[Hyperparameters, Array]:
        system = best_priors(
            hyper.system, design.system_positions, second_moment(found.system), self.optimizer
        )
        if found.input is not None:
            second = second_moment(found.input)
            hyper = hyper._replace(
                input=best_priors(hyper.input, design.input_positions, second, self.optimizer)
            )
        return noise_step.propose(design, hyper, found)._replace(system=system), jnp.zeros(
            (), design.dtype
        )
