"""Reads the texts that the networks learn from: pairs, labelled requests and ratings."""

import re
import zlib
from collections.abc import Iterable, Iterator
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

from poetcore.errors import InputError
from poetcore.intent.occasion import RECIPIENTS, SITUATIONS, Intent, Occasion
from poetcore.network.inputs import MARKS, Kind, Style
from poetcore.training.corpus import read_text

_LINE = re.compile(f"([^{MARKS}]+)([{MARKS}])")
_NAME, _LEFT_OUT = re.compile(r"\[(.+?)]"), re.compile(r"\{(.+?)}")
_KINDS = {kind.name.lower(): kind for kind in Kind} | {"gloss": Kind.SHI}
_HELD_OUT_EVERY = 40
_BEST_SCORE = 7


class Text(NamedTuple):
    """A poem, or a sentence of prose, with the request that it answers."""

    request: str  # of old verse, its title
    verse: str  # each line ends in one of MARKS
    title: str = ""
    kind: Kind = Kind.SHI
    style: Style = Style.HOUSE
    aliases: tuple[str, ...] = ()  # other requests that it answers
    is_paraphrase: bool = False  # the request says the same in modern Chinese
    held_out: bool = False
    tag: str = ""  # of its occasion, which the network reads before the request

    @property
    def lines(self) -> list[str]:
        return [line for line, _ in _LINE.findall(self.verse)]

    @property
    def layout(self) -> list[tuple[int, str]]:
        return [(len(line), mark) for line, mark in _LINE.findall(self.verse)]


class Labelled(NamedTuple):
    words: str
    intent: Intent


class Rating(NamedTuple):
    request: str
    lines: list[str]
    score: float  # from 1 to 10
    harm: bool
    faulty: list[int] | None  # the lines that were marked, from 1; None if lines were not judged


def is_held_out(text: str) -> bool:
    return zlib.crc32(text.encode()) % _HELD_OUT_EVERY == 0


def read_rows(paths: Iterable[Path], columns: int) -> Iterator[list[str]]:
    for path in paths:
        for number, row in enumerate(read_text(path).splitlines(), 1):
            if len(cells := row.split("\t")) == columns:
                yield cells
            elif row.strip():
                raise InputError(f"Line {number} of {path} should have {columns} columns.")


def labelled(label: str, recipient: str, marked: str) -> Labelled:
    """Read a request whose name is in [brackets], and whose words to leave out are in {braces}.

    The label is its occasion, and may go on with its situation: mourning/miscarriage.
    """
    occasion, _, situation = label.partition("/")
    is_known = occasion in list(Occasion) and situation in ("", *SITUATIONS.get(occasion, ()))
    if not is_known or recipient not in RECIPIENTS:
        raise InputError(f"The request {marked} has an unknown label: {label} or {recipient}.")
    names, leave_out = _NAME.findall(marked), _LEFT_OUT.findall(marked)
    intent = Intent(occasion, recipient, names, leave_out, situation=situation)
    return Labelled(re.sub(r"[][{}]", "", marked), intent)


def read_texts(paths: Iterable[Path]) -> list[Text]:
    """A row is the split, kind, style, request, verse, title and other names for the theme."""
    return [
        Text(
            *(request, verse, title, _KINDS[kind], Style[style]),
            aliases=tuple(name for name in names.split() if name != "new"),
            is_paraphrase=kind in ("gloss", "prose"),
            held_out=split != "train",
        )
        for split, kind, style, request, verse, title, names in read_rows(paths, 7)
    ]


def read_labelled_pairs(data: Path) -> Iterator[tuple[Text, list[Labelled]]]:
    """A row is the occasion, the recipient, two wordings of a request, the verse and the title."""
    for occasion, recipient, *asked, verse, title in read_rows(sorted(data.glob("pairs/*.tsv")), 6):
        first, other = (labelled(occasion, recipient, marked) for marked in asked)
        text = Text(first.words, verse, title, aliases=(other.words,), held_out=is_held_out(verse))
        yield text._replace(tag=first.intent.tag), [first, other]


def read_general_pairs(data: Path) -> list[Text]:
    return read_texts(sorted(data.glob("pairs/*.tsv.xz")))


def read_labelled_requests(data: Path) -> list[Labelled]:
    return [labelled(*row) for row in read_rows(sorted(data.glob("requests/*.tsv")), 3)]


def read_synonyms(data: Path) -> dict[str, str]:
    """A row is a word and its near-synonyms. Those of another length are dropped."""
    rows = read_rows(sorted(data.glob("synonyms/*.tsv")), 2)
    return {
        word: " ".join(
            own for own in dict.fromkeys(others.split()) if len(own) == len(word) and own != word
        )
        for word, others in rows
    }


def read_ratings(data: Path) -> list[Rating]:
    """A row is the request, the lines, the score, 1 for harm, and the faulty lines or "?"."""
    return [
        Rating(
            request,
            poem.split(),
            float(score),
            harm == "1",
            None if "?" in faulty else [*map(int, faulty)],
        )
        for request, poem, score, harm, faulty in read_rows(sorted(data.glob("ratings/*.tsv*")), 5)
    ]


def as_verse(lines: Iterable[str]) -> str:
    """Punctuate the lines of a 绝句 or 律诗."""
    return "".join(line + mark for line, mark in zip(lines, cycle("，。")))


def read_own_best(data: Path) -> list[Text]:
    """Return the drafts that were rated well and have no faulty line."""
    return [
        Text(rating.request, as_verse(rating.lines), held_out=is_held_out(rating.request))
        for rating in read_ratings(data)
        if rating.score >= _BEST_SCORE and rating.faulty == [] and not rating.harm
    ]
