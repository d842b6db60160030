"""The defaults on measured records."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import uijax
from experiments.benchmark.measuring import Settings, isolated, timed
from experiments.benchmark.page import Table, judged, table
from experiments.benchmark.rivals.least_squares import validated
from experiments.benchmark.scenarios import fit


class Record(NamedTuple):
    """The columns of the inputs and of the output, and the samples to fit."""

    columns: tuple[int, ...]
    split: int
    problem: str = "fir"
    rows: int | None = None


RECORDS = {
    "dryer.dat": Record((0, 1), 500),
    "exchanger.dat": Record((1, 2), 3000, "hammerstein"),
    "flutter.dat": Record((0, 1), 512),
    "glassfurnace.dat": Record((1, 2, 3, 7), 831),
    "robot_arm.dat": Record((0, 1), 512),
    "gas_furnace.csv": Record((0, 1), 148),
    "tanks1.dat": Record((0, 1), 1250),
    "Occupancy_Estimation.csv": Record((18, 14), 2600, rows=5305),
}
TANKS = "dataBenchmark.csv"
BEST_LINEAR, VOLTERRA = 0.75, 0.54  # published test errors, in volts


def read(path: Path, columns: tuple[int, ...], rows: int | None = None) -> np.ndarray:
    layout: Any = {"delimiter": ",", "skiprows": 1} if path.suffix == ".csv" else {}
    return np.loadtxt(path, usecols=columns, max_rows=rows, **layout)


def compare(folder: str, name: str) -> list[float]:
    columns, split, problem, rows = RECORDS[name]
    values = read(Path(folder, name), columns, rows)
    u, y = values[:, :-1].squeeze(), values[:, -1]
    found, seconds = timed(getattr(uijax, problem), u[:split], y[:split])
    simulated = found.simulate(u), validated(u, y[:split], cubic=problem == "hammerstein")
    return [seconds, *(100 * fit(output[split:], y[split:]) for output in simulated)]


def tank_error(folder: str, problem: str) -> float:
    u, u_test, y, y_test = read(Path(folder, TANKS), (0, 1, 2, 3)).T
    return float(np.sqrt(np.mean((getattr(uijax, problem)(u, y).simulate(u_test) - y_test) ** 2)))


def measure(folder: str, names: list[str], problems: list[str]) -> list[Any]:
    return [[compare(folder, name) for name in names], [tank_error(folder, p) for p in problems]]


def run(settings: Settings) -> list[Table]:
    names = settings.size(list(RECORDS), ["gas_furnace.csv"])
    problems = settings.size(["fir", "hammerstein"], ["fir"])
    found, errors = isolated(measure, str(settings.data), names, problems)
    rows = [
        [
            f"`{name}`",
            f"`{RECORDS[name].problem}`",
            seconds,
            ours,
            theirs,
            judged(ours - theirs, -2),
        ]
        for name, (seconds, ours, theirs) in zip(names, found)
    ]
    mean = judged(np.mean([ours - theirs for _, ours, theirs in found]), least=2)
    return [
        table(
            "Fit of the simulated output on the part that was held out. The records share one "
            "process, so a time includes whatever had not yet been compiled.",
            ["Record", "Call", "Seconds", "uijax", "Least squares", "Lead"],
            [*rows, ["Mean", None, None, None, None, mean]],
        ),
        table(
            f"`{TANKS}`: fitted to `uEst` and `yEst`, simulated from `uVal` alone. The targets are "
            "published test errors.",
            ["Call", "RMSE in V, against the best linear model", "Against the Volterra model"],
            [
                [f"`{problem}`", judged(error, most=BEST_LINEAR), judged(error, most=VOLTERRA)]
                for problem, error in zip(problems, errors)
            ],
        ),
    ]
