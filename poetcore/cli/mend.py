"""`poetcore mend`."""

import json
import sys
from argparse import Namespace
from functools import cache, partial

from poetcore.cli.options import AddCommand, add_poet_options, load_poet
from poetcore.cli.read import add_source, read_sources
from poetcore.errors import InputError


def add_commands(add: AddCommand) -> None:
    parser = add("mend", help="change a poem as little as its metre needs")
    add_source(parser)
    parser.add_argument("--book", help="平水韵 (pingshui, the default) or 中华新韵 (xinyun)")
    parser.add_argument("--rhyme", metavar="GROUP", help="default: the nearest")
    parser.add_argument("--seed", type=int, metavar="N", help="the same seed gives the same poem")
    add_poet_options(parser)
    parser.set_defaults(run=_mend)


def _mend(options: Namespace) -> int:
    """Exits with 2 if a poem could not be mended. The others in its file are mended still."""
    from poetcore.bundle import Bundle
    from poetcore.reading.reader import Reader
    from poetcore.request import Request

    split = Reader(Bundle.open(options.bundle)).split
    texts = [poem for text in read_sources(options) for poem in split(text)]
    load, status = cache(partial(load_poet, options)), 0
    for number, text in enumerate(texts, 1):
        if number > 1 and not options.json:
            print()
        try:
            request = Request.mending(
                text, seed=options.seed, book=options.book, rhyme=options.rhyme
            )
            poem = load().answer(request)
        except InputError as error:
            if len(texts) == 1:
                raise
            message, status = f"Poem {number}: {error}", 2
            print(json.dumps({"error": message}, ensure_ascii=False) if options.json else message)
            continue
        print(json.dumps(poem.as_dict(), ensure_ascii=False) if options.json else poem, flush=True)
        said: list[str] = [own.text for own in poem.changes] or ["It keeps the rules already."]
        for row in () if options.json else [*said, *(note.text for note in poem.notes)]:
            print(row, file=sys.stderr)
    return status
