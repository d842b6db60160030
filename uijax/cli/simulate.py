"""`uijax simulate`: run a saved model on the input in a data file."""

import math
import warnings
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

from uijax.cli import columns, destination
from uijax.cli.cache import compilation_cache

SAME_RATE = 0.01  # the relative difference of sample times that passes without a warning


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="MODEL", help="the .npz file from 'uijax fit --out DIR'")
    add("--json", action="store_true", help="print one JSON object")
    add("--past", choices=["rest", "steady"], help="what came before (default: as in the fit)")
    columns.add_arguments(parser, "a measured output, to score the simulation on")
    destination.add_arguments(parser, "the table")


def run(arguments: Namespace) -> int:
    if not arguments.input:
        raise ValueError("simulate needs --input COL")
    record = columns.read_record(arguments, {"input": arguments.input, "output": arguments.output})

    from uijax.cli import reports
    from uijax.cli.tables import write_table
    from uijax.results.channels import by_channel, stages
    from uijax.results.storage import load

    fit, u, y = load(arguments.model), record.values["input"], record.values.get("output")
    first, outputs = stages(fit)[0], fit.data.output.shape[1]
    needed = {"input": by_channel(first, first.impulse_response).shape[2], "output": outputs}
    for role, names in record.names.items():
        if len(names) != needed[role]:
            raise ValueError(f"the model takes {needed[role]} --{role} column(s), not {len(names)}")
    own, given = fit.sample_time, record.sample_time
    if own and given and not math.isclose(own, given, rel_tol=SAME_RATE):
        warnings.warn(
            f"the model's sample time is {own:g}, but the file's is {given:g}", stacklevel=1
        )
    target = destination.Destination.of(arguments, f"{arguments.file.stem}-simulated")
    with compilation_cache():
        output, std = fit.simulate(u, arguments.past), fit.simulate_std(u, arguments.past)
        score = None if y is None else fit.score(u, y, arguments.past)
    unnamed = ["output"] if outputs == 1 else [f"output {k + 1}" for k in range(outputs)]
    table = reports.add_channels(reports.clock(record, len(u)), record.names["input"], {"{}": u})
    signals = ({} if y is None else {"{}": y}) | {"{} simulated": output, "{} simulated std": std}
    reports.add_channels(table, record.names.get("output", unnamed), signals)
    paths = target.write({".csv": partial(write_table, columns=table)})
    if arguments.json:
        print(
            reports.as_json({"output": output, "output_std": std, "score": score, "files": paths})
        )
        return 0
    print(f"Simulated {len(u)} samples" + ("" if y is None else f": fit {reports.percent(score)}"))
    destination.announce(paths)
    return 0
