"""The options of `uijax fit`, and which models take them."""

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable

from uijax.cli import columns, destination
from uijax.cli.columns import positive

SHARED = ("lags", "delay", "offset", "drift", "initial", "noise", "kernel", "knots", "method")
BASES = ("switches", "switch_column", "frequencies")
NOISY_INPUT = ("noise_ratio", "input_noise_variance", "input_noise")
MODELS = {
    "fir": ("input", "holdout"),
    "output-error": ("input", "holdout", "order"),
    "hammerstein": ("input", "holdout", "order", "nonlinearity"),
    "cascade": ("input", "holdout", "middle", "input_noise"),
    "blind": ("order", *BASES),
    "errors-in-variables": ("input", "holdout", "order", *NOISY_INPUT),
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--model", choices=MODELS, default="fir", help="(default: fir)")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add = columns.add_arguments(parser, "the output").add_argument
    add("--middle", action="append", default=[], metavar="COL", help="a cascade's middle signal")
    add("--holdout", type=_share, metavar="SHARE", help="score on this last share, such as 0.3")

    add = parser.add_argument_group(
        "model", "What is left out is chosen from the data."
    ).add_argument
    add("--lags", type=int, metavar="N", help="the largest lag")
    add("--delay", type=int, metavar="N", help="the first lag that may be nonzero")
    add("--offset", action=BooleanOptionalAction, help="whether the output has a constant term")
    add("--drift", type=int, metavar="N", help="the number of slow terms added to the output")
    add("--initial", metavar="NAME", help="what came before: rest, estimate, truncate, ...")
    add("--noise", metavar="NAME", help="gaussian, laplace, student or autoregressive")
    add("--kernel", metavar="NAME", help="tc, dc, ss, or flat for least squares")
    add("--knots", type=int, metavar="N", help="make the response linear between this many lags")
    add("--order", type=int, metavar="N", help="fit a transfer function with this many poles")
    add("--nonlinearity", metavar="NAME", help="gp, polynomial:DEGREE, saturation or dead-zone")
    add("--method", metavar="NAME", help="variational, em, gradient, map, mcem, sem, ...")
    add("--seed", type=int, metavar="N", help="for the methods that draw samples")

    add = parser.add_argument_group("noisy inputs").add_argument
    add("--noise-ratio", type=positive, metavar="R", help="output over input noise variance")
    add("--input-noise-variance", type=positive, metavar="V", help="if it is known")
    add("--input-noise", metavar="NAME", help="gaussian, laplace or student")

    group = parser.add_argument_group("the input of a blind model", "Several outputs need none.")
    add = group.add_mutually_exclusive_group().add_argument
    add("--switches", type=_list_of(int), metavar="ROWS", help="where it takes a new level")
    add("--switch-column", metavar="COL", help="it takes a new level where this column does")
    add("--frequencies", type=_list_of(float), metavar="LIST", help="of its sinusoids, in radians")
    destination.add_arguments(parser, "the plot, the saved model and the tables")


def check(arguments: Namespace) -> None:
    """That the options given are those that the model takes."""
    model = arguments.model
    for name in dict.fromkeys(name for own in MODELS.values() for name in own):
        if getattr(arguments, name) not in (None, []) and name not in MODELS[model]:
            takers = " or ".join(other for other, own in MODELS.items() if name in own)
            raise ValueError(f"--{name.replace('_', '-')} needs --model {takers}, not {model}")
    for name in ("input", "middle", "output"):
        if name in ("output", *MODELS[model]) and not getattr(arguments, name):
            raise ValueError(f"--model {model} needs --{name} COL")


def _share(text: str) -> float:
    share = positive(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    if share >= 1:
        raise ArgumentTypeError(f"must be between 0 and 1, or a percentage, not {text!r}")
    return share


def _list_of(kind: type) -> Callable[[str], list]:
    def parse(text: str) -> list:
        try:
            return [kind(item) for item in text.split(",")]
        except ValueError:
            numbers = "whole numbers" if kind is int else "numbers"
            raise ArgumentTypeError(f"must be {numbers} with commas between: {text!r}") from None

    return parse
