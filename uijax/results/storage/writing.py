"""Saving a fit."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from uijax.inference.calling import call
from uijax.inference.status import Status
from uijax.model.inputs import Input
from uijax.results.channels import readable
from uijax.results.curve import Tabulated
from uijax.results.fit import Fit
from uijax.results.outline import Outline, outline
from uijax.results.storage import archive, layout
from uijax.results.storage.parts import Unstorable, encode

POINTS = 1025  # of the nonlinearity's table, across the range of the input
OUTER_POINTS = 128  # on each side of that range
REACH = 10  # how many times that range the table extends on each side


def save(fit: Fit, path: str | os.PathLike) -> None:
    archive.write(Path(path), {"fit": _described(readable(fit, "save"))})


def _described(fit: Fit) -> dict[str, Any]:
    data = {name: getattr(fit.data, name) for name in (*layout.SIGNALS, *layout.GAPS, "lengths")}
    described: dict[str, Any] = {name: getattr(fit, name) for name in layout.RESULTS}
    described |= {
        "iterations": int(fit.iterations),
        "status": Status(int(fit.status)).name,
        "sample_time": fit.sample_time,
        "chosen": fit.chosen,
        "data": data,
        "first_stage": fit.first_stage and _described(fit.first_stage),
    }
    if fit.per_output is not None:
        return described | {"per_output": [_described(part) for part in fit.per_output]}
    model = outline(fit)
    described["outline"] = {f.name: getattr(model, f.name) for f in dataclasses.fields(model)}
    if fit.curve is not None:
        table = _tabulated(fit.curve.prior, fit.data.input)
        described["curve"] = {name: getattr(fit.curve, name) for name in layout.CURVE}
        described["curve"] |= {name: getattr(table, name) for name in layout.TABLE}
    if not isinstance(fit.model, Outline):
        try:
            described["engine"] = {
                "model": encode(fit.model),
                "nonlinearity": encode(fit.curve and fit.curve.prior),
                "beliefs": encode(fit.beliefs),
            }
        except Unstorable as part:
            described["outline"]["lacks"] = str(part)
    return described


def _tabulated(prior: Input, u: np.ndarray) -> Tabulated:
    if isinstance(prior, Tabulated):
        return prior
    return call(_evaluated, prior, np.column_stack([_grid(x[~np.isnan(x)]) for x in u.T]))


def _grid(values: np.ndarray) -> np.ndarray:
    """It has the input's own values if they are few, so that it is exact at those."""
    low, high = values.min(), values.max()
    span, inside = (high - low) or abs(high) or 1, np.linspace(low, high, POINTS)
    levels = np.unique(np.quantile(values, np.linspace(0, 1, POINTS // 2), method="nearest"))
    if high > low:
        inside[np.rint((levels - low) / span * (POINTS - 1)).astype(int)] = levels
    else:
        inside = low + span * np.linspace(-1, 1, POINTS)
    outside = span * np.geomspace(1 / POINTS, REACH, OUTER_POINTS)
    return np.concatenate([inside[0] - outside[::-1], inside, inside[-1] + outside])


def _evaluated(prior: Input, grid: Array) -> Tabulated:
    known = prior.signal(grid)
    return Tabulated(grid, jnp.zeros_like(grid) if known is None else known, prior.features(grid))
