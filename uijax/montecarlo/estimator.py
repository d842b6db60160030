"""One of the library's problems, with its options, as a function of a `Record`."""

import inspect
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np

from uijax.inference.method import Method
from uijax.montecarlo.record import Record
from uijax.montecarlo.settings import check_names, choice
from uijax.problems.blind import blind
from uijax.problems.cascade import cascade
from uijax.problems.errors_in_variables import errors_in_variables
from uijax.problems.fir import fir
from uijax.problems.general import METHODS, named
from uijax.problems.hammerstein import hammerstein
from uijax.problems.options import Options, parse
from uijax.problems.output_error import output_error
from uijax.results.fit import Fit

# Each problem, and the fields of a record that it takes.
PROBLEMS: dict[str, tuple[Callable[..., Fit], tuple[str, ...]]] = {
    "fir": (fir, ("u", "y")),
    "output-error": (output_error, ("u", "y")),
    "hammerstein": (hammerstein, ("u", "y")),
    "cascade": (cascade, ("u", "v", "y")),
    "blind": (blind, ("y", "basis")),
    "errors-in-variables": (errors_in_variables, ("v", "y")),
}
KNOWLEDGE = ("noise_ratio", "autocovariance", "past", "validation")


class Estimator(eqx.Module):
    """A problem's function, applied to the signals of a record.

    Args:
        problem: "fir", "output-error", "hammerstein", "cascade", "blind" or
            "errors-in-variables". One that needs `u` takes `v` for it if the record has no `u`.
        knows: What it is told besides: the "noise_ratio", the input's "autocovariance", the true
            "past" inputs, or the "validation" data, which it then fits instead.
        options: The function's own; `lags` and `key` are the record's if left out.
    """

    problem: str = eqx.field(static=True)
    knows: tuple[str, ...] = eqx.field(static=True)
    options: dict[str, Any]

    def __init__(self, problem: str, knows: Any = (), **options: Any) -> None:
        function, signals = choice("problem", problem, PROBLEMS)
        own = inspect.signature(function).parameters.keys() - {*signals, "options"}
        check_names(options, [*sorted(own), *Options.__annotations__])
        parse({name: value for name, value in options.items() if name not in own})
        if options.get("method") not in (None, "two-stage" if function is cascade else None):
            named("method", options["method"], METHODS, Method)
        self.knows = tuple(knows) if isinstance(knows, list | tuple) else (knows,)
        check_names(self.knows, KNOWLEDGE, "value of knows")
        self.problem, self.options = problem, options

    def __call__(self, record: Record) -> Fit:
        function, signals = PROBLEMS[self.problem]
        record = record._replace(u=record.v if record.u is None else record.u)
        for name in (*signals, *self.knows):
            if getattr(record, name) is None:
                raise ValueError(f"it needs {name}, which the scenario does not give")
        options = {"lags": record.lags, "key": record.key} | self.options
        if "noise_ratio" in self.knows:
            options["noise_ratio"] = record.noise_ratio
        if "autocovariance" in self.knows:
            options["input_autocovariance"] = record.autocovariance
        if "validation" in self.knows:
            record = record._replace(u=record.validation[0], y=record.validation[1])
        if "past" in self.knows:
            y = jnp.pad(record.y, (len(record.past), 0), constant_values=np.nan)
            record = record._replace(u=jnp.append(record.past, record.u), y=y)
            options["missing"] = options.get("missing") in (True, "input") or "output"
        return function(*(getattr(record, name) for name in signals), **options)
