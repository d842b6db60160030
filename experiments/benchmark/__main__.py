"""Run the benchmark's sections, and rewrite their tables in docs/benchmarks.md."""

import argparse
import importlib
import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

from experiments.benchmark import environment, page
from experiments.benchmark.measuring import ROOT, Settings, isolated, timed

PAGE = ROOT / "docs" / "benchmarks.md"
RESULTS = ROOT / "build" / "benchmark"
# Each section, and the option that it cannot run without.
SECTIONS = {
    "baseline": None,
    "peers": "peers",
    "scaling": None,
    "methods": None,
    "startup": None,
    "bands": None,
    "sampler": None,
    "precision": None,
    "records": "data",
}


def measure(section: str, settings: Settings) -> dict[str, Any]:
    module = importlib.import_module(f"experiments.benchmark.sections.{section}")
    tables, seconds = timed(module.run, settings)
    options = {"peers": f" --peers PYTHON --runs {settings.runs}", "records": " --data DIR"}
    if settings.dense_runs:
        options["baseline"] = f" --dense-runs {settings.dense_runs}"
    command = f"python -m experiments.benchmark {section}{options.get(section, '')}"
    found = {"command": command + " --quick" * settings.quick, "seconds": seconds, "tables": tables}
    return found | isolated(environment.described)


def publish(section: str, result: dict[str, Any]) -> None:
    RESULTS.mkdir(parents=True, exist_ok=True)
    (RESULTS / f"{section}.json").write_text(json.dumps(result, indent=1))
    page.rewrite(PAGE, section, result)


def parse(argv: list[str] | None) -> tuple[list[str], Settings]:
    parser = argparse.ArgumentParser(prog="python -m experiments.benchmark", description=__doc__)
    add = parser.add_argument
    add("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    add("--peers", metavar="PYTHON", help="an interpreter that has the other libraries")
    add("--data", metavar="DIR", type=Path, help="the folder of measured records")
    add("--runs", type=int, default=5, help="systems in the peers' output-error comparison")
    add("--dense-runs", type=int, default=0, help="the fewest dense fits for a job, up to 40")
    add("--quick", action="store_true", help="a small trial that is printed and not stored")
    given = parser.parse_args(argv)
    if unknown := set(given.sections) - set(SECTIONS):
        parser.error(f"no such section: {', '.join(unknown)}")
    if given.runs < 1:
        parser.error("--runs must be at least 1")
    if given.data and not given.data.is_dir():
        parser.error(f"--data: {given.data} is not a folder")
    peers = given.peers and shutil.which(given.peers)
    if given.peers and not peers:
        parser.error(f"--peers: {given.peers} is not a program")
    ready = [name for name, needs in SECTIONS.items() if not needs or getattr(given, needs)]
    for name in given.sections or SECTIONS:
        if name not in ready:
            (parser.error if given.sections else print)(f"{name} needs --{SECTIONS[name]}")
    paths = peers and str(Path(peers).absolute()), given.data and given.data.absolute()
    return given.sections or ready, Settings(given.quick, given.runs, given.dense_runs, *paths)


def main(argv: list[str] | None = None) -> int:
    sections, settings = parse(argv)
    failed = False
    for section in sections:
        try:
            result = measure(section, settings)
        except (subprocess.CalledProcessError, subprocess.TimeoutExpired) as error:
            print(f"{section} failed: {error}\n{error.stderr}", file=sys.stderr)
            failed = True
            continue
        print(*page.block(result), sep="\n\n", end="\n\n", flush=True)
        if not settings.quick:
            publish(section, result)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
