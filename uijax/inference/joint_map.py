"""Joint MAP-ML: Algorithm 7 of the thesis, and the MAP weights of Bottegal's slides."""

from typing import ClassVar

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from uijax.inference import newton_step, noise_step
from uijax.inference.beliefs import Rule
from uijax.inference.design import Design
from uijax.inference.first_guess import first_beliefs
from uijax.inference.input_half import with_deviation
from uijax.inference.kernel_step import best_priors, second_moment
from uijax.inference.layout import build, with_moments
from uijax.inference.method import Ascent
from uijax.inference.sweep import Sweep
from uijax.inference.variational import Variational
from uijax.model.data import Data
from uijax.model.kernels import GaussianSpectrum
from uijax.model.model import Hyperparameters, Model
from uijax.model.noise import Gaussian, Student
from uijax.model.parameters import replace

WIDTHS = np.geomspace(0.01, 10, 12)
TRAINING_SHARE = 0.7
SELECTIONS = ("marginal", "cross-validation", "none")


class MAP(Ascent):
    """The input, and the variances of heavy-tailed noise, at their posterior mode.

    Attributes:
        select: How the input's kernel is chosen: by criterion (6.4) of the thesis ("marginal"),
            by "cross-validation" of its width, or not at all ("none").
    """

    select: str = eqx.field(static=True, default="marginal")
    tolerance: float = eqx.field(static=True, default=1e-2, kw_only=True)
    max_iterations: int = eqx.field(static=True, default=1000, kw_only=True)
    accelerate: bool = eqx.field(static=True, default=False, kw_only=True)
    monotone: ClassVar[bool] = False  # its steps serve two different criteria

    def __check_init__(self) -> None:
        if self.select not in SELECTIONS:
            raise ValueError(f"select must be one of {', '.join(SELECTIONS)}, not {self.select!r}")

    def rule(self, model: Model) -> Rule:
        return Rule(point_input=True, modal_weights=True, given_mean_too=self.select == "marginal")

    def prepare(self, model: Model, data: Data, key: Array) -> Model:
        if model.input.process is not None:
            process = replace(model.input.process, learned=False)
            model = replace(model, input=replace(model.input, process=process))
        if model.noise.heavy_tailed and not model.noise.fixed:
            model = _with_gaussian_variance(model, data, key)
        return (
            self._cross_validated(model, data, key) if self.select == "cross-validation" else model
        )

    def propose(
        self, design: Design, hyper: Hyperparameters, found: Sweep
    ) -> tuple[Hyperparameters, Array]:
        # With the system's scale free the criterion has no maximum: the input shrinks forever.
        slots = [] if design.model.input.fixes_scale else design.model.slots()
        held = [index for index, (kind, _) in enumerate(slots) if kind == "kernel"]
        system = best_priors(
            hyper.system, design.system_positions, second_moment(found.system), held=held
        )
        if found.input_given_mean is not None:
            step = newton_step.propose(hyper.input, design.input_positions, found.input_given_mean)
            hyper = hyper._replace(input=step.priors)
        return noise_step.propose(design, hyper, found)._replace(system=system), jnp.zeros(
            (), design.dtype
        )

    def _cross_validated(self, model: Model, data: Data, key: Array) -> Model:
        priors = model.input.priors()
        if not any(isinstance(prior, GaussianSpectrum) for prior in priors):
            raise ValueError(
                "cross-validation chooses the width of a Gaussian-process nonlinearity"
            )
        whole = build(model, data)
        cut = jnp.ceil(TRAINING_SHARE * (len(whole.present) - len(data.output) + data.count))
        early = jnp.arange(len(whole.present)) < cut
        span = whole.span and (whole.span[0], cut.astype(jnp.int32))
        training = replace(
            whole, present=whole.present * early, usable=whole.usable * early, span=span
        )

        training = with_moments(training)

        def with_width(log_width: Array) -> Model:
            widened = (
                replace(p, log_width=log_width, log_scale=log_width / 2 - 1)
                if isinstance(p, GaussianSpectrum)
                else p
                for p in priors
            )
            return replace(model, input=model.input.with_priors(tuple(widened)))

        def error(log_width: Array) -> Array:
            design = replace(training, model=with_width(log_width))
            found = self.solve(design, first_beliefs(design), key).state.found
            channels = design.combine(
                with_deviation(design, found.beliefs.deviation), found.coefficients
            )
            missed = (
                design.predict(channels, found.beliefs.mean) - design.signals[:, -design.outputs :]
            )
            return (whole.usable * ~early) @ jnp.sum(missed**2, axis=1)

        candidates = jnp.asarray(np.log(WIDTHS), data.output.dtype)
        return with_width(candidates[jnp.nanargmin(lax.map(error, candidates))])


def _with_gaussian_variance(model: Model, data: Data, key: Array) -> Model:
    """The slides give no rule for the variance or the degrees: take a Gaussian fit's, and 3."""
    design = build(
        replace(model, noise=replace(Gaussian(), log_variance=model.noise.log_variance)), data
    )
    solution = Variational().solve(design, first_beliefs(design), key).state
    noise = replace(model.noise, fixed=True, log_variance=solution.hyper(design).noise.log_variance)
    if isinstance(noise, Student):
        degrees = noise.given_degrees or 3.0
        if degrees <= 2:
            raise ValueError("the MAP weights need Student's t with more than 2 degrees of freedom")
        shrink = float(np.log(1 - 2 / degrees))
        noise = replace(noise, given_degrees=degrees, log_variance=noise.log_variance + shrink)
    return replace(model, noise=noise)
