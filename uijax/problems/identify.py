"""What every problem does once it has named its input prior."""

from collections.abc import Callable, Mapping
from typing import Any

from uijax.inference.calling import is_tracing
from uijax.model.data import Data
from uijax.model.inputs import Input
from uijax.model.model import Model
from uijax.model.parameters import replace
from uijax.model.systems import Rational, System
from uijax.problems.checks import Names, check_values
from uijax.problems.general import reported, run
from uijax.problems.options import KERNELS, NOISES, Structure, parse
from uijax.results.fit import Fit

NO_KERNEL = False  # as a `Structure`'s kernel: a purely parametric system
Builder = Callable[[Structure], Model]


def read(
    names: Names, signals: tuple[Any, Any, Any], options: Mapping[str, Any], basis: bool = False
) -> Data:
    """The output, the known input and the measured input; an empty name marks one not used."""
    for name, signal in zip(names, signals):
        if name and signal is None:
            raise ValueError(f"{name} must be an array of real numbers, not None")
    data = Data(*signals, missing=options.get("missing", False), names=names)
    if not is_tracing(data):
        check_values(data, names, basis)
    return data


def with_input(prior: Input, **others: Any) -> Builder:
    """A function from the chosen options to the model with this input prior."""

    def build(s: Structure) -> Model:
        kernel = None if s.kernel is NO_KERNEL else s.kernel
        system = System(s.lags, kernel, mean=s.mean, delay=s.delay, knots=s.knots)
        return Model(
            system, prior, s.noise, offset=s.offset, drift=s.drift, initial=s.initial, **others
        )

    return build


def identify(
    build: Builder, data: Data, options: Mapping[str, Any], given: Structure | None = None
) -> Fit:
    given = given or parse(options)
    if is_tracing(data, given) and given.lags is None:
        raise ValueError(
            "lags is required under jit, vmap and grad, where values cannot decide shapes"
        )
    structure = given.filled(
        lags=100,
        delay=0,
        offset=True,
        drift=0,
        initial="estimate",
        noise=NOISES["gaussian"],
        kernel=KERNELS["tc"],
    )
    fit = reported(run(build(structure), data, options.get("method"), options.get("key")))
    return labelled(fit, options.get("sample_time"), ())


def labelled(fit: Fit, sample_time: float | None, chosen: tuple[str, ...]) -> Fit:
    stage = fit.first_stage and labelled(fit.first_stage, sample_time, chosen)
    return replace(
        fit, sample_time=sample_time and float(sample_time), chosen=chosen, first_stage=stage
    )


def parametric(options: Mapping[str, Any], order: Any) -> Structure:
    """The options, with a transfer function of this order as the system if there is an order."""
    given = parse(options)
    if order is None:
        return given
    if given.mean is not None:
        raise ValueError("give order or mean, not both")
    return given.filled(mean=Rational(order), kernel=NO_KERNEL)
