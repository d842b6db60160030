"""A fit as JSON and as tables."""

import json
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from uijax.cli.columns import Record
from uijax.cli.destination import Writers
from uijax.cli.tables import write_table
from uijax.inference.status import Status
from uijax.results.channels import by_channel, joined, parts, stages
from uijax.results.fit import SERIES, Fit
from uijax.results.summary import options, problem

REPORTED = (
    "impulse_response",
    "impulse_response_std",
    *SERIES,
    "outliers",
    "noise_variance",
    "input_noise_variance",
    "offset",
    "log_evidence",
    "iterations",
    "converged",
    "sample_time",
    "chosen",
    "remarks",
)
CURVE_POINTS = 201
FREQUENCIES = 257
Columns = dict[str, np.ndarray]


def heading(path: Path, record: Record) -> str:
    roles = (f"{role} {', '.join(names)}" for role, names in record.names.items())
    unit = f"; time in {record.time_unit}" if record.time_unit else ""
    return f"{path.name}: {'; '.join(roles)}{unit}"


def percent(scores: Any) -> str:
    return ", ".join(f"{score:.1f}%" for score in np.ravel(scores))


def described(fit: Fit) -> dict[str, Any]:
    """The keys are the names in `Fit`."""
    own = [options(part) for part in parts(fit)]
    found = {"model": problem(fit)} | {name: getattr(fit, name) for name in REPORTED}
    found |= {"status": Status(int(fit.status)).name.lower(), "score": fit.score()}
    found["options"] = own if fit.per_output else own[0]
    if any(settings["order"] for settings in own):
        found |= {"numerator": fit.numerator, "denominator": fit.denominator}
    if fit.curve is not None:
        curve = (x[:, 0] if x.shape[1] == 1 else x for x in _curve(fit))
        found["nonlinearity"] = dict(zip(("x", "value", "std"), curve))
    return found | {"first_stage": fit.first_stage and described(fit.first_stage)}


def as_json(value: Any) -> str:
    """JSON has no NaN or infinity, so they become null."""

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: plain(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        if isinstance(value, np.ndarray | np.generic | float):
            return np.ma.masked_invalid(value).tolist()
        return str(value) if isinstance(value, Path) else value

    return json.dumps(plain(value), allow_nan=False)


def tables(fit: Fit, record: Record) -> Writers:
    inputs, outputs = record.names.get("input", ["input"]), record.names["output"]
    middle = record.names.get("middle")
    paths = [(inputs, middle), (middle, outputs)] if middle else [(inputs, outputs)]
    found = {"-signals.csv": _signals(fit, record, inputs)}
    for stage, (sources, targets) in zip(stages(fit), paths):
        prefix = "" if stage is fit else "-first-stage"
        pairs = [f" {source} to {target}" for target in targets for source in sources]
        pairs = pairs if len(pairs) > 1 else [""]
        found[f"{prefix}-response.csv"] = _responses(stage, pairs)
        found[f"{prefix}-frequency.csv"] = _frequencies(stage, pairs)
    if fit.curve is not None:
        curve = dict(zip(("{}", "f({})", "f({}) std"), _curve(fit)))
        found["-nonlinearity.csv"] = add_channels({}, inputs, curve)
    return {ending: partial(write_table, columns=columns) for ending, columns in found.items()}


def clock(record: Record, count: int) -> Columns:
    rows = record.first_row + np.arange(count)
    return {"row": rows + 1} | ({"time": rows * record.sample_time} if record.sample_time else {})


def add_channels(columns: Columns, names: list[str], signals: Mapping[str, Any]) -> Columns:
    """Each channel of each signal, titled by its key with the channel's name put in for `{}`."""
    for index, name in enumerate(names):
        for pattern, signal in signals.items():
            title = pattern.format(name)
            while title in columns:  # a user's column may be called "time" or "row"
                title += "_"
            columns[title] = np.reshape(signal, (len(signal), -1))[:, index]
    return columns


def _curve(fit: Fit) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    x = np.linspace(np.nanmin(fit.data.input, 0), np.nanmax(fit.data.input, 0), CURVE_POINTS)
    return x, fit.nonlinearity(x), fit.nonlinearity_std(x)


def _signals(fit: Fit, record: Record, inputs: list[str]) -> Columns:
    first, count = stages(fit)[0], len(fit.data.output)
    signals = {"{}": record.values["input"][:count]} if "input" in record.values else {}
    if np.any(first.input_std):
        estimate = "{} estimated" if fit.curve is None else "f({})"
        signals |= {estimate: first.input, f"{estimate} std": first.input_std}
    columns = add_channels(clock(record, count), inputs, signals)
    for stage in stages(fit):
        signals = {
            "{}": stage.data.output,
            "{} simulated": stage.output,
            "{} simulated std": stage.output_std,
            "{} outlier": joined(stage.outliers).astype(int),
        }
        add_channels(columns, record.names["output" if stage is fit else "middle"], signals)
    return columns


def _responses(fit: Fit, pairs: list[str]) -> Columns:
    lags = np.arange(len(fit.impulse_response))
    columns = {"lag": lags} | ({"time": lags * fit.sample_time} if fit.sample_time else {})
    responses = {
        "impulse_response{}": fit.impulse_response,
        "impulse_response_std{}": fit.impulse_response_std,
        "step_response{}": fit.step_response(),
        "step_response_std{}": fit.step_response_std(),
    }
    return add_channels(columns, pairs, responses)


def _frequencies(fit: Fit, pairs: list[str]) -> Columns:
    lowest = min(0.3 / len(fit.impulse_response), 0.01)
    omega = np.append(0, np.geomspace(lowest, np.pi, FREQUENCIES)) / (fit.sample_time or 1)
    value = by_channel(fit, fit.frequency_response(omega))
    responses = {
        "gain{}": np.abs(value),
        "phase_degrees{}": np.degrees(np.unwrap(np.angle(value), axis=0)),
        "frequency_response_std{}": fit.frequency_response_std(omega),
    }
    return add_channels({"omega": omega}, pairs, responses)
