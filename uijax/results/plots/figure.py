"""The whole picture of a fit."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from uijax.results.channels import joined, parts, readable, stages
from uijax.results.comparison import compare, given_input, outliers, outlying
from uijax.results.fit import Fit
from uijax.results.plots.drawing import PLAIN, Clock
from uijax.results.plots.signals import draw_signal
from uijax.results.plots.system import draw_nonlinearities, draw_responses
from uijax.results.summary import TITLES, problem

WIDTH, ROW_HEIGHT = 13.0, 2.35  # inches
Names = str | Sequence[str] | None


def plot(
    fit: Fit,
    u: Any = None,
    y: Any = None,
    *,
    past: Any = None,
    input_names: Names = None,
    output_names: Names = None,
    middle_name: str = "middle signal",
    time_unit: str | None = None,
) -> Figure:
    fit = readable(fit, "plot")
    kind, given = problem(fit), given_input(fit)
    inputs = _names("input", input_names, given.shape[1])
    outputs = _names("output", output_names, fit.data.output.shape[1])
    clock = Clock(1.0, "samples")
    if fit.sample_time is not None:
        clock = Clock(fit.sample_time, time_unit or "time units")
    held_out = None if u is None and y is None else compare(fit, u, y, past, "plot")
    names = [(inputs, outputs)]
    if fit.first_stage is not None:
        names = [(inputs, [middle_name]), ([middle_name], outputs)]

    count = len(inputs) + 2 * sum(len(own) for _, own in names) + len(outputs) * bool(held_out)
    figure = Figure(figsize=(WIDTH, ROW_HEIGHT * count + 0.4), layout="constrained")
    FigureCanvasAgg(figure)
    figure.suptitle(f"{TITLES.get(kind, 'Model')}, with 95% bands", fontweight="bold", **PLAIN)
    grid, row_numbers = figure.add_gridspec(count, 4), iter(range(count))

    def row(*widths: int) -> list[Axes]:
        number, edges = next(row_numbers), np.cumsum([0, *widths])
        return [figure.add_subplot(grid[number, a:b]) for a, b in pairwise(edges)]

    input_rows = [row(4) if fit.curve is None else row(3, 1) for _ in inputs]
    _draw_inputs([panels[0] for panels in input_rows], fit, inputs, clock)
    if fit.curve is not None:
        draw_nonlinearities([panels[1] for panels in input_rows], fit, inputs)
    for stage, (_, own) in zip(stages(fit), names):
        _draw_outputs([row(4)[0] for _ in own], stage, own, clock, stage is fit)
    if held_out is not None:
        for o, (name, score) in enumerate(zip(outputs, np.ravel(held_out.score))):
            estimate = "simulated", held_out.modelled[:, o], np.zeros(len(held_out.modelled))
            title, measured = f"Held-out output: fit {score:.1f}%", held_out.measured[:, o]
            draw_signal(row(4)[0], title, name, clock, held_out.lengths, measured, estimate)
    for stage, (sources, own) in zip(stages(fit), names):
        labels = own if len(names) == 1 else [f"{', '.join(sources)} → {name}" for name in own]
        draw_responses([row(1, 1, 1, 1) for _ in own], stage, clock, sources, labels)
    return figure


def _names(kind: str, given: Names, count: int) -> list[str]:
    if given is None:
        return [kind] if count == 1 else [f"{kind} {number + 1}" for number in range(count)]
    names = [given] if isinstance(given, str) else [str(name) for name in given]
    if len(names) != count:
        raise ValueError(f"{kind}_names must have {count} name(s), not {len(names)}")
    return names


def _draw_inputs(panels: list[Axes], fit: Fit, names: list[str], clock: Clock) -> None:
    first, given = stages(parts(fit)[0])[0], given_input(fit)
    estimate, std = joined(first.input), joined(first.input_std)
    flagged = np.zeros(given.shape, bool)
    if first.input_weights is not None:
        flagged = outlying(given - estimate, joined(first.input_weights))
    for i, axes in enumerate(panels):
        # Past a nonlinearity the estimate is of f(u), which has other units than the record.
        uncertain = fit.curve is None and std[:, i].any()
        draw_signal(
            axes,
            "Input",
            names[i],
            clock,
            fit.data.lengths,
            None if problem(fit) == "blind" else given[:, i],
            ("reconstructed", estimate[:, i], std[:, i]) if uncertain else None,
            flagged[:, i],
        )


def _draw_outputs(panels: list[Axes], fit: Fit, names: list[str], clock: Clock, last: bool) -> None:
    scores = np.ravel(compare(fit, None, None, None, "plot").score)
    output, std, flagged = map(joined, (fit.output, fit.output_std, outliers(fit)))
    for o, axes in enumerate(panels):
        draw_signal(
            axes,
            f"{'Output' if last else 'Middle signal'}: fit {scores[o]:.1f}%",
            names[o],
            clock,
            fit.data.lengths,
            fit.data.output[:, o],
            ("simulated", output[:, o], std[:, o]),
            flagged[:, o],
        )
