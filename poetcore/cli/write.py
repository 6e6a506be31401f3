"""`poetcore write`."""

import json
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

from poetcore.cli.options import AddCommand, add_bundle, add_device, add_lexicon


def add_commands(add: AddCommand) -> None:
    parser = add("write", help="write a poem on a theme or a photo")
    parser.add_argument("words", nargs="*", metavar="WORDS")
    parser.add_argument("--photo", type=Path, metavar="FILE")
    parser.add_argument("--form", help="五绝, 七绝 (the default), 五律 or 七律")
    parser.add_argument("--seed", type=int, metavar="N", help="the same seed gives the same poem")
    parser.add_argument("--effort", default="default", help="fast, default or best")
    parser.add_argument("--json", action="store_true")
    for add_option in (add_lexicon, add_bundle, add_device):
        add_option(parser)
    parser.set_defaults(run=_write)


def _write(options: Namespace) -> None:
    from poetcore.request import Request

    # Before torch is loaded, so that a mistake is reported at once.
    request = Request.of(
        " ".join(options.words),
        photo=options.photo,
        form=options.form,
        seed=options.seed,
        effort=options.effort,
    )
    from poetcore.poet import Poet

    poem = Poet.load(options.bundle, lexicon=options.lexicon, device=options.device).answer(request)
    print(json.dumps(asdict(poem), ensure_ascii=False) if options.json else poem)
