"""What every problem does once it has named its input prior."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from uijax.inference.calling import is_tracing
from uijax.inference.method import Method
from uijax.inference.status import Status
from uijax.model.data import Data
from uijax.model.inputs import Input, Known
from uijax.model.model import Model
from uijax.model.parameters import replace
from uijax.model.systems import Rational, System
from uijax.problems.checks import Names, check_values
from uijax.problems.general import METHODS, named, reported, run
from uijax.problems.options import KERNELS, NOISES, Structure, parse
from uijax.problems.selection.search import (
    COLOURED,
    WORTH_IT,
    Builder,
    Search,
    evidence,
    is_blind,
    usual,
)
from uijax.problems.selection.validation import validated
from uijax.results.fit import Fit
from uijax.results.stacking import stack_outputs

ANY_ORDER = object()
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
        fit = _chosen(Search(build, data, given, key), order, method)
    else:
        structure = usual(
            given, None in (given.delay, given.offset, given.initial) and is_blind(build)
        )
        fit = run(build(structure._replace(order=order)), data, method, key)
    return labelled(reported(fit), options.get("sample_time"), chosen)


def _chosen(search: Search, order: Any, method: Any) -> Fit:
    search.run()
    given, structure, fit = search.given, search.structure, search.fit
    if fit.status >= Status.NOT_FINITE:
        return fit
    prior = fit.model.input
    simulable = type(prior) is Known or fit.curve is not None
    can_hold_out = simulable and fit.model.outputs == 1 and not search.is_constant
    system_is_open = method is None and all(
        x is None for x in (given.kernel, given.mean, given.lags)
    )
    all_is_open = system_is_open and all(
        x is None for x in (given.noise, given.offset, given.initial, given.drift)
    )
    if order is not None:
        structure, fit = (
            search.best_rational(thorough=True) if order is ANY_ORDER else search.rational(order)
        )
    elif search.is_coloured:
        if can_hold_out and (given.noise is None or given.lags is None):
            structure, fit = validated(search, all_is_open)
        else:
            if search.can_be_coloured and not search.blind:
                search.consider(-np.inf, noise=COLOURED)  # the residuals have settled it
            search.choose_delay()
            structure, fit = search.structure, search.fit
    elif can_hold_out and all_is_open and search.is_doubtful:
        structure, fit = validated(search, True)
    elif system_is_open and type(prior) is Known and structure.lags > search.first_lags:
        # Slow and resonant responses are the ones that a kernel describes wastefully.
        rival = search.best_rational(thorough=False)
        structure, fit = (
            rival if evidence(rival[1]) > evidence(fit) + WORTH_IT else (structure, fit)
        )
    return fit if method is None else search.fitted(structure, method=method)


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
