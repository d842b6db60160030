"""Redraws the pictures of the README and the tutorial, by running their examples."""

import contextlib
import re
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import uijax

ROOT = Path(__file__).resolve().parents[1]
IMAGES = ROOT / "docs" / "images"


def run(page: str) -> dict[str, Any]:
    names: dict[str, Any] = {}
    text = (ROOT / page).read_text(encoding="utf-8")
    for example in re.findall(r"```python\n(.*?)```", text, re.DOTALL):
        exec(example, names)
    return names


def overview(fit: uijax.Fit, y: np.ndarray) -> Figure:
    """The README's fit beside its truth."""
    figure = Figure(figsize=(10, 2.7), layout="constrained")
    record, curve, response = figure.subplots(1, 3, width_ratios=[1.6, 1, 1])
    x, lags = np.linspace(-2.5, 2.5, 200), np.arange(25)
    gain, f = np.linalg.norm(0.8 ** np.arange(30)), fit.nonlinearity(x)

    record.plot(y[:100], ".", color="0.5", label="measured")
    record.plot(fit.output[:100], label="estimate")
    curve.plot(x, f - f.mean(), label="estimate")
    curve.plot(x, gain * np.tanh(2 * x), "k--", linewidth=1, label="truth")
    g, margin = fit.impulse_response[lags], 1.96 * fit.impulse_response_std[lags]
    response.plot(lags, g, label="estimate")
    response.fill_between(lags, g - margin, g + margin, alpha=0.25, label="95% band")
    response.plot(lags, 0.8**lags / gain, "k--", linewidth=1, label="truth")

    record.set(title="Output y", xlabel="sample")
    curve.set(title="Nonlinearity f, up to a constant", xlabel="u")
    response.set(title="Impulse response g", xlabel="lag")
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.legend(frameon=False, fontsize=8)
    return figure


def main() -> None:
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        names = run("README.md")
        overview(names["fit"], names["y"]).savefig("overview.png")
        run("docs/tutorial.md")
        for picture in Path().glob("*.png"):
            shutil.copyfile(picture, IMAGES / picture.name)


if __name__ == "__main__":
    main()
