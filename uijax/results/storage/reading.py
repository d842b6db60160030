"""Loading a saved fit."""

import os
from typing import Any

import numpy as np

from uijax.inference.status import Status
from uijax.model.data import Data
from uijax.model.parameters import replace
from uijax.results.channels import by_channel, joined, split_records
from uijax.results.curve import Curve, Tabulated
from uijax.results.fit import Fit
from uijax.results.outline import Outline
from uijax.results.storage import archive, layout
from uijax.results.storage.parts import Unstorable, decode


def load(path: str | os.PathLike) -> Fit:
    """Read a file written by `Fit.save`. No code in the file is ever run."""
    with open(os.fspath(path), "rb") as file:
        try:
            return _rebuilt(archive.read(file)["fit"])
        except archive.NewerVersion as error:
            raise ValueError(f"{path} {error}") from None
        except Exception as error:  # damage can surface as any error of zipfile, json or NumPy
            raise ValueError(f"{path} is damaged, truncated or not a saved uijax fit") from error


def _rebuilt(stored: dict[str, Any]) -> Fit:
    per_output = stored.get("per_output")
    own: dict[str, Any] = dict.fromkeys(("model", "curve", "beliefs"))
    fit = Fit(
        **{name: stored[name] for name in layout.RESULTS},
        **own if per_output else _model(stored),
        iterations=stored["iterations"],
        status=Status[stored["status"]],
        data=_data(stored["data"]),
        first_stage=stored["first_stage"] and _rebuilt(stored["first_stage"]),
        per_output=per_output and tuple(map(_rebuilt, per_output)),
        sample_time=stored["sample_time"],
        chosen=tuple(stored["chosen"]),
    )
    shape = by_channel(fit, fit.impulse_response).shape
    if joined(fit.output).shape != fit.data.output.shape or (
        not per_output and np.shape(fit.response_factor)[:-1] != shape
    ):
        raise ValueError("the shapes of its arrays disagree")
    return fit


def _data(stored: dict[str, Any]) -> Data:
    signals = (stored[name] for name in layout.SIGNALS)
    data = Data(*(x if x is None else split_records(x, stored["lengths"]) for x in signals))
    return replace(data, **{name: stored[name] for name in layout.GAPS})


def _model(stored: dict[str, Any]) -> dict[str, Any]:
    """The model, the curve and the beliefs; the outline and the table stand in where needed."""
    curve, engine, model = stored.get("curve"), stored.get("engine"), Outline(**stored["outline"])
    prior: Any = curve and Tabulated(*(curve[name] for name in layout.TABLE))
    beliefs = None
    if engine is not None:
        try:
            model, prior = decode(engine["model"]), decode(engine["nonlinearity"])
            beliefs = decode(engine["beliefs"])
        except Unstorable as part:
            if isinstance(model, Outline):  # beliefs only save `sample` some work
                model = replace(model, lacks=str(part))
    curve = curve and Curve(prior, *(curve[name] for name in layout.CURVE))
    return {"model": model, "curve": curve, "beliefs": beliefs}
