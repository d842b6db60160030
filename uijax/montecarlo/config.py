"""A study from a TOML file."""

import os
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import replace
from inspect import signature
from pathlib import Path
from typing import Any

import optax

from uijax.inference.joint_map import MAP
from uijax.model.kernels import DC, SS, TC
from uijax.model.nonlinearities import GaussianProcess, Polynomial, SquaredExponential
from uijax.model.parametric import DeadZone, Saturation
from uijax.montecarlo.estimator import Estimator
from uijax.montecarlo.scenario import Scenario
from uijax.montecarlo.scores import DIAGNOSTICS, FITS
from uijax.montecarlo.settings import check_names, choice, located, number
from uijax.montecarlo.study import ONLY_CASE, Study
from uijax.problems.general import METHODS
from uijax.problems.options import NOISES

PLAIN_KEYS = ("title", "runs", "seed", "precision")
KEYS = (*PLAIN_KEYS, "scenario", "cases", "options", "estimators", "quick", "published")
QUICK_KEYS = ("runs", "cases", "estimators", "scenario")
QUICK_RUNS = 8
_NOISES = {name: type(noise) for name, noise in NOISES.items()}
# What `option = { kind = NAME, ... }` builds.
OBJECTS: dict[str, Mapping[str, Callable[..., Any]]] = {
    "nonlinearity": {
        "gaussian-process": GaussianProcess,
        "squared-exponential": SquaredExponential,
        "polynomial": Polynomial,
        "saturation": Saturation,
        "dead-zone": DeadZone,
    },
    "method": {name: type(method) for name, method in METHODS.items()}
    | {"map-cv": lambda **settings: MAP("cross-validation", **settings)},
    "optimizer": {name: getattr(optax, name) for name in ("adam", "sgd", "rmsprop", "lbfgs")},
    "kernel": {"tc": TC, "dc": DC, "ss": SS},
    "noise": _NOISES,
    "input_noise": _NOISES,
}


def read_study(path: str | os.PathLike, quick: bool = False) -> Study:
    """The study that a TOML file describes; if `quick`, cut down as its `[quick]` table says."""
    with located(str(path)):
        config = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
        check_names(config, KEYS)
        cases = _cases(config, {})
        plain: dict[str, Any] = {"title": Path(path).stem}
        plain |= {key: config[key] for key in PLAIN_KEYS if key in config}
        study = Study(cases, _estimators(config, cases), source=config, **plain)
        if not isinstance(study.title, str):
            raise TypeError(f"title must be text, not {study.title!r}")
        study = replace(study, published=_published(config, study))
        with located("quick"):
            cut_down = _quick(config, study)
        return cut_down if quick else study


def _table(parent: Mapping[str, Any], key: str) -> dict[str, Any]:
    table = parent.get(key, {})
    if not isinstance(table, dict):
        raise TypeError(f"{key} must be a table, not {table!r}")
    return table


def _built(make: Callable[..., Any], first: str, settings: Mapping[str, Any]) -> Any:
    if first not in settings:
        raise ValueError(f"the key {first!r} is missing")
    return make(**settings)


def _cases(config: Mapping[str, Any], overrides: dict[str, Any]) -> dict[str, Scenario]:
    shared, own = _table(config, "scenario"), _table(config, "cases")
    with located("scenario"):
        cases = {ONLY_CASE: _built(Scenario, "kind", shared | overrides)}
    if own:
        cases = {}
        for name in own:
            with located(f"cases.{name}"):
                cases[name] = Scenario(**shared | _table(own, name) | overrides)
    return cases


def _estimators(config: Mapping[str, Any], cases: Mapping[str, Any]) -> dict[str, Any]:
    tables, estimators = _table(config, "estimators"), {}
    with located("options"):
        shared = _objects(_table(config, "options"))
        if "problem" in shared:
            Estimator(**shared)
    for name in tables:
        with located(f"estimators.{name}"):
            own = dict(_table(tables, name))
            by_case = _table(own, "cases")
            own.pop("cases", None)
            options = shared | _objects(own)
            estimators[name] = dict.fromkeys(cases, _built(Estimator, "problem", options))
            check_names(by_case, cases, "case")
        for case in by_case:
            with located(f"estimators.{name}.cases.{case}"):
                estimators[name][case] = Estimator(**options | _objects(_table(by_case, case)))
    return estimators


def _objects(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name: _object(name, value) for name, value in options.items()}


def _object(option: str, value: Any) -> Any:
    """The problems themselves know the plain names of all but nonlinearities and optimizers."""
    if isinstance(value, str) and option in ("nonlinearity", "optimizer"):
        value = {"kind": value}
    if option not in OBJECTS or not isinstance(value, dict):
        return value

    def make(kind: str, **settings: Any) -> Any:
        constructor = choice("kind", kind, OBJECTS[option])
        parameters = signature(constructor).parameters
        if all(p.kind != p.VAR_KEYWORD for p in parameters.values()):
            check_names(settings, parameters)
        return constructor(**_objects(settings))

    with located(option):
        return _built(make, "kind", value)


def _published(config: Mapping[str, Any], study: Study) -> dict[str, Any]:
    published = _table(config, "published")
    for score in published:
        with located(f"published.{score}"):
            check_names([score], (*FITS, *DIAGNOSTICS, "failed"), "score")
            figures = _table(published, score)
            check_names(figures, study.estimators, "estimator")
            for name in figures:
                check_names(_table(figures, name), study.cases, "case")
                for case, figure in figures[name].items():
                    number(f"{name}.{case}", figure, -1e300, 1e300)
    return published


def _quick(config: Mapping[str, Any], study: Study) -> Study:
    quick = _table(config, "quick")
    check_names(quick, QUICK_KEYS)

    def kept(key: str, table: Mapping[str, Any]) -> dict[str, Any]:
        names = quick.get(key, list(table))
        if not isinstance(names, list):
            raise TypeError(f"{key} must be a list of names, not {names!r}")
        check_names(names, table, key.removesuffix("s"))
        return {name: table[name] for name in names}

    cases = kept("cases", _cases(config, _table(quick, "scenario")))
    estimators = {
        name: {case: by_case[case] for case in cases}
        for name, by_case in kept("estimators", study.estimators).items()
    }
    return replace(
        study,
        cases=cases,
        estimators=estimators,
        runs=quick.get("runs", min(study.runs, QUICK_RUNS)),
        title=f"{study.title} (quick)",
        published={},  # they belong to the full size
    )
