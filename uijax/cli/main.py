"""The `uijax` command. Commands import JAX only once they run, so that help is quick."""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, NoReturn

from uijax.cli import demo, fit, simulate, study

COMMANDS: dict[str, tuple[Any, str]] = {
    "demo": (demo, "simulate a Hammerstein system, identify it, and plot the result"),
    "fit": (fit, "identify a model from the columns of a data file"),
    "simulate": (simulate, "run a saved model on the input in a data file"),
    "study": (study, "run a Monte Carlo study"),
}
INTERRUPTED = 130
LONGEST_MESSAGE = 1000


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"uijax: error: {_one_line(message)}\nSee '{self.prog} --help'.\n")


def build_parser() -> Parser:
    parser = Parser(prog="uijax", description="Identify dynamical systems with uncertain inputs.")
    parser.add_argument("--version", action="version", version=f"uijax {version('uijax')}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (module, purpose) in COMMANDS.items():
        description = f"{purpose[0].upper()}{purpose[1:]}."
        module.add_arguments(commands.add_parser(name, help=purpose, description=description))
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that the console lacks
    arguments = build_parser().parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            warnings.filterwarnings("ignore", "Glyph .* missing from")  # one for each character
            status = COMMANDS[arguments.command][0].run(arguments)
        sys.stdout.flush()
        return status or 0
    except KeyboardInterrupt:
        print("uijax: interrupted", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would try to flush once more on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except Exception as error:
        if os.environ.get("UIJAX_TRACEBACK"):
            raise
        print(f"uijax: error: {_explained(error)}", file=sys.stderr)
        return 1


def _explained(error: Exception) -> str:
    if isinstance(error, MemoryError) or "RESOURCE_EXHAUSTED" in str(error):
        return "out of memory; use fewer rows or lags"
    if isinstance(error, OSError) and error.filename is not None:
        return _one_line(f"{error.filename}: {error.strerror}")
    first, _, rest = str(error).strip().partition("\n")
    if isinstance(error, ValueError | TypeError | OSError | ImportError):
        return f"{_one_line(first)}\n{_one_line(rest)}".strip()
    cause = _one_line(f"{type(error).__name__}: {first}")
    return f"{cause}\nThis is a fault in uijax; set UIJAX_TRACEBACK=1 to see where."


def _show_warning(message: Any, *_: Any, **__: Any) -> None:
    print(f"uijax: warning: {_one_line(str(message))}", file=sys.stderr)


def _one_line(text: str) -> str:
    return " ".join(text.split())[:LONGEST_MESSAGE]
