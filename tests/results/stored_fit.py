"""Writes the file that stands for fits saved by earlier releases.

Run it only for a version of the format that has not been released:
`PYTHONPATH=tests python tests/results/stored_fit.py`.
"""

from pathlib import Path

import numpy as np
from results.examples import RUNNING, lag, measured, white

import uijax
from uijax.results.storage.archive import VERSION

FOLDER = Path(__file__).parent / "stored"


def write_stored_fit():
    """A saturation at -0.5 and 1 in front of `lag`, with an offset of 3."""
    u = white(0, 80)
    y = measured(lag(np.clip(u, -0.5, 1))) + 3
    fit = uijax.hammerstein(u, y, uijax.Saturation(), **RUNNING | {"lags": 16}, sample_time=2)
    FOLDER.mkdir(exist_ok=True)
    fit.save(FOLDER / f"version-{VERSION}.npz")


if __name__ == "__main__":
    write_stored_fit()
