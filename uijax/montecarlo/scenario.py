"""A built-in experiment with its settings."""

import inspect
from collections.abc import Callable
from typing import Any

import equinox as eqx
from jax import Array

from uijax.model.parameters import whole_number
from uijax.montecarlo import experiments
from uijax.montecarlo.random import MOST_ORDER
from uijax.montecarlo.record import Record
from uijax.montecarlo.settings import check_names, choice, interval, number

KINDS: dict[str, Callable[..., Record]] = {
    "fir": experiments.fir,
    "hammerstein": experiments.hammerstein,
    "saturation": experiments.saturation,
    "cascade": experiments.cascade,
    "blind": experiments.blind,
    "occupancy": experiments.occupancy,
    "noisy-input": experiments.noisy_input,
    "initial": experiments.initial,
    "tank": experiments.tank,
}
# Whole numbers set shapes. The rest are arguments of the program, which cases therefore share.
LIMITS: dict[str, tuple[Callable[..., Any], Any, Any]] = {
    "samples": (whole_number, 8, 10**7),
    "lags": (whole_number, 2, 5000),
    "levels": (whole_number, 2, 2000),
    "snr": (number, 1e-6, 1e12),
    "input_noise": (number, 1e-12, 1e6),
    "inflation": (number, 1, 1e12),
    "outliers": (number, 0, 1),
    "missing_input": (number, 0, 1),
    "missing_output": (number, 0, 1),
    "order": (interval, 1, MOST_ORDER),
    "input_order": (interval, 0, MOST_ORDER),
    "degree": (interval, 1, experiments.MOST_DEGREE),
    "poles": (interval, 0.0, 1.0),
    "input_poles": (interval, 0.0, 1.0),
    "zeros": (interval, 0.0, 2.0),
    "input_zeros": (interval, 0.0, 2.0),
    "limit": (interval, 1e-3, 10.0),
}


class Scenario(eqx.Module):
    """A kind of random experiment; call it with a PRNG key to draw a `Record`.

    Args:
        kind: "fir", "hammerstein", "saturation", "cascade", "blind", "occupancy", "noisy-input",
            "initial" or "tank".
        settings: `samples`, `lags`, `snr` (a ratio of variances), the system's `order` and the
            radii of its `poles` and `zeros` (a value or a range each), and those of the kind.
    """

    kind: str = eqx.field(static=True)
    settings: dict[str, Any]

    def __init__(self, kind: str, **settings: Any) -> None:
        _, *parameters = inspect.signature(choice("kind", kind, KINDS)).parameters.values()
        defaults = {parameter.name: parameter.default for parameter in parameters}
        check_names(settings, defaults)
        self.kind = kind
        self.settings = {
            name: LIMITS[name][0](name, value, *LIMITS[name][1:])
            for name, value in (defaults | settings).items()
        }

    def __call__(self, key: Array) -> Record:
        return KINDS[self.kind](key, **self.settings)
