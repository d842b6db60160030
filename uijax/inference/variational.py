"""Newton's method on the evidence, and variational Bayes, which is the same sweep."""

from typing import ClassVar

import jax.numpy as jnp
from jax import Array

from uijax.inference import newton_step, noise_step
from uijax.inference.beliefs import Rule
from uijax.inference.design import Design
from uijax.inference.method import Ascent
from uijax.inference.sweep import Sweep
from uijax.model.model import Hyperparameters, Model


class Variational(Ascent):
    """Mean-field variational Bayes, with a Newton step on each half's hyperparameters."""

    second_order: ClassVar[bool] = True

    def propose(
        self, design: Design, hyper: Hyperparameters, found: Sweep
    ) -> tuple[Hyperparameters, Array]:
        noise = hyper.noise
        profiled = not (noise.heavy_tailed or noise.fixed) and design.model.noise_ratio is None
        count = design.present.sum() * design.outputs if profiled else None
        system = newton_step.propose(hyper.system, design.system_positions, found.system, count)
        promised = system.promised
        if found.input is not None:
            features = newton_step.propose(hyper.input, design.input_positions, found.input)
            hyper, promised = hyper._replace(input=features.priors), promised + features.promised
        hyper = noise_step.propose(
            design, hyper, found, system.log_noise_factor if profiled else None
        )
        return hyper._replace(system=system.priors), promised


class Newton(Variational):
    """Newton's method on the evidence. Where that has no closed form, on its variational bound."""


class Posterior(Ascent):
    """Keep every hyperparameter as given, and only condition on the data."""

    calibrates: ClassVar[bool] = False

    def rule(self, model: Model) -> Rule:
        return Rule(inner_steps=None)

    def propose(
        self, design: Design, hyper: Hyperparameters, found: Sweep
    ) -> tuple[Hyperparameters, Array]:
        return design.model.hyperparameters(), jnp.zeros((), design.dtype)
