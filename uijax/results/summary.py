"""A fit in words."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np

from uijax.inference.status import Status
from uijax.model.signals import is_traced
from uijax.results.channels import by_channel, joined, parts, readable, stages
from uijax.results.comparison import compare, outliers
from uijax.results.outline import outline
from uijax.results.remarks import remarks
from uijax.results.residuals import residual_tests

if TYPE_CHECKING:
    from uijax.results.fit import Fit

WIDTH = 100
INDENT = 16
EXACT = 99.999  # percent: what remains is rounding
TITLES = {
    "fir": "Impulse response model",
    "output-error": "Output-error model",
    "hammerstein": "Hammerstein model",
    "cascade": "Cascade of two linear systems",
    "blind": "Blind model",
    "errors-in-variables": "Errors-in-variables model",
}
Rows = list[tuple[str, str]]


def problem(fit: Fit) -> str:
    return "cascade" if fit.first_stage is not None else outline(parts(fit)[0]).problem


def is_normalized(fit: Fit) -> bool:
    """Whether the input carries the gain, and the response has unit norm."""
    norms = np.linalg.norm(by_channel(fit, fit.impulse_response), axis=(0, 1))
    return problem(fit) in ("hammerstein", "blind") and np.allclose(norms, 1, 0, 1e-6)


def options(fit: Fit) -> dict[str, Any]:
    """The options of a fit that has a model of its own, whether given or chosen."""
    model = outline(fit)
    return {
        "lags": len(fit.impulse_response) - 1,
        "delay": int(model.delay),
        "order": None if model.denominators is None else len(model.denominators),
        "kernel": model.kernel and model.kernel.lower(),
        "knots": model.knots,
        "offset": model.offset,
        "drift": model.drift,
        "initial": model.initial,
        "noise": model.noise.lower(),
    }


def summary(fit: Fit) -> str:
    shape = getattr(fit.impulse_response, "shape", None)
    if shape is None or not np.issubdtype(getattr(fit.status, "dtype", int), np.integer):
        return "Fit(...)"  # a tree of something other than results, such as vmap's axes
    if is_traced(fit):
        return f"Fit(traced, impulse_response of shape {shape})"
    if not isinstance(fit.status, int) and not hasattr(fit.status, "__array__"):
        return f"Fit(impulse_response of shape {shape})"
    if np.ndim(fit.status):
        count = f"{np.sum(fit.converged)} of {np.size(fit.status)}"
        return f"Fit(a batch, {count} converged, impulse_response of shape {shape})"
    if fit.status >= Status.NOT_FINITE:
        return f"Fit(failed: {Status(int(fit.status))})"
    fit = readable(fit, "print")
    lines = [_title(fit)]
    for stage in stages(fit):
        for index, part in enumerate(parts(stage), 1):
            heading = (
                []
                if fit.first_stage is None
                else ["second stage" if stage is fit else "first stage"]
            )
            heading += [f"output {index}"] * (stage.per_output is not None)
            lines += [", ".join(heading).capitalize()] * bool(heading)
            lines += map(_line, _system_rows(part) + _noise_rows(part) + _quality_rows(part, fit))
    if len(stages(fit)) > 1 or fit.per_output:
        lines.append("Overall")
    rows = [
        ("log evidence", f"{fit.log_evidence:.2f}"),
        ("status", f"{Status(int(fit.status))}, after {_count(fit.iterations, 'iteration')}"),
        *(("note", text) for text in remarks(fit)),
    ]
    if lacks := outline(parts(fit)[0]).lacks:
        rows.append(("note", f"Loaded without {lacks}, which sample() and model need."))
    return "\n".join([*lines, *map(_line, rows)])


def _title(fit: Fit) -> str:
    first, data = stages(fit)[0], fit.data
    inputs = by_channel(first, first.impulse_response).shape[2]
    facts = [_count(inputs, "input"), _count(data.output.shape[1], "output")]
    facts.append(_count(len(data.output), "sample"))
    if len(data.lengths) > 1:
        facts[-1] += f" in {len(data.lengths)} records"
    if fit.sample_time is not None:
        facts.append(f"sample time {fit.sample_time:.6g}")
    return f"{TITLES.get(problem(fit), 'Model')}: {', '.join(facts)}"


def _system_rows(fit: Fit) -> Rows:
    model, values = outline(fit), options(fit)
    shown = {name: value for name, value in values.items() if value is not None}
    chosen = {name: shown.pop(name) for name in values if name in fit.chosen and name in shown}
    if "kernel" in fit.chosen:  # and with it what stands in for a kernel, or adds to the offset
        chosen |= {name: shown.pop(name) for name in ("order", "knots", "drift") if name in shown}
    for settings in (shown, chosen):
        if settings.get("drift") == 0:
            del settings["drift"]
    rows = [
        (label, ", ".join(f"{name}={value}" for name, value in settings.items()))
        for label, settings in (("options", shown), ("chosen", chosen))
        if settings
    ]
    if chosen:
        rows[-1] = "chosen", f"{rows[-1][1]} (from the data)"
    if model.kernel is None and model.denominators is None:
        rows.append(("system", "an average of low-order and kernel models, by held-out fit"))
    if model.nonlinearity is not None:
        corners = "" if model.corners is None else f", corners at {_numbers(model.corners)}"
        low, high = np.nanmin(fit.data.input, 0), np.nanmax(fit.data.input, 0)
        seen = ", ".join(f"{a:.4g} to {b:.4g}" for a, b in zip(low, high))
        rows.append(("nonlinearity", f"{model.nonlinearity}{corners}; inputs from {seen}"))
    response = by_channel(fit, fit.impulse_response)
    gain_std = np.linalg.norm(fit.response_factor.sum(0), axis=-1)
    scaled = is_normalized(fit)
    note = " (the response is scaled to unit norm)" * scaled
    rows.append(("static gain", _with_bands(response.sum(0), gain_std) + note))
    rows.append(("peak at lag", _numbers(np.abs(response).argmax(0))))
    if model.denominators is not None:
        rows += [("poles", _poles(column)) for column in model.denominators.T]
    if model.offset:
        offset = _with_bands(fit.offset, np.linalg.norm(fit.offset_factor, axis=-1))
        shared = scaled and model.initial != "rest"
        rows.append(
            ("offset", offset + " (it trades off against a constant in the input)" * bool(shared))
        )
    return rows


def _noise_rows(fit: Fit) -> Rows:
    model, size = outline(fit), _numbers(np.sqrt(fit.noise_variance))
    text = f"standard deviation {size}"
    if model.noise_degrees is not None:
        text = f"scale {size}, {model.noise_degrees:.3g} degrees of freedom"
    if model.noise_denominator is not None:
        text += f", autoregressive of order {len(model.noise_denominator)}"
    if count := joined(outliers(fit)).sum():
        text += f"; {_count(count, 'outlier')}"
    rows = [("noise", text)]
    if model.problem == "errors-in-variables":
        rows.append(
            ("input noise", f"standard deviation {_numbers(fit.input_noise_variance**0.5)}")
        )
    given = fit.data.measured if fit.data.input is None else fit.data.input
    signals = {"input": None if model.problem == "cascade" else given, "output": fit.data.output}
    gaps = {name: np.isnan(x).sum() for name, x in signals.items() if x is not None}
    if any(gaps.values()):
        rows.append(("missing", ", ".join(_count(n, f"{s} sample") for s, n in gaps.items() if n)))
    return rows


def _quality_rows(fit: Fit, whole: Fit) -> Rows:
    comparison = compare(fit, None, None, None, "print")
    scores = ", ".join(f"{score:.1f}%" for score in np.ravel(comparison.score))
    # An input that was estimated from the output fits it by construction.
    if problem(whole) in ("blind", "errors-in-variables"):
        return [("fit", f"{scores} on the fitted data, with the reconstructed input")]
    exact = np.min(comparison.score) > EXACT
    verdict = "too small to test" if exact else str(residual_tests(fit, comparison, None))
    return [("fit", f"{scores} on the fitted data"), ("residuals", verdict)]


def _line(row: tuple[str, str]) -> str:
    label, text = row
    first, later = f"  {label}".ljust(INDENT), " " * INDENT
    return textwrap.fill(text, WIDTH, initial_indent=first, subsequent_indent=later)


def _count(number: Any, noun: str) -> str:
    return f"{int(number)} {noun}{'' if number == 1 else 's'}"


def _numbers(values: Any) -> str:
    return ", ".join(f"{value:.4g}" for value in np.ravel(values))


def _with_bands(values: Any, stds: Any) -> str:
    # ASCII, because some consoles cannot print anything else.
    return ", ".join(f"{x:.4g} +/- {s:.2g}" for x, s in zip(np.ravel(values), np.ravel(stds)))


def _poles(denominator: np.ndarray) -> str:
    poles = sorted((p for p in np.roots([1, *denominator]) if p.imag >= 0), key=abs, reverse=True)
    return ", ".join(f"{p.real:.4g}" + f" +/- {p.imag:.4g}j" * bool(p.imag) for p in poles)
