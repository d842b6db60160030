"""What every problem does once it has named its input prior."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from uijax.inference.calling import is_tracing
from uijax.inference.method import Method
from uijax.model.data import Data
from uijax.model.inputs import Input
from uijax.model.model import Model
from uijax.model.parameters import replace
from uijax.model.systems import Rational, System
from uijax.problems.checks import Names, check_values
from uijax.problems.general import METHODS, named, reported, run
from uijax.problems.options import KERNELS, NOISES, Structure, parse
from uijax.problems.selection.decision import ANY_ORDER, decided
from uijax.problems.selection.search import Builder, Search, is_blind, usual
from uijax.results.fit import Fit
from uijax.results.stacking import stack_outputs

NAMED = (KERNELS["tc"], NOISES["gaussian"])
CHOICES = ("lags", "delay", "offset", "initial", "noise", "kernel")


def read(
    names: Names, signals: tuple[Any, Any, Any], options: Mapping[str, Any], basis: bool = False
) -> Data:
    """The output, the known input and the measured input; an empty name marks one not used."""
    for name, signal in zip(names, signals):
        if name and signal is None:
            raise ValueError(f"{name} must be an array of real numbers, not None")
    data = object.__new__(Data)  # Equinox's checks of the class take a thirtieth of a quick fit
    Data.__init__(data, *signals, missing=options.get("missing", False), names=names)
    if isinstance(data.output, np.ndarray):
        check_values(data, names, basis)
    return data


def with_input(prior: Input, **others: Any) -> Builder:
    """A function from the chosen options to the model with this input prior."""

    def build(s: Structure) -> Model:
        if s.order is None:
            system = System(s.lags, s.kernel, mean=s.mean, delay=s.delay, knots=s.knots)
        else:
            system = System(
                s.lags, None, mean=Rational(s.order), delay=s.delay, start_kernel=s.kernel
            )
        return Model(
            system, prior, s.noise, offset=s.offset, drift=s.drift, initial=s.initial, **others
        )

    return build


def remembering(build: Builder) -> Builder:
    """For fits so quick that building the model anew would be a tenth of their time."""
    remembered = lru_cache(32)(build)

    def recall(structure: Structure) -> Model:
        plain = all(
            isinstance(x, int | str | None) or any(x is part for part in NAMED) for x in structure
        )
        return (remembered if plain else build)(structure)

    return recall


def identify(
    build: Builder,
    data: Data,
    options: Mapping[str, Any],
    order: Any = None,
    choose: Callable[[Data, Structure], Structure] | None = None,
) -> Fit:
    """`order` makes the system a transfer function; it is a number, or `ANY_ORDER`. `choose`
    fills in the options, for a model that is too costly to search."""
    given, method, key = parse(options), options.get("method"), options.get("key")
    if order is not None and given.mean is not None:
        raise ValueError("give order or mean, not both")
    if given.lags is None and hasattr(given.mean, "__len__"):
        given = given._replace(lags=len(given.mean) - 1)
    implied = ("kernel",) if order is not None else ()
    chosen = tuple(n for n in CHOICES if getattr(given, n) is None and n not in implied)
    chosen += ("order",) * (order is ANY_ORDER)
    if order is not None and order is not ANY_ORDER:
        Rational(order)  # checks it before any work is done
    if method is not None:
        named("method", method, METHODS, Method)
    if chosen and is_tracing(data, given, key):
        for name in {"lags", "order"}.intersection(chosen):
            raise ValueError(
                f"{name} is required under jit, vmap and grad, where values cannot decide shapes"
            )
        chosen = ()
    if chosen and choose:
        fit = run(build(choose(data, given)), data, method, key)
    elif chosen:
        fit = decided(Search(build, data, given, key), order, method)
    else:
        structure = usual(
            given, None in (given.delay, given.offset, given.initial) and is_blind(build)
        )
        fit = run(build(structure._replace(order=order)), data, method, key)
    return labelled(reported(fit), options.get("sample_time"), chosen)


def each_output(build: Builder, data: Data, options: Mapping[str, Any], order: Any = None) -> Fit:
    """With a known input, outputs share nothing, so each gets its own choices."""
    if data.output.shape[1] == 1:
        return identify(build, data, options, order)
    columns = (replace(data, output=column[:, None]) for column in data.output.T)
    return stack_outputs([identify(build, one, options, order) for one in columns])


def labelled(fit: Fit, sample_time: float | None, chosen: tuple[str, ...]) -> Fit:
    stage = fit.first_stage and labelled(fit.first_stage, sample_time, chosen)
    return replace(
        fit, sample_time=sample_time and float(sample_time), chosen=chosen, first_stage=stage
    )
