"""`uijax study`: run the Monte Carlo study that a TOML file describes."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("config", type=Path, help="the study's TOML file")


def run(arguments: Namespace) -> int:
    return 0
