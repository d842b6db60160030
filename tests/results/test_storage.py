import json
import os
import zipfile

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from results import examples as ex
from results.stored_fit import FOLDER

import uijax


def reloaded(fit, folder):
    fit.save(folder / "fit.npz")
    return uijax.load(folder / "fit.npz")


def edited(source, target, old, new):
    with zipfile.ZipFile(source) as original, zipfile.ZipFile(target, "w") as copy:
        assert old.encode() in original.read("description.json")
        for name in original.namelist():
            content = original.read(name)
            is_text = name == "description.json"
            copy.writestr(name, content.replace(old.encode(), new.encode()) if is_text else content)
    return target


@pytest.mark.parametrize("example", [e for e in ex.ALL if e is not ex.own_basis])
def test_a_loaded_fit_is_the_same_tree(example, tmp_path):
    fit = example()
    loaded = reloaded(fit, tmp_path)
    jax.tree.map(assert_array_equal, loaded, fit)
    assert str(loaded) == str(fit) and loaded.status is fit.status


def test_a_loaded_fit_of_several_outputs_draws(tmp_path):
    fit = reloaded(ex.stacked(), tmp_path)
    draws = fit.sample(0, 200, burn_in=0).impulse_response
    assert draws.shape == (200, 31, 2)
    assert np.all(np.abs(draws.mean(0) - fit.impulse_response) <= fit.impulse_response_std / 2)


def test_your_own_function_is_stored_as_a_table(tmp_path):
    fit, x = ex.own_basis(), np.linspace(-2, 2, ex.N)
    loaded = reloaded(reloaded(fit, tmp_path), tmp_path)
    assert_allclose(loaded.nonlinearity(x), fit.nonlinearity(x), atol=1e-4)
    assert_allclose(loaded.nonlinearity(2 * x), fit.nonlinearity(2 * x), atol=2e-3)
    assert_allclose(loaded.simulate(x), fit.simulate(x), atol=1e-4)
    assert_allclose(loaded.simulate_std(x), fit.simulate_std(x), atol=1e-6)
    assert "Loaded without your own sin" in str(loaded) and loaded.plot().axes
    with pytest.raises(ValueError, match="without your own sin, which sample needs"):
        loaded.sample()


def check_stored(fit):
    assert fit.sample_time == 2 and fit.converged and "Saturation" in str(fit)
    assert_allclose(fit.nonlinearity([-2, 0.25, 2]), [-0.5, 0.25, 1], atol=0.06)
    u = ex.white(7)
    assert_allclose(fit.simulate(u, "rest"), ex.lag(np.clip(u, -0.5, 1)) + 3, atol=0.15)


def test_a_file_of_version_1_opens():
    fit = uijax.load(FOLDER / "version-1.npz")
    check_stored(fit)
    assert isinstance(fit.model, uijax.Model)


@pytest.mark.parametrize(
    ("old", "new"),
    [('"log_rate":', '"renamed":'), ('"class": "TC"', '"class": "subprocess.Popen"')],
)
def test_results_outlive_the_classes_of_the_model(old, new, tmp_path):
    fit = uijax.load(edited(FOLDER / "version-1.npz", tmp_path / "fit.npz", old, new))
    check_stored(fit)
    assert "this release cannot rebuild" in " ".join(str(fit).split())


def test_a_newer_version_asks_for_an_upgrade(tmp_path):
    path = edited(FOLDER / "version-1.npz", tmp_path / "fit.npz", '"version": 1', '"version": 99')
    with pytest.raises(ValueError, match=r"version 99 .* upgrade uijax"):
        uijax.load(path)


def test_damage_gets_a_clear_error(tmp_path):
    path = tmp_path / "fit.npz"
    ex.linear().save(path)
    whole = path.read_bytes()
    at = whole.index(ex.linear().impulse_response.tobytes())
    flipped = whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]
    for content in (b"", b"time,u\n", json.dumps({}).encode(), whole[:-9], whole[:999], flipped):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="damaged, truncated or not a saved uijax fit"):
            uijax.load(path)
    with pytest.raises(FileNotFoundError):
        uijax.load(tmp_path / "absent")


def test_a_failed_save_leaves_the_old_file_alone(tmp_path, monkeypatch):
    path = tmp_path / "fit.npz"
    path.write_text("old")

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*fit\.npz"):
        ex.linear().save(path)
    assert os.listdir(tmp_path) == ["fit.npz"] and path.read_text() == "old"
