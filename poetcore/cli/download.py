"""`poetcore download`."""

from argparse import Namespace

from poetcore.cli.options import AddCommand


def add_commands(add: AddCommand) -> None:
    add("download", help="fetch the vision model now, not on first use").set_defaults(run=_download)


def _download(_: Namespace) -> None:
    from poetcore.themes import hub

    print(f"The vision model is in {hub.download()}")
