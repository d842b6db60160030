"""`uijax fit`: identify a model from a data file."""

from argparse import Namespace
from typing import Any

from uijax.cli.cache import compilation_cache
from uijax.cli.columns import read_record
from uijax.cli.destination import Destination, announce
from uijax.cli.fit_options import add_arguments, check

__all__ = ["add_arguments", "run"]


def run(arguments: Namespace) -> int:
    check(arguments)
    roles = {role: getattr(arguments, role) for role in ("input", "middle", "output")}
    roles["switches"] = [arguments.switch_column] if arguments.switch_column else []
    record = read_record(arguments, roles)
    count = len(record) - round(len(record) * (arguments.holdout or 0))
    if arguments.holdout and len(record) - count < 2:
        raise ValueError(f"--holdout leaves fewer than 2 of the {len(record)} samples to score on")
    destination = Destination.of(arguments, f"{arguments.file.stem}-{arguments.model}")

    from uijax.cli import reports
    from uijax.cli.models import identify

    with compilation_cache():
        fit = identify(arguments, record, count)
        held_out = {}
        if arguments.holdout:
            u, y = record.values["input"], record.values["output"]
            held_out = {"u": u[count:], "y": y[count:], "past": u[:count]}
        score = fit.score(**held_out) if held_out else None
        names = record.names
        figure = fit.plot(
            **held_out,
            input_names=names.get("input"),
            output_names=names["output"],
            middle_name=", ".join(names.get("middle", [])),
            time_unit=record.time_unit,
        )
        writers: dict[str, Any] = {".png": figure.savefig}
        if arguments.out is not None:
            writers |= {".npz": fit.save, **reports.tables(fit, record)}
        paths = destination.write(writers)
        if arguments.json:
            extras = {"held_out_score": score, "columns": names, "time_unit": record.time_unit}
            print(reports.as_json(reports.described(fit) | extras | {"files": paths}))
            return 0
        print(reports.heading(arguments.file, record), fit, sep="\n")
        if score is not None:
            print(
                f"Held-out fit: {reports.percent(score)} on the last {len(record) - count} samples"
            )
    announce(paths)
    return 0
