import json
import os
import re
import stat
import subprocess
import sys
import warnings
from pathlib import Path

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from results import examples as ex

import uijax
from uijax.cli import cache, demo
from uijax.cli.main import main
from uijax.cli.tables import read_signals, write_table

# The options of the library's examples, so that their programs are shared.
AT_REST = "--lags 30 --delay 1 --no-offset --drift 0 --initial rest --noise gaussian --kernel tc"
RUNNING = f"{AT_REST} --delay 0 --offset --initial estimate"
LINEAR = f"fit data.csv --input u --output y {RUNNING}"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("UIJAX_CACHE", "")
    u, y = ex.running_record(0)
    write_table(Path("data.csv"), {"time (s)": np.arange(ex.N) / 2, "u": u, "y": y, "one": 0 * u})


@pytest.fixture
def printed(capsys):
    def run(command):
        status = main(command.split() if isinstance(command, str) else command)
        out, err = capsys.readouterr()
        assert (status, err) == (0, "")
        return json.loads(out) if "--json" in command else out

    return run


def test_demo_comes_close_to_the_truth(printed):
    scores = re.findall(r"(\d+\.\d)%$", printed("demo --out plots"), re.MULTILINE)
    assert len(scores) == 3 and min(map(float, scores)) > 90
    assert Path("plots/uijax-demo.png").read_bytes().startswith(b"\x89PNG")


def test_fit_prints_the_model_and_overwrites_only_when_forced(printed):
    Path("data-fir.png").write_text("mine")
    assert str(ex.linear()) in printed(LINEAR)
    assert Path("data-fir.png").read_text() == "mine"
    printed(f"{LINEAR} --force")
    assert sorted(os.listdir()) == ["data-fir-2.png", "data-fir.png", "data.csv"]
    assert Path("data-fir.png").read_bytes() == Path("data-fir-2.png").read_bytes()


def test_a_saved_model_simulates_what_was_held_out(printed):
    found = printed(f"{LINEAR} --rows 11: --holdout 25% --json --out results")
    fit = uijax.load("results/data-fir.npz")
    assert len(found["output"]) == 180 and found["held_out_score"] > 90
    assert (found["status"], found["converged"], found["sample_time"]) == ("converged", True, 0.5)
    assert found["impulse_response"] == fit.impulse_response.tolist()
    table = read_signals(Path("results/data-fir-response.csv"), ["step_response"])
    assert_allclose(table.values[:, 0], fit.step_response())
    assert all(Path(name).stat().st_size for name in found["files"])

    simulated = printed("simulate results/data-fir.npz data.csv --input 2 --output y --json")
    assert_allclose(simulated["output"], fit.simulate(ex.running_record(0)[0]))
    assert simulated["score"] > 90
    table = read_signals(Path("data-simulated.csv"), ["y simulated"])
    assert table.values[:, 0].tolist() == simulated["output"] and table.sample_time == 0.5


def steps():
    return {"y": ex.blind().data.output[:, 0], "count": ex.levels()}


@pytest.mark.parametrize(
    ("example", "columns", "options"),
    [
        (
            ex.hammerstein,
            lambda: {"u": ex.white(0), "y": ex.hammerstein().data.output[:, 0]},
            f"hammerstein --input u --nonlinearity polynomial:2 {RUNNING}",
        ),
        (
            ex.cascade,
            lambda: dict(zip(["u, raw", "v", "y"], ex.cascade_record(0))),
            f"cascade --input 1 --middle v {AT_REST} --offset",
        ),
        (ex.blind, steps, f"blind --switch-column count {AT_REST}"),
        (ex.blind, steps, f"blind --switches {','.join(map(str, ex.SWITCHES + 1))} {AT_REST}"),
        (
            ex.noisy_input,
            lambda: dict(zip("vy", ex.noisy_record())),
            f"errors-in-variables --input v --noise-ratio 0.0625 {AT_REST}",
        ),
    ],
)
def test_each_model_is_the_librarys(example, columns, options, printed, monkeypatch):
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda _, path: path.touch())
    write_table(Path("own.csv"), columns())
    found = printed(f"fit own.csv --output y --json --out . --model {options}")
    assert found["model"] == options.split()[0]
    assert_allclose(found["impulse_response"], example().impulse_response, atol=1e-6)
    assert (found["first_stage"] is not None) == (example is ex.cascade)
    assert ("nonlinearity" in found) == (example is ex.hammerstein)


def test_commas_separate_columns_unless_a_name_has_one(printed):
    ex.messy().save("model.npz")
    u = ex.white(7, 20, 2)
    write_table(Path("two.csv"), {"a": u[:, 0], "flow, raw": u[:, 1]})
    for columns in (["--input", "a,2"], ["--input", "1", "--input", "flow, raw"]):
        found = printed(["simulate", "model.npz", "two.csv", "--json", *columns])
        assert_allclose(found["output"], ex.messy().simulate(u))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit absent.csv --input u --output y", "cannot read absent.csv"),
        ("fit data.csv --input flow --output y", "no column 'flow'"),
        ("fit data.csv --output y", "needs --input"),
        ("fit data.csv --input u --output u", "the same as an input"),
        ("fit data.csv --input u --output one", "'one' is constant"),
        ("fit data.csv --output y --model blind", "needs --switches"),
        ("fit data.csv --output y --model blind --switches 999", "rows from 1 to 250"),
        ("fit data.csv --output y --model blind --frequencies 7", "from 0 to 6.28"),
        (f"{LINEAR} --model cascade", "needs --middle"),
        (f"{LINEAR} --noise-ratio 2", "--noise-ratio needs --model errors-in-variables"),
        (f"{LINEAR} --kernel best", "kernel must be one of 'tc'"),
        (f"{LINEAR} --lags -3", "lags must be between 1"),
        (f"{LINEAR} --rows 1:999", "past the 250 samples"),
        (f"{LINEAR} --model hammerstein --nonlinearity cubic", "polynomial:DEGREE"),
        (f"{LINEAR} --out data.csv", "not a folder"),
        ("simulate data.csv data.csv --input u", "not a saved uijax fit"),
        ("simulate absent.npz data.csv --input u", "absent.npz: No such file"),
    ],
)
def test_errors_are_short_and_write_nothing(command, message, capsys):
    assert main([*command.split(), "--json"]) == 1
    out, err = capsys.readouterr()
    assert out == "" and message in err and err.count("\n") <= 2
    assert os.listdir() == ["data.csv"]


@pytest.mark.parametrize("extra", ["--holdout 2", "--rows 0:5", "--lags many", "--sample-time nan"])
def test_usage_errors_take_two_lines(extra, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(f"{LINEAR} {extra}".split())
    err = capsys.readouterr().err
    assert extra.split()[0] in err and err.count("\n") == 2


@pytest.mark.filterwarnings("default")
def test_warnings_and_faults_have_no_traceback(monkeypatch, capsys):
    def run(_):
        warnings.warn("first\nsecond", stacklevel=1)
        raise KeyError("x")

    monkeypatch.setattr(demo, "run", run)
    assert main(["demo"]) == 1
    lines = capsys.readouterr().err.splitlines()
    assert lines[:2] == ["uijax: warning: first second", "uijax: error: KeyError: 'x'"]


def python(script):
    return subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )


def test_the_parser_imports_no_jax():
    script = """
import sys
from uijax.cli.main import build_parser
print(build_parser().format_help(), "jax" in sys.modules)
"""
    assert python(script).stdout.split()[-1] == "False"


def test_a_second_run_loads_its_programs_quietly(monkeypatch):
    monkeypatch.setenv("UIJAX_CACHE", "cache")
    ex.linear().save("model.npz")
    command = [sys.executable, "-m", "uijax", "simulate", "model.npz", "data.csv", "--input", "u"]
    listings = []
    for _ in range(2):
        assert subprocess.run(command, capture_output=True, text=True, check=True).stderr == ""
        listings.append({entry: entry.stat().st_mtime for entry in Path("cache").glob("jit_*")})
    assert listings[0] and listings[0] == listings[1]
    assert stat.S_IMODE(Path("cache").stat().st_mode) == 0o700
    cache.prune(Path("cache"), 0)
    assert not list(Path("cache").glob("jit_*"))


def test_the_cache_is_private_and_ends_with_the_command(monkeypatch, tmp_path):
    monkeypatch.delenv("UIJAX_CACHE")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    before = dict(jax.config.values)
    with cache.compilation_cache():
        assert jax.config.values["jax_compilation_cache_dir"]
    assert jax.config.values == before
    cache.private_folder().chmod(0o777)
    with pytest.warns(UserWarning, match="must be yours alone"):
        assert cache.private_folder() is None
