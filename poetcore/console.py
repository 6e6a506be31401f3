"""The terminal."""

import io
import sys


def use_utf8_output() -> None:
    """The locale's encoding may have no Chinese."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
