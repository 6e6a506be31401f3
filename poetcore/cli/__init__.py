"""The `poetcore` command. Each subcommand imports what it needs, so that the rest start quickly."""

import argparse
import logging
import os
import sys

from poetcore.cli import download, evaluate, mend, read, train, write
from poetcore.console import use_utf8_output
from poetcore.errors import InputError, ModelUnavailableError


def main(arguments: list[str] | None = None) -> None:
    use_utf8_output()
    parser = argparse.ArgumentParser(
        prog="poetcore",
        description="Write, mend, check and segment classical Chinese regulated verse.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for module in (write, mend, read, download, train, evaluate):
        module.add_commands(commands.add_parser)
    options = parser.parse_args(arguments)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("poetcore").setLevel(logging.INFO)
    try:
        status = options.run(options)
        sys.stdout.flush()
    except (InputError, ModelUnavailableError) as error:
        parser.exit(2, f"poetcore: {error}\n")
    except KeyboardInterrupt:
        status = 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # as with `| head`
        status = 141
    if status:
        sys.exit(status)
