"""The benchmark's baseline and its page. Nothing is timed."""

import importlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture
def load(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return lambda name: importlib.import_module(f"experiments.benchmark.{name}")


@pytest.fixture
def command(load, monkeypatch, tmp_path):
    """The command, on a copy of the page, with a sampler section that measures nothing."""
    main, page = load("__main__"), load("page")
    monkeypatch.setattr(main, "PAGE", Path(shutil.copy(main.PAGE, tmp_path)))
    monkeypatch.setattr(main, "RESULTS", tmp_path / "results")
    monkeypatch.setattr(main, "isolated", lambda _: {"hardware": "an abacus", "versions": "v1"})
    rows = [
        ["fast", 12345.6, page.judged(120.04, least=100)],
        ["narrow", None, page.judged(89.0, least=90, most=98)],
        ["broken", 0.012345, page.judged(np.nan, most=0)],
    ]
    tables = [page.table("A caption.", ["Name", "Figure", "Judged"], rows)]
    monkeypatch.setattr(load("sections.sampler"), "run", lambda settings: tables)
    return main


def test_the_dense_baseline_agrees_with_uijax(load):
    job = load("jobs").JOBS["fir"]
    (case,) = job.cases(1, N=150, n=20, order=4)
    ours, dense = job.estimator(case)(case.u, case.y), job.dense(case, 20)
    np.testing.assert_allclose(ours.impulse_response[1:], dense.g, atol=2e-3)
    assert ours.noise_variance == pytest.approx(dense.hyper.noise, rel=0.02)


def test_a_section_rewrites_its_own_block_only(command):
    start, end = "<!-- results: sampler -->", "<!-- end -->"
    before = command.PAGE.read_text()
    assert command.main(["sampler"]) == command.main(["sampler"]) == 0
    head, rest = command.PAGE.read_text().split(start)
    block, tail = rest.split(end, 1)
    assert (head, tail) == (before.split(start)[0], before.split(start)[1].split(end, 1)[1])
    assert block.strip().splitlines() == [
        "`python -m experiments.benchmark sampler` took 0 s on an abacus, with v1. "
        "Targets met: 1 of 3.",
        "",
        "A caption.",
        "",
        "| Name | Figure | Judged |",
        "| --- | --- | --- |",
        "| fast | 12,346 | 120 (≥ 100: met) |",
        "| narrow | – | 89 (90 to 98: **missed**) |",
        "| broken | 0.0123 | nan (≤ 0: **missed**) |",
    ]
    stored = json.loads((command.RESULTS / "sampler.json").read_text())
    assert stored["tables"][0]["rows"][0][1] == 12345.6


def test_a_quick_run_stores_nothing(command):
    before = command.PAGE.read_text()
    assert command.main(["sampler", "--quick"]) == 0
    assert command.PAGE.read_text() == before and not command.RESULTS.exists()


def test_every_section_has_a_block_and_a_module(command, load):
    for section in command.SECTIONS:
        assert command.PAGE.read_text().count(f"<!-- results: {section} -->") == 1
        assert callable(load(f"sections.{section}").run)
