"""Run the papers' studies, and rewrite the results in docs/reproductions.md.

    python -m experiments.papers [NAME ...]

Finished studies are kept and an interrupted one resumes. After a change to the library, pass
--overwrite: stored results do not notice it.
"""

import argparse
import shutil
import sys
from pathlib import Path

import jax

import uijax
from experiments.papers import convergence, examples, page
from uijax.montecarlo.programs import compiled

ROOT = Path(__file__).parents[2]
CONFIGS = ROOT / "configs"
PAGE = ROOT / "docs" / "reproductions.md"


def run(name: str, out: Path, quick: bool, overwrite: bool) -> None:
    study = uijax.read_study(CONFIGS / f"{name}.toml", quick)
    print(uijax.run_study(study, out / name, overwrite=overwrite), end="\n\n", flush=True)
    extras = {
        "optimizers": (convergence.FILE, convergence.measure),
        "saturation": (examples.FILE, examples.saturation),
        "occupancy": (examples.FILE, examples.occupancy),
    }
    if name in extras:
        file, make = extras[name]
        if overwrite or not (out / name / file).exists():
            make(study, out / name / file)


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(page.STUDIES))
    parser.add_argument("--out", type=Path, help="for the results (default: build/papers)")
    parser.add_argument("--quick", action="store_true", help="small sizes; the page goes to --out")
    parser.add_argument("--overwrite", action="store_true", help="run the studies afresh")
    parser.add_argument("--page-only", action="store_true", help="run nothing")
    arguments = parser.parse_args(argv)
    if unknown := set(arguments.names) - set(page.STUDIES):
        parser.error(f"no such study: {', '.join(unknown)}")
    out = arguments.out or ROOT / "build" / ("papers" + "-quick" * arguments.quick)
    uijax.use_all_cores()
    if not arguments.page_only:
        for name in arguments.names or page.STUDIES:
            run(name, out, arguments.quick, arguments.overwrite)
            compiled.cache_clear()  # all the studies' programs together would take gigabytes
            jax.clear_caches()
    out.mkdir(parents=True, exist_ok=True)
    target = Path(shutil.copy(PAGE, out)) if arguments.quick else PAGE
    page.rewrite(target, out)
    print(f"wrote {target}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
