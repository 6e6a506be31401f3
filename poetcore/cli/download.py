"""`poetcore download`."""

from argparse import Namespace

from poetcore.cli.options import AddCommand
from poetcore.errors import ModelUnavailableError


def add_commands(add: AddCommand) -> None:
    summary = "fetch the vision model now, or mend a damaged copy"
    add("download", help=summary).set_defaults(run=_download)


def _download(_: Namespace) -> None:
    from poetcore.themes import hub

    try:
        print(f"The vision model is whole, in {hub.download()}")
    except ModelUnavailableError as error:
        raise ModelUnavailableError(hub.with_cause(error)) from error
