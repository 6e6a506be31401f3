"""What both commands need of the terminal and their arguments."""

import io
import sys
from argparse import ArgumentTypeError


def use_utf8_output() -> None:
    """The locale's encoding may have no Chinese."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise ArgumentTypeError("must be at least 1")
    return number
