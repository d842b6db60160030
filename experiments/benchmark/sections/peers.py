"""Time and fit against the other libraries."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

import uijax
from experiments.benchmark import environment
from experiments.benchmark.contest import DEGREE, LAGS, ORDER, Model, enter
from experiments.benchmark.measuring import Settings, isolated
from experiments.benchmark.page import Table, judged, table
from experiments.benchmark.rivals import libraries
from experiments.benchmark.scenarios import Array
from experiments.throughput import PAPERS

PACKAGES = ("impulseest", "control", "sippy_unipi", "pysib", "jax-sysid", "jax", "numpy")
GIVEN = PAPERS | {"lags": LAGS}


class Peer(NamedTuple):
    label: str
    recipe: Callable[[Array, Array], Model]
    module: str
    speedup: float | None = None  # the target, at an equal or better fit


class Contest(NamedTuple):
    caption: str
    ours: Callable[..., uijax.Fit]
    peers: list[Peer]
    runs: int | None  # None leaves it to the command line
    samples: int = 500
    nonlinear: bool = False


IMPULSEEST = Peer("impulseest, TC", libraries.impulseest_tc, "impulseest", 100)
CONTESTS = {
    "fir": Contest(
        f"FIR with {LAGS} lags",
        partial(uijax.fir, **GIVEN),
        [
            IMPULSEEST,
            Peer("python-control, `markov`", libraries.control_markov, "control"),
            Peer("sippy_unipi, FIR", libraries.sippy_fir, "sippy_unipi.io_opt"),
        ],
        runs=20,
    ),
    "output-error": Contest(
        "Output error at the true order",
        partial(uijax.output_error, order=ORDER, **GIVEN | {"kernel": None}),
        [
            Peer("pysib, `oe`", libraries.pysib_oe, "pysib", 20),
            Peer("pysib, `oe_filtered`", libraries.pysib_oe_filtered, "pysib", 20),
            Peer("sippy_unipi, OE", libraries.sippy_oe, "sippy_unipi.io_opt", 20),
            Peer("jax-sysid", libraries.jax_sysid_linear, "jax_sysid.models", 20),
        ],
        runs=None,
    ),
    "hammerstein": Contest(
        "Hammerstein with a cubic. Both sides are told the degree, and jax-sysid the order too",
        partial(uijax.hammerstein, nonlinearity=uijax.Polynomial(DEGREE), **GIVEN),
        [Peer("jax-sysid", libraries.jax_sysid_hammerstein, "jax_sysid.models", 50)],
        runs=5,
        nonlinear=True,
    ),
    "default": Contest(
        f"`fir(u, y)` with every option chosen from the data, against one fit with {LAGS} lags",
        uijax.fir,
        [IMPULSEEST._replace(speedup=1)],
        runs=3,
        samples=1000,
    ),
}


def measure(name: str, *sizes: Any) -> dict[str, Any]:
    def recipe(u: Array, y: Array) -> Model:
        fit = CONTESTS[name].ours(u, y)
        response = [*fit.impulse_response, *[0.0] * LAGS][1 : LAGS + 1]
        return np.array(response), partial(fit.simulate, past="rest")

    return enter(recipe, *sizes, warm=True)


def compare(name: str, settings: Settings) -> Table:
    contest = CONTESTS[name]
    runs = settings.size(contest.runs or settings.runs, 1)
    sizes = runs, contest.samples, contest.nonlinear
    ours = isolated(measure, name, *sizes)
    rows = [["uijax", 1e3 * ours["seconds"], *ours["fits"], ours["failed"], None, None]]
    for label, recipe, module, target in contest.peers:
        entry = recipe.__name__, module, *sizes, False
        theirs = isolated(libraries.measure, *entry, python=settings.peers)
        speedup, lead = theirs["seconds"] / ours["seconds"], ours["fits"][0] - theirs["fits"][0]
        margins = [judged(speedup, target), judged(lead, 0)] if target else [speedup, lead]
        rows.append([label, 1e3 * theirs["seconds"], *theirs["fits"], theirs["failed"], *margins])
    return table(
        f"{contest.caption}; {runs} systems, {contest.samples:,} samples.",
        [
            "Library",
            "ms",
            "Fit of g",
            "Fit on new data",
            "Failed",
            "uijax's speedup",
            "Its lead in g",
        ],
        rows,
    )


def run(settings: Settings) -> list[Table]:
    versions = isolated(environment.versions, *PACKAGES, python=settings.peers)
    first, *others = (compare(name, settings) for name in CONTESTS)
    return [first | {"caption": f"The peers ran with {versions}.\n\n{first['caption']}"}, *others]
