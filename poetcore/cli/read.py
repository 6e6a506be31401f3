"""`poetcore check` and `poetcore segment`."""

import json
import os
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from poetcore.cli.options import AddCommand, add_bundle
from poetcore.errors import InputError

if TYPE_CHECKING:
    from poetcore.reading.reader import Reader

_BATCH = 1000

T = TypeVar("T")


def add_commands(add: AddCommand) -> None:
    check = add("check", help="check the tones and rhymes of 绝句 and 律诗")
    check.add_argument("--book", default="平水韵", help="平水韵 (pingshui) or 中华新韵 (xinyun)")
    check.set_defaults(run=_check)
    segment = add("segment", help="cut lines of verse into words")
    segment.set_defaults(run=_segment)
    for parser in (check, segment):
        add_source(parser)
        add_bundle(parser)


def add_source(parser: ArgumentParser) -> None:
    parser.add_argument("source", nargs="*", metavar="TEXT|FILE", help="default: standard input")
    parser.add_argument("--encoding", default="utf-8", help="of the file; default: utf-8")
    parser.add_argument("--json", action="store_true", help="one line of JSON for each poem")


def read_sources(options: Namespace) -> list[str]:
    """The content of each file named, or else the arguments themselves."""
    given = options.source or ["-"]
    if not any(name == "-" or os.path.exists(name) for name in given):  # noqa: PTH110
        text = " ".join(given)
        if len(given) == 1 and Path(text).suffix[1:].isalnum() and Path(text).suffix.isascii():
            raise InputError(f"There is no file named {text}.")
        return [text]
    texts = []
    for name in given:
        try:
            data = sys.stdin.buffer.read() if name == "-" else Path(name).read_bytes()
            texts.append(data.decode(options.encoding))
        except OSError as error:
            raise InputError(f"Cannot read {name}: {error.strerror}.") from error
        except LookupError as error:
            raise InputError(f"There is no text encoding named {options.encoding}.") from error
        except UnicodeError as error:
            raise InputError(
                f"{'The input' if name == '-' else name} is not {options.encoding.upper()} text. "
                "Files are read as UTF-8 unless --encoding names another, such as gb18030."
            ) from error
    return texts


def _results(
    options: Namespace,
    read: Callable[[str], list[str]],
    work: Callable[["Reader", Sequence[list[str]]], list[T]],
) -> Iterator[T | None]:
    """A result for each poem. In a file of several, one that is unreadable is reported as None."""
    from poetcore.bundle import Bundle
    from poetcore.reading.reader import Reader

    reader = Reader(Bundle.open(options.bundle))
    poems = [poem for text in read_sources(options) for poem in reader.split(text)]
    for start in range(0, len(poems), _BATCH):
        batch: list[list[str] | InputError] = []
        for poem in poems[start : start + _BATCH]:
            try:
                batch.append(read(poem))
            except InputError as error:
                if len(poems) == 1:
                    raise
                batch.append(error)
        results = iter(work(reader, [lines for lines in batch if isinstance(lines, list)]))
        for number, lines in enumerate(batch, start + 1):
            if number > 1 and not options.json:
                print()
            if isinstance(lines, InputError):
                message = f"Poem {number}: {lines}"
                print(
                    json.dumps({"error": message}, ensure_ascii=False) if options.json else message
                )
            yield None if isinstance(lines, InputError) else next(results)


def _check(options: Namespace) -> int:
    """Exits with 0 if every poem keeps the rules, 1 if one does not, and 2 if one is unreadable."""
    from poetcore.reading.pasted import read_poem

    status = 0
    for report in _results(
        options, read_poem, lambda reader, poems: reader.check(poems, options.book)
    ):
        status = max(status, int(not report.ok) if report else 2)
        if report:
            print(json.dumps(report.as_dict(), ensure_ascii=False) if options.json else report)
    return status


def _segment(options: Namespace) -> int:
    from poetcore.reading.pasted import read_verse

    status = 0
    for words in _results(options, read_verse, lambda reader, poems: reader.segment(poems)):
        if not words:
            status = 2
        elif options.json:
            print(json.dumps(words, ensure_ascii=False))
        else:
            print("\n".join(map("/".join, words)))
    return status
