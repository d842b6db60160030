"""The number of people in a real room, from its CO2 and the instants at which the number changes.

The record is Singh and Chaudhari's "Room Occupancy Estimation", from the UCI repository.
"""

import argparse
import csv
import time
from pathlib import Path
from typing import Any

import numpy as np

import uijax

ROWS = 5305  # the first uninterrupted run
SLOW: dict[str, Any] = dict(lags=1000, delay=1, offset=True, initial="rest", noise="gaussian")
SETTINGS: dict[str, dict[str, Any]] = {
    "one-pole": SLOW | dict(order=1),
    "two-poles": SLOW | dict(order=2),
    "long": SLOW | dict(kernel="tc", knots=100),
    "defaults": {},
}


def read(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """The CO2 and the true count."""
    with open(folder / "Occupancy_Estimation.csv", newline="", encoding="utf-8") as file:
        rows = [(row["S5_CO2"], row["Room_Occupancy_Count"]) for row in csv.DictReader(file)]
    co2, count = np.array(rows[:ROWS], float).T
    return co2, count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where Occupancy_Estimation.csv is")
    parser.add_argument("--only", choices=SETTINGS, help="run one of the settings")
    arguments = parser.parse_args()
    co2, count = read(arguments.folder)
    switches = np.flatnonzero(np.diff(count)) + 1
    basis, firsts = uijax.piecewise_constant(switches, len(co2)), np.r_[0, switches]
    print(f"{len(co2)} samples, {len(firsts)} levels. Correlation with the true count:")
    for name in [arguments.only] if arguments.only else SETTINGS:
        began = time.perf_counter()
        fit = uijax.blind(co2, basis, **SETTINGS[name])
        per_sample = np.corrcoef(fit.input, count)[0, 1]
        per_level = np.corrcoef(fit.input[firsts], count[firsts])[0, 1]
        print(
            f"{name:10}{per_sample:.3f} per sample, {per_level:.3f} per level; "
            f"{fit.model.system.lags} lags, log evidence {fit.log_evidence:.0f}, "
            f"{time.perf_counter() - began:.0f} s",
            flush=True,
        )


if __name__ == "__main__":
    main()
