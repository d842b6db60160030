import argparse
import os
import socket
import subprocess
import sys

import jax
import numpy as np
import pytest

import uijax
from uijax.cli import study

CONFIG = """
runs = 45
seed = 7
scenario = { kind = "fir", samples = 60, lags = 8, order = 2 }
quick = { runs = 6 }

[estimators.kernel]
problem = "fir"
delay = 1
offset = false
initial = "rest"
noise = "gaussian"
kernel = "tc"
"""
COMMAND = """
import argparse, jax, os
from uijax.cli import study
from uijax.montecarlo import devices, store
devices.available_cores = lambda: int(os.environ["CORES"])
if "DIE" in os.environ:
    append = store.Store.append
    store.Store.append = lambda *arguments: (append(*arguments), os._exit(9))
parser = argparse.ArgumentParser()
study.add_arguments(parser)
study.run(parser.parse_args())
print("devices:", jax.device_count())
"""


def command(*words):
    jax.devices()  # once JAX has started, the command leaves this process's devices alone
    parser = argparse.ArgumentParser()
    study.add_arguments(parser)
    return study.run(parser.parse_args(list(map(str, words))))


def start(*words, **settings):
    unwanted = "JAX_NUM_CPU_DEVICES"
    inherited = {k: v for k, v in os.environ.items() if k != unwanted and "proxy" not in k.lower()}
    return subprocess.Popen(
        [sys.executable, "-c", COMMAND, *map(str, words)],
        env=inherited | {"JAX_PLATFORMS": "cpu"} | settings,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def outputs(*processes):
    try:
        return [process.communicate(timeout=240)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "small.toml"
    path.write_text(CONFIG)
    return path


@pytest.fixture(scope="module")
def expected(config):
    return uijax.run_study(uijax.read_study(config), chunk=6, progress=False).table["fit_response"]


def test_the_quick_setting_prints_a_summary_and_keeps_its_results(
    config, expected, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    assert command(config, "--quick") == 0
    printed = capsys.readouterr()
    assert f"{np.median(expected[:6]):.1f} [" in printed.out and "6/6 runs" in printed.err
    assert np.median(expected) > 80
    results = uijax.load_study("small-quick-results")
    assert results.manifest["config"]["scenario"]["samples"] == 60

    with pytest.raises(FileExistsError, match="differs in seed"):
        command(config, "--quick", "--seed", 1)
    command(config, "--quick", "--seed", 1, "--overwrite", "--quiet")
    assert uijax.load_study("small-quick-results").manifest["study"]["seed"] == 1
    assert capsys.readouterr().err == ""


def test_a_study_killed_on_three_devices_resumes_on_one(config, expected, tmp_path, capsys):
    killed = start(config, "--out", tmp_path, "--chunk", 10, CORES="3", DIE="1")
    [printed] = outputs(killed)
    assert killed.returncode == 9 and "3 cores" in printed, printed
    command(config, "--out", tmp_path, "--chunk", 6)
    assert "10 runs are kept" in capsys.readouterr().err
    np.testing.assert_allclose(
        uijax.load_study(tmp_path).table["fit_response"], expected, rtol=1e-8
    )


def test_two_processes_give_the_results_of_one(config, expected, tmp_path):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        cluster = "--coordinator", f"127.0.0.1:{probe.getsockname()[1]}", "--processes", 2
    processes = [
        start(config, "--out", tmp_path / str(rank), *cluster, "--process-id", rank, CORES="1")
        for rank in range(2)
    ]
    printed = outputs(*processes)
    assert all("devices: 2" in text for text in printed), printed
    assert [process.returncode for process in processes] == [0, 0]
    assert not (tmp_path / "1").exists()
    found = uijax.load_study(tmp_path / "0").table["fit_response"]
    np.testing.assert_allclose(found, expected, rtol=1e-8)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--processes", 2], "together"),
        (["--coordinator", "127.0.0.1", "--processes", 2, "--process-id", 0], "HOST:PORT"),
        (["--runs", 0], "runs must be between"),
        (["--chunk", 0], "chunk must be between"),
    ],
)
def test_mistakes_on_the_command_line(config, tmp_path, words, message):
    with pytest.raises(ValueError, match=message):
        command(config, "--out", tmp_path / "out", *words)
    assert not (tmp_path / "out").exists()
