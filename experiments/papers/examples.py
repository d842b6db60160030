"""Pictures of a study's first run, where the thesis shows a single experiment."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

import uijax

FILE = "example.png"


def _first_run(study: uijax.Study) -> tuple[uijax.Record, dict[str, uijax.Fit], Figure, Any]:
    record = study.record(0)
    fits = {name: trial.estimator(record) for (_, name), trial in study.trials().items()}
    figure = Figure((9, 3), layout="constrained")
    return record, fits, figure, figure.subplots(1, 2)


def saturation(study: uijax.Study, path: Path) -> None:
    """Figures 6.5 and 6.6."""
    record, fits, figure, (curve, response) = _first_run(study)
    grid, values = record.nonlinearity
    curve.plot(grid, values, "black", label="true")
    response.plot(record.impulse_response, "black")
    for name, fit in fits.items():
        curve.plot(grid, fit.nonlinearity(grid), "--", label=name)
        response.plot(fit.impulse_response, "--")
    curve.set(xlabel="input", ylabel="nonlinearity")
    response.set(xlabel="lag", ylabel="impulse response")
    curve.legend(frameon=False)
    figure.savefig(path, dpi=90)


def occupancy(study: uijax.Study, path: Path) -> None:
    """Figures 6.16 and 6.17."""
    record, fits, figure, (people, air) = _first_run(study)
    people.plot(record.input, "black")
    air.plot(record.y, ".", color="0.7", markersize=3, label="measured")
    air.plot(record.output, "black", label="true")
    for name, fit in fits.items():
        people.plot(fit.input * (fit.input @ record.input) / (fit.input @ fit.input), "--")
        air.plot(fit.output, "--", label=name)
    people.set(xlabel="sample", ylabel="people")
    air.set(xlabel="sample", ylabel="excess CO2")
    air.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    figure.savefig(path, dpi=90)
