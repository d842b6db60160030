"""Runs the Python examples of each page in order, and checks what the page says of them."""

import re
from pathlib import Path

import jax
import numpy as np
import pytest

import uijax

ROOT = Path(__file__).parents[1]
CHECKED = [
    "README.md",
    "CONTRIBUTING.md",
    "docs/composition.md",
    "docs/interface.md",
    "docs/occupancy.md",
    "docs/results.md",
    "docs/studies.md",
    "docs/tutorial.md",
]
PAGES = sorted(
    p.relative_to(ROOT).as_posix() for p in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
)


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x64 = jax.config.jax_enable_x64
    yield
    jax.config.update("jax_enable_x64", x64)


def text(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", text(page), re.DOTALL)


def run(page, **names):
    names["__name__"] = "manual"
    for example in blocks(page):
        exec(compile(example, page, "exec"), names)
    return names


def distance(fit, response):
    """From the true response at unit norm, over the lags that it has."""
    estimate = fit.impulse_response[: len(response)]
    return np.linalg.norm(estimate - response / np.linalg.norm(response))


def correlation(a, b):
    return np.corrcoef(a, b)[0, 1]


def test_every_page_with_examples_is_checked():
    assert {page for page in PAGES if blocks(page)} == set(CHECKED)


@pytest.mark.parametrize("page", ["README.md", "CONTRIBUTING.md"])
def test_links_outside_the_site(page):
    for target in re.findall(r"\]\(([^)#:]+)[)#]", text(page)):
        assert (ROOT / target).exists(), target


def test_readme():
    names = run("README.md")
    fit, u = names["fit"], names["u"]
    assert fit.converged and distance(fit, 0.8 ** np.arange(30)) < 0.15
    assert correlation(fit.nonlinearity(u), np.tanh(2 * u)) > 0.99


def test_contributing():
    fit = run("CONTRIBUTING.md")["fit"]
    assert fit.converged and distance(fit, 0.5 ** np.arange(11)) < 0.05
    assert fit.model.system.kernel[0].log_power > 0.5


def test_tutorial():
    names = run("docs/tutorial.md")
    fit, new = names["fit"], (names["new_u"], names["new_y"])
    assert fit.model.system.delay == 4 and isinstance(fit.model.noise, uijax.Student)
    spikes = (names["measured"] - names["temperature"])[100:600] > 4
    np.testing.assert_array_equal(fit.outliers, spikes)
    assert fit.score(*new) > 90 > 82 > names["linear"].score(*new)
    assert names["tests"].white and names["tests"].independent and not fit.remarks
    settled = 70 + 10 * np.tanh([-1, 1])
    np.testing.assert_allclose(names["forecast"][[0, -1]], settled, atol=0.3)
    np.testing.assert_allclose(names["margin"], 1.96 * 0.4, rtol=0.6)
    poles = np.sort_complex(names["small"].poles)
    np.testing.assert_allclose(poles, [0.725 - 0.21j, 0.725 + 0.21j], atol=0.02)
    np.testing.assert_allclose(names["again"].simulate(new[0]), fit.simulate(new[0]))
    assert Path("tutorial.png").exists() and Path("forecast.png").exists()


def test_results():
    u, noise = np.random.default_rng(0).normal(size=(2, 1000))
    y = np.convolve(u, 0.8 ** np.arange(40))[:1000] + 0.1 * noise
    run("docs/results.md", uijax=uijax, u=u, y=y)
    assert uijax.load("model.npz").score(u[700:], y[700:]) > 90


def test_occupancy():
    names = run("docs/occupancy.md")
    np.testing.assert_array_equal(names["count"].round(), names["people"])


@pytest.mark.filterwarnings(r"ignore:\s*ArviZ is undergoing")
def test_interface():
    names = run("docs/interface.md")
    fit, draws = names["fit"], names["draws"]
    assert names["posterior"]["impulse_response"].shape == (4, 250, 16)
    assert draws.r_hat["impulse_response"].max() < 1.05
    error = draws.impulse_response.mean(0) - fit.impulse_response
    assert np.all(np.abs(error) < 0.2 * fit.impulse_response_std)


def test_composition():
    names = run("docs/composition.md")
    u, uncertainty, doubts = names["u"], names["uncertainty"], names["doubts"]
    assert doubts[-1] < doubts[0] - np.log(3)
    step = 1e-4 * names["rng"].standard_normal(len(u))
    difference = (uncertainty(u + step)[0] - uncertainty(u - step)[0]) / 2
    np.testing.assert_allclose(uncertainty(u)[1] @ step, difference, rtol=0.05)

    assert abs(correlation(names["learned_curve"], np.tanh(2 * u))) > 0.995
    np.testing.assert_allclose(names["trained"].noise.variance, 0.01, rtol=0.2)

    low, high = names["noise_interval"]
    assert 0.08 < low < 0.1 < high < 0.12

    for fit in names["fits"].values():
        assert fit.converged and distance(fit, names["g"]) < 0.08
        assert fit.model.system.kernel[0].frequency == pytest.approx(0.8, abs=0.1)


def test_studies():
    names = run("docs/studies.md")
    assert names["fits"].impulse_response.shape == (100, 31) and names["fits"].converged.all()
    ridge, kernel = (row for row in names["results"].summary if row.score == "fit_response")
    assert kernel.mean > ridge.mean > 50

    Path("mine.toml").write_text(blocks("docs/studies.md", "toml")[0])
    assert len(uijax.read_study("mine.toml").trials()) == 4
