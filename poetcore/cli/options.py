"""Options that several subcommands share."""

import json
import os
import shlex
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from poetcore.bundle import Bundle
from poetcore.llm.server import DEFAULT_SECONDS, GRAMMAR_SERVERS

if TYPE_CHECKING:
    from poetcore.poet import Poet

AddCommand = Callable[..., ArgumentParser]


def add_bundle(parser: ArgumentParser) -> None:
    parser.add_argument("--bundle", type=Path, metavar="DIR", help="in place of the shipped one")


def add_lexicon(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--lexicon", type=Path, metavar="FILE", help="诗学含英, in place of the learned lexicon"
    )


def add_blocklist(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--blocklist", type=Path, metavar="FILE", help="words to refuse and never write, one a row"
    )


def add_device(parser: ArgumentParser) -> None:
    parser.add_argument("--device", choices=["cpu", "cuda"], help="default: CUDA if present")


def add_poet_options(parser: ArgumentParser) -> None:
    for add_option in (add_blocklist, add_lexicon, add_bundle, add_device):
        add_option(parser)


def json_object(text: str) -> dict[str, Any]:
    if not isinstance(found := json.loads(text), dict):
        raise ValueError(text)
    return found


def add_llm_options(parser: ArgumentParser) -> None:
    about = "The request is sent there. Its key, if it needs one, is read from POETBOT_LLM_KEY."
    add = parser.add_argument_group("a large model as the writer", about).add_argument
    add("--llm-url", metavar="URL", help="OpenAI-compatible, such as http://127.0.0.1:8000/v1")
    add("--llm-model", metavar="NAME")
    add("--llm-grammar", choices=GRAMMAR_SERVERS, help="send the metre as this server's grammar")
    add("--llm-timeout", type=float, default=DEFAULT_SECONDS, metavar="SECONDS", help="default: 45")
    add("--llm-photos", action="store_true", help="send the photo itself, not only its themes")
    add("--llm-options", type=json_object, metavar="JSON", help="more fields for each call")


def announce(bundle: Bundle) -> None:
    print(f"Bundle {bundle.version} is in {bundle.folder}")
    print(f"Try it: poetcore write 明月 --bundle {shlex.quote(str(bundle.folder))}")


def load_poet(options: Namespace) -> "Poet":
    from poetcore.poet import Poet

    llm = {name: value for name, value in vars(options).items() if name.startswith("llm_")}
    return Poet.load(
        options.bundle,
        lexicon=options.lexicon,
        blocklist=options.blocklist,
        device=options.device,
        llm_key=os.environ.get("POETBOT_LLM_KEY"),
        **llm,
    )
