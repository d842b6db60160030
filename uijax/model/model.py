"""A model: a system prior, an input prior and a noise model."""

from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
from jax import Array

from uijax.model.inputs import Input, Known, Process
from uijax.model.kernels import Flat, Kernel
from uijax.model.noise import Gaussian, Noise
from uijax.model.parameters import log_of, replace, whole_number
from uijax.model.systems import System

INITIAL = ("rest", "estimate", "truncate", "predicted", "free", "joint")


class Hyperparameters(NamedTuple):
    """The leaves of a model that every method moves."""

    system: tuple[Kernel, ...]
    input: tuple[Kernel, ...]
    process: Process | None
    noise: Noise
    input_noise: Noise | None
    mixing: Array | None


class Model(eqx.Module):
    """`output = system * input + offset + noise`, and `measured = input + input_noise`.

    Attributes:
        offset: Whether the output has a constant term.
        drift: The number of slow terms added to the output: a line, a parabola, then cosines.
            With several records, any number above zero gives each a level of its own instead.
        initial: What came before a record. "rest": no input. "truncate": the outputs that
            depend on it are not used. "estimate": a transient with its own kernel.
            "predicted", "free" and "joint" are the thesis's estimators of the past inputs.
        noise_ratio: The output noise variance over the input noise variance, if known.
        nuisance: The priors of the transient, drift and offset; a fit fills them in.
        mixing: The shape of the noise covariance across several outputs; likewise.
    """

    system: System
    input: Input
    noise: Noise
    input_noise: Noise | None
    noise_ratio: Any
    nuisance: tuple[Kernel, ...] | None
    mixing: Array | None
    offset: bool = eqx.field(static=True)
    drift: int = eqx.field(static=True)
    initial: str = eqx.field(static=True)

    def __init__(
        self,
        system: System,
        input: Input | None = None,
        noise: Noise | None = None,
        *,
        input_noise: Noise | None = None,
        noise_ratio: Any = None,
        offset: bool = False,
        drift: int = 0,
        initial: str = "rest",
    ) -> None:
        self.system = system
        self.input = Known() if input is None else input
        self.noise = Gaussian() if noise is None else noise
        for name, kind in (("system", System), ("input", Input), ("noise", Noise)):
            if not isinstance(getattr(self, name), kind):
                raise TypeError(
                    f"{name} must be a uijax.{kind.__name__}, not {getattr(self, name)!r}"
                )
        if initial not in INITIAL:
            raise ValueError(f"initial must be one of {', '.join(INITIAL)}, not {initial!r}")
        if offset not in (True, False):
            raise ValueError(f"offset must be True or False, not {offset!r}")
        if noise_ratio is not None:
            log_of("noise_ratio", noise_ratio)
            noise_ratio = noise_ratio * 1.0
        self.input_noise, self.noise_ratio = input_noise, noise_ratio
        self.offset, self.initial = bool(offset), initial
        self.drift = whole_number("drift", drift, 0, 200)
        self.nuisance = self.mixing = None

    @property
    def outputs(self) -> int:
        return 1 if self.mixing is None else len(self.mixing)

    def system_priors(self) -> tuple[Kernel, ...]:
        """For each output in turn: each input's kernel and parameters, then the nuisance."""
        return tuple(prior for _, prior in self.slots())

    def with_system_priors(self, priors: tuple[Kernel, ...]) -> Self:
        def of(kind: str) -> tuple[Kernel, ...]:
            return tuple(prior for (slot, _), prior in zip(self.slots(), priors) if slot == kind)

        system = replace(self.system, kernel=of("kernel") or None)
        return replace(self, system=system, nuisance=of("nuisance"))

    def slots(self) -> list[tuple[str, Kernel]]:
        """Of a model that has been completed, so that its parts are tuples."""
        kernels: Any = self.system.kernel or ()
        means = self.system.mean if self.system.is_parametric else ()
        nuisance = self.nuisance or ()
        inputs, extras = (
            max(len(kernels), len(means)) // self.outputs,
            len(nuisance) // self.outputs,
        )
        slots = []
        for output in range(self.outputs):
            for channel in range(inputs):
                slots += [("kernel", kernels[output * inputs + channel])] if kernels else []
                slots += (
                    [("parameters", Flat(log_scale=0 * self.noise.log_variance))] if means else []
                )
            slots += [("nuisance", prior) for prior in nuisance[output * extras :][:extras]]
        return slots

    def hyperparameters(self) -> Hyperparameters:
        parts = self.system_priors(), self.input.priors(), self.input.process
        return Hyperparameters(*parts, self.noise, self.input_noise, self.mixing)

    def with_hyperparameters(self, hyper: Hyperparameters) -> Self:
        return replace(
            self.with_system_priors(hyper.system),
            input=replace(self.input.with_priors(hyper.input), process=hyper.process),
            noise=hyper.noise,
            input_noise=self.tied(hyper.noise, hyper.input_noise),
            mixing=hyper.mixing,
        )

    def tied(self, noise: Noise, input_noise: Noise | None) -> Noise | None:
        """The input noise, with its variance set by `noise_ratio` if that is known."""
        if self.noise_ratio is None or input_noise is None:
            return input_noise
        log_variance = noise.log_variance - jax.numpy.log(self.noise_ratio)
        return replace(input_noise, log_variance=log_variance)
