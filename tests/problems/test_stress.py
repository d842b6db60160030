"""A slice of the hard random cases of experiments/stress.py."""

import importlib
from dataclasses import replace
from pathlib import Path

import pytest


@pytest.fixture
def stress(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    return importlib.import_module("experiments.stress")


@pytest.mark.parametrize("structure", ["fir", "fir-student", "hammerstein"])
def test_hard_cases_end_well(stress, structure):
    found = list(stress.outcomes(stress.seeds(80, structures=[structure])))
    assert [row for row in found if row[1] not in stress.PASSES] == []
    assert sum(outcome == "converged" for _, outcome, _ in found) >= 30


@pytest.mark.parametrize("seed", [1598, 1708, 2719, 3805])
def test_degenerate_records_end_well(stress, seed):
    """A constant noisy input, too few samples for the order, exact outputs, an exact cascade."""
    assert stress.judge(stress.draw(seed))[0] in stress.PASSES


def test_wrong_fits_and_accidental_errors_are_failures(stress):
    cases = map(stress.draw, stress.seeds(500, structures=["fir"]))
    case = next(c for c in cases if c.is_well_excited and c.noise == "none")
    assert stress.judge(case)[0] == "converged"
    assert stress.judge(replace(case, response=-case.response))[0] == "response not recovered"
    assert stress.judge(replace(case, options={"lag": 3}))[0] == "crashed"
    assert stress.judge(replace(case, options={"lags": -1}))[0] == "sound data refused"
