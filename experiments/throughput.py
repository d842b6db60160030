"""The throughput of `uijax.batch` on the devices present, in float64 and float32.

python experiments/throughput.py [PROBLEM ...] [--lanes N]
"""

import argparse
import time
from functools import partial
from timeit import repeat

import jax
import numpy as np

import uijax
from uijax.montecarlo import devices
from uijax.montecarlo.scores import score

PAPERS = {"delay": 1, "offset": False, "initial": "rest", "noise": "gaussian", "kernel": "tc"}
# Each problem's scenario, at its default size, and what its estimator is told.
PROBLEMS = {
    "fir": ("fir", ()),
    "hammerstein": ("hammerstein", ()),
    "cascade": ("cascade", ()),
    "blind": ("blind", ()),
    "errors-in-variables": ("noisy-input", "noise_ratio"),
}


def scored(estimator: uijax.Estimator, record: uijax.Record) -> jax.Array:
    return score(estimator(record), record)["fit_response"]


def measure(problem: str, lanes: int, dtypes: list[str]) -> None:
    kind, knows = PROBLEMS[problem]
    records = uijax.batch(uijax.Scenario(kind))(jax.random.split(jax.random.key(0), lanes))
    batched = uijax.batch(partial(scored, uijax.Estimator(problem, knows, **PAPERS)))
    for dtype in dtypes:
        stacked = jax.tree.map(lambda x, to=dtype: x.astype(to) if np.ndim(x) else x, records)
        start = time.perf_counter()
        fits = batched(stacked)
        first = time.perf_counter() - start
        seconds = min(repeat(partial(batched, stacked), number=1, repeat=3))
        print(
            f"{problem:20}{dtype:9}{lanes / seconds:8.0f}{1e3 * seconds / lanes:9.3f}{first:14.1f}"
            f"{np.fmax(fits, 0).mean():10.2f}{np.isnan(fits).sum():8}",
            flush=True,
        )


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", metavar="PROBLEM", help=", ".join(PROBLEMS))
    parser.add_argument("--lanes", type=int, help="default: 256 a core, 2048 an accelerator")
    parser.add_argument("--one-device", action="store_true", help="threads instead of CPU devices")
    arguments = parser.parse_args(argv)
    if unknown := set(arguments.problems) - set(PROBLEMS):
        parser.error(f"no such problem: {', '.join(unknown)}")
    if not arguments.one_device:
        uijax.use_all_cores()
    lanes = arguments.lanes or devices.workers() * (256 if devices.on_cpu() else 2048)
    count = jax.device_count()
    dtypes = ["float32"] if jax.default_backend() == "tpu" else ["float64", "float32"]
    print(f"{devices.hardware()}; {count} device(s); JAX {jax.__version__}; {lanes} lanes")
    print(f"{'problem':20}{'type':9}  fits/s   ms/fit  first call/s  mean fit  failed")
    for problem in arguments.problems or PROBLEMS:
        measure(problem, lanes, dtypes)


if __name__ == "__main__":
    main()
