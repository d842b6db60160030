"""`uijax study`: run the Monte Carlo study that a TOML file describes."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("config", type=Path, metavar="CONFIG", help="the study's TOML file")
    add("--quick", action="store_true", help="run the config's small setting")
    add("--out", type=Path, metavar="DIR", help="for the results (default: NAME-results)")
    add("--overwrite", action="store_true", help="discard the results in DIR instead of resuming")
    add("--runs", type=int, metavar="N", help="in place of the config's")
    add("--seed", type=int, metavar="N", help="in place of the config's")
    add("--precision", choices=["float64", "float32"], help="in place of the config's")
    add("--chunk", type=int, metavar="N", help="the most runs in one compiled call")
    add("--quiet", action="store_true", help="show no progress")
    add = parser.add_argument_group(
        "several machines (give all three to each process)"
    ).add_argument
    add("--coordinator", metavar="HOST:PORT", help="where process 0 listens")
    add("--processes", type=int, metavar="N", help="how many there are")
    add("--process-id", type=int, metavar="I", help="this one's number, from 0")


def run(arguments: Namespace) -> int:
    from uijax.montecarlo.config import read_study
    from uijax.montecarlo.devices import join_machines, use_all_cores
    from uijax.montecarlo.runner import run_study

    cluster = arguments.coordinator, arguments.processes, arguments.process_id
    if None not in cluster:
        join_machines(*cluster)
    elif cluster != (None, None, None):
        raise ValueError("give --coordinator, --processes and --process-id together")
    use_all_cores()
    overrides = {name: getattr(arguments, name) for name in ("runs", "seed", "precision")}
    study = replace(
        read_study(arguments.config, arguments.quick),
        **{name: value for name, value in overrides.items() if value is not None},
    )
    out = arguments.out or Path(arguments.config.stem + "-quick" * arguments.quick + "-results")
    results = run_study(
        study,
        out,
        chunk=arguments.chunk,
        overwrite=arguments.overwrite,
        progress=not arguments.quiet,
    )
    if results is not None:
        print(f"{results}\nThe runs, the summary and the plots are in {out}")
    return 0
