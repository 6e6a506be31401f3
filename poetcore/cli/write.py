"""`poetcore write`."""

import gc
import json
import sys
from argparse import Namespace
from pathlib import Path

from poetcore.cards import DEFAULT_FONT
from poetcore.cli.options import AddCommand, add_llm_options, add_poet_options, load_poet
from poetcore.errors import InputError


def add_commands(add: AddCommand) -> None:
    parser = add("write", help="write a poem on a theme or a photo")
    parser.add_argument("words", nargs="*", metavar="WORDS")
    parser.add_argument("--photo", type=Path, metavar="FILE")
    parser.add_argument("--form", help="五绝, 七绝 (the default), 五律 or 七律")
    parser.add_argument("--acrostic", metavar="CHARS", help="2-8 characters to head the lines")
    parser.add_argument("--first-line", metavar="LINE", help="your own line, to be continued")
    parser.add_argument("--poem", metavar="TEXT", help="a poem that --rewrite changes")
    parser.add_argument("--rewrite", type=int, metavar="N", help="the line to replace, from 1")
    parser.add_argument("--book", help="平水韵 (pingshui, the default) or 中华新韵 (xinyun)")
    parser.add_argument("--rhyme", metavar="GROUP", help="such as 尤, or a character in it")
    parser.add_argument("--script", help="simplified or traditional")
    parser.add_argument("--seed", type=int, metavar="N", help="the same seed gives the same poem")
    parser.add_argument("--effort", default="default", help="fast, default or best")
    parser.add_argument("--card", type=Path, metavar="FILE", help="also draw it, as a JPEG")
    parser.add_argument("--font", default=DEFAULT_FONT, help="for the card; default: LXGW WenKai")
    parser.add_argument("--json", action="store_true")
    add_poet_options(parser)
    add_llm_options(parser)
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
        acrostic=options.acrostic,
        first_line=options.first_line,
        poem=options.poem,
        rewrite=options.rewrite,
        book=options.book,
        rhyme=options.rhyme,
        script=options.script,
    )
    if options.card:
        from poetcore.cards.painter import Painter

        painter = Painter(options.font)
        if options.photo and options.card.exists() and options.card.samefile(options.photo):
            raise InputError("The card would overwrite the photo. Give it another name.")
    gc.disable()  # importing torch makes no garbage, and collecting is a fifth of the wait
    poem = load_poet(options).answer(request)
    gc.freeze()
    gc.enable()
    print(json.dumps(poem.as_dict(), ensure_ascii=False) if options.json else poem, flush=True)
    if poem.meaning and not options.json:
        print(poem.meaning, file=sys.stderr)
    for note in () if options.json else poem.notes:
        print(note.text, file=sys.stderr)
    if options.card:
        try:
            options.card.write_bytes(painter.draw(poem, request.photo))
        except OSError as error:
            raise InputError(f"Cannot write {options.card}: {error.strerror}.") from error
