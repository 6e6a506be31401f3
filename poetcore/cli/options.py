"""Options that several subcommands share."""

from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path

AddCommand = Callable[..., ArgumentParser]


def add_bundle(parser: ArgumentParser) -> None:
    parser.add_argument("--bundle", type=Path, metavar="DIR", help="in place of the shipped one")


def add_lexicon(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--lexicon", type=Path, metavar="FILE", help="诗学含英, in place of the learned lexicon"
    )


def add_device(parser: ArgumentParser) -> None:
    parser.add_argument("--device", choices=["cpu", "cuda"], help="default: CUDA if present")
