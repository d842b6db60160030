"""Each config's quick setting, through the script that writes the manual's page."""

import importlib
import re
import shutil
from pathlib import Path

import pytest

import uijax

ROOT = Path(__file__).parents[2]
# A score, and the least median that a sound estimator has in the first case of the quick setting.
FLOORS = {
    "hammerstein": ("fit_nonlinearity", 70),
    "saturation": ("fit_nonlinearity", 85),
    "slides-hammerstein": ("fit_response", 80),
    "cascade": ("fit_first_stage", 80),
    "blind": ("fit_output", 80),
    "occupancy": ("fit_input", 60),
    "errors-in-variables": ("fit_response", 80),
    "missing-data": ("fit_response", 75),
    "initial-conditions": ("fit_output", 80),
    "outliers": ("fit_response", 80),
    "tank": ("fit_validation", 50),
    "optimizers": ("fit_response", 80),
}


@pytest.fixture
def papers(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return importlib.import_module("experiments.papers.__main__")


def test_every_config_is_tested(papers):
    assert set(FLOORS) == set(papers.page.STUDIES)
    assert {path.stem for path in papers.CONFIGS.iterdir()} == {*FLOORS, "fir"}
    plain = uijax.run_study(uijax.read_study(papers.CONFIGS / "fir.toml", quick=True))
    assert plain.values("fit_response", "all", "TC").mean() > 80


@pytest.mark.parametrize("name", FLOORS)
def test_the_quick_setting(papers, tmp_path, name):
    papers.run(name, tmp_path, quick=True, overwrite=False)
    results, (score, floor) = uijax.load_study(tmp_path / name), FLOORS[name]
    first_case = results.table["case"][0]
    rows = [row for row in results.summary if (row.score, row.case) == (score, first_case)]
    assert rows and all(row.median > floor and not row.failed for row in rows)

    page = Path(shutil.copy(papers.PAGE, tmp_path))
    papers.page.rewrite(page, tmp_path)
    block = page.read_text("utf-8").split(f"<!-- results: {name} -->")[1].split("<!-- end -->")[0]
    pictures = re.findall(r"\((images/.*?)\)", block)
    assert pictures and all((tmp_path / picture).exists() for picture in pictures)
    if name == "optimizers":
        assert block.count("| 8 of 8 |") == 2
    else:
        assert f"{rows[0].median:.1f} [" in block or score not in papers.page.STUDIES[name]


def test_the_throughput_benchmark_names_its_device_and_agrees_in_both_precisions(papers, capsys):
    importlib.import_module("experiments.throughput").main(["fir", "--lanes", "4", "--one-device"])
    device, _, wide, narrow = capsys.readouterr().out.splitlines()
    assert uijax.montecarlo.devices.hardware() in device
    assert float(narrow.split()[-2]) == pytest.approx(float(wide.split()[-2]), abs=0.5)
    assert float(wide.split()[-2]) > 80
