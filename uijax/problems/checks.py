"""Errors for what cannot be fitted, raised before any work is done."""

from typing import Any

import numpy as np

from uijax.inference.identifiability import learns_both_noises
from uijax.inference.layout import transient_positions
from uijax.model.data import SIGNALS, Data
from uijax.model.inputs import Filtered, Known, Stationary, Subspace, Unseen
from uijax.model.kernels import Flat
from uijax.model.model import Model
from uijax.model.noise import Autoregressive, Gaussian
from uijax.model.nonlinearities import MOST_FEATURES, Ranged
from uijax.model.systems import knot_positions

FEWEST_SAMPLES = 4
MOST_UNKNOWNS = 6000  # in the system's prior
MOST_LAGGED = 16_000  # lags, times inputs and transients
MOST_BAND = 10**8  # samples times lags, where input samples are free
Names = tuple[str, str, str]


def check_values(data: Data, names: Names = SIGNALS, basis: bool = False) -> None:
    """Of concrete data. `basis` says that the input's columns are basis functions."""
    output, known, _ = names
    for name, signal in zip(names, (data.output, data.input, data.measured)):
        if signal is None:
            continue
        if signal.shape[1] > len(signal) and not (basis and name == known):
            raise ValueError(f"{name} has shape {signal.shape}, but time must be the first axis")
        seen = len(signal) - np.isnan(signal).sum(0)
        if seen.min() < FEWEST_SAMPLES:
            raise ValueError(
                f"{_column(name, signal, seen.argmin())} is too short: it has {seen.min()} samples "
                f"that are not missing, and at least {FEWEST_SAMPLES} are needed"
            )
        low, high = np.fmin.reduce(signal), np.fmax.reduce(signal)
        size = np.maximum(-low, high)
        if name == output and (low == high).any():
            column = _column(name, signal, np.argmax(low == high))
            raise ValueError(f"{column} is constant, so it holds no response to identify")
        if name != output and (size.max() if basis else size.min()) == 0:
            column = name if basis else _column(name, signal, size.argmin())
            raise ValueError(f"{column} is all zero, so it excites nothing")
        if size.max() > 1e60 or 0 < size.max() < 1e-60:
            raise ValueError(f"{name} is of size {size.max():.0e}; rescale it to within 1e±60")
    if basis and data.missing_input:
        raise ValueError(f"{known} has NaN, but a basis must be known at every sample")


def _column(name: str, signal: np.ndarray, index: Any) -> str:
    return name if signal.shape[1] == 1 else f"column {index} of {name}"


def check_parts(model: Model, data: Data) -> None:
    """That the parts go together and suit the data."""
    prior, system = model.input, model.system
    if isinstance(prior, Unseen):
        _require(
            data.output.shape[1] > 1,
            "one output cannot reveal an unknown input: give a basis, or several outputs",
        )
    elif isinstance(prior, Stationary):
        _require(
            data.measured is not None and data.input is None,
            "a Stationary input takes Data(output, measured=...) and no input",
        )
    else:
        _require(
            data.input is not None, f"a {type(prior).__name__} input needs Data(output, input)"
        )
    inputs, outputs = prior.channels(data.drive), data.output.shape[1]
    if data.measured is not None:
        _require(
            data.measured.shape[1] == inputs,
            f"the measured input must have {inputs} column(s), not {data.measured.shape[1]}",
        )
        _require(
            type(prior) is not Known, "a Known input has no use for measurements; use Stationary"
        )
    if isinstance(prior, Filtered):
        _require(data.measured is not None, "a cascade needs measurements of its middle signal")
        _require(
            not data.missing_input,
            "a Filtered input takes no gaps in what drives it; uijax.cascade fills them",
        )
        _require(prior.stage.system.lags == system.lags, "both stages must have the same lags")
        _require(prior.stage.system.mean is None, "a first stage takes a kernel and no mean")
    if isinstance(prior, Subspace):
        _require(
            data.input.shape[1] <= MOST_FEATURES,
            f"basis has {data.input.shape[1]} columns; the limit is {MOST_FEATURES}",
        )
    if model.initial in ("predicted", "free", "joint"):
        _require(
            isinstance(prior, Known),
            f'initial="{model.initial}" estimates past samples of a recorded input; use "estimate"',
        )
    free = _has_free_samples(model, data)
    if isinstance(model.noise, Autoregressive):
        _require(not free, "autoregressive noise does not combine with noisy or missing inputs")
    _require(
        not isinstance(model.input_noise, Autoregressive), "input_noise cannot be autoregressive"
    )
    if outputs > 1:
        _require(
            isinstance(model.noise, Gaussian),
            "outputs that share an unknown input take white Gaussian noise only",
        )
        _require(
            not system.is_parametric,
            "outputs that share an unknown input take a kernel system only",
        )
    transients = len(data.lengths) * (model.initial == "estimate")
    unknowns = inputs * len(knot_positions(system.lags, system.knots))
    unknowns = outputs * (
        unknowns + transients * len(transient_positions(model, len(data.lengths)))
    )
    _require(
        unknowns <= MOST_UNKNOWNS and (inputs + transients) * system.lags <= MOST_LAGGED,
        f"lags={system.lags} with {inputs} input(s), {outputs} output(s) and {len(data.lengths)} "
        f"record(s) is past the limit of {MOST_UNKNOWNS} unknowns and {MOST_LAGGED} lags in all",
    )


def check_size(model: Model, data: Data) -> None:
    if len(data.output) * model.system.lags > MOST_BAND and _has_free_samples(model, data):
        raise ValueError(
            f"with noisy or missing inputs, samples times lags is limited to {MOST_BAND:.0e}"
        )


def _has_free_samples(model: Model, data: Data) -> bool:
    unknown = isinstance(model.input, Stationary | Unseen)
    return unknown or data.missing_input or model.initial in ("free", "joint")


def check_against_values(model: Model, data: Data) -> None:
    """That concrete data hold enough for the model."""
    system, count = model.system, int(data.count)
    skipped = max(int(system.delay), system.lags * (model.initial == "truncate"))
    seen, usable = ~np.isnan(data.output[:count]).any(axis=1), 0
    for length in data.lengths:
        usable, seen = usable + int(seen[skipped:length].sum()), seen[length:]
    if usable < FEWEST_SAMPLES - 1:
        truncation = f'lags={system.lags} with initial="truncate"'
        cause = truncation if skipped > system.delay else f"delay={system.delay}"
        raise ValueError(f"the record is too short: {cause} leaves {usable} usable outputs")
    if isinstance(model.noise, Autoregressive):
        least = 12 * len(model.noise.denominator)
        _require(
            usable >= least, f"the record is too short for this noise: {usable} outputs of {least}"
        )
    if isinstance(system.kernel, Flat):
        terms = (
            model.input.channels(data.drive) * (system.lags + 1 - int(system.delay)) + model.offset
        )
        _require(
            usable > terms,
            f"the record is too short for least squares: lags={system.lags} gives "
            f"{terms} unknowns for {usable} outputs",
        )
    if system.is_parametric and system.kernel is None:
        least = 2 * _order(system.mean) * model.input.channels(data.drive) + model.offset + 2
        _require(
            usable >= least, f"the record is too short for this order: {usable} outputs of {least}"
        )
    if learns_both_noises(model) and not model.offset:
        signal = data.measured[:count]
        _require(
            np.all(np.nanstd(signal, axis=0) > 1e-6 * np.abs(np.nanmean(signal, axis=0))),
            "v is constant, so its noise cannot be told from the output's: give noise_ratio",
        )
    if isinstance(model.input, Ranged) and data.input is not None:
        constant = np.fmin.reduce(data.input[:count]) == np.fmax.reduce(data.input[:count])
        _require(
            not constant.any(), "the input u is constant, so it shows nothing of a nonlinearity"
        )


def _order(mean: Any) -> int:
    return getattr(mean[0] if isinstance(mean, tuple) else mean, "order", 0)


def _require(condition: Any, message: str) -> None:
    if not condition:
        raise ValueError(message)
