"""Reads an operator's own poems, and accounts for each one that cannot be used."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from poetcore.errors import InputError
from poetcore.network.conditions import Style
from poetcore.network.vocabulary import UNKNOWN, Vocabulary
from poetcore.reading.pasted import read_poem, read_title
from poetcore.reading.reader import Reader
from poetcore.training.corpus import Verse, deduplicate, parse_poem, read_text

_PATTERNS = ("*.json", "*.txt", "*.json.xz", "*.txt.xz")
_MOST_UNKNOWN = 0.2  # of a poem's characters
_EXAMPLES_SHOWN = 3

_NO_TEXT = 'no "paragraphs" of text'
_OTHER_SHAPE = "not 4 or 8 lines of 5 or 7 characters"
_GAP = "a lost character"
_RARE = "too many characters that the model does not know"
_COPY = "a copy of an earlier poem"


@dataclass
class OwnPoems:
    poems: list[Verse] = field(default_factory=list)
    skipped: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # by reason

    def __str__(self) -> str:
        count = sum(map(len, self.skipped.values()))
        rows = [f"Poems to learn from: {len(self.poems):,}. Skipped: {count:,}."]
        for reason, places in self.skipped.items():
            shown = "; ".join(places[:_EXAMPLES_SHOWN] + ["…"] * bool(places[_EXAMPLES_SHOWN:]))
            rows.append(f"  {len(places):,} for {reason}: {shown}")
        return "\n".join(rows)


def _from_record(record: object) -> Verse | None:
    fields = record if isinstance(record, dict) else {}
    title, paragraphs = str(fields.get("title") or ""), fields.get("paragraphs")
    paragraphs = paragraphs.splitlines() if isinstance(paragraphs, str) else paragraphs
    if not isinstance(paragraphs, list) or not all(isinstance(text, str) for text in paragraphs):
        return None
    poem = parse_poem(title, paragraphs, Style.HOUSE)
    # Lines may also be parted by spaces, or by nothing but the end of a paragraph.
    return poem if poem.form else _from_text("\n".join(paragraphs), title)


def _from_json(path: Path) -> Iterator[Verse | None]:
    try:
        records = json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error
    if not isinstance(records, list):
        raise InputError(f'{path} should hold a list of {{"title", "paragraphs"}}.')
    return map(_from_record, records)


def _from_text(text: str, title: str = "") -> Verse:
    try:
        return parse_poem(title or read_title(text), ["。".join(read_poem(text))], Style.HOUSE)
    except InputError:
        return Verse(title, (), Style.HOUSE, None, text)


def _files(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        if not path.is_dir():
            yield path
        elif found := sorted(file for own in _PATTERNS for file in path.rglob("[!.]" + own)):
            yield from found
        else:
            raise InputError(f"{path} holds no .json or .txt file.")


def _fault(poem: Verse, vocabulary: Vocabulary) -> str:
    if not poem.form:
        return _GAP if any(gap in poem.written for gap in "□〇○") else _OTHER_SHAPE
    unknown = vocabulary.encode(poem.text).count(UNKNOWN)
    return _RARE if unknown > _MOST_UNKNOWN * len(poem.text) else ""


def read_own_poems(paths: Sequence[Path], reader: Reader, vocabulary: Vocabulary) -> OwnPoems:
    """Each path is a file, in the corpus's JSON layout or as plain text, or a folder of them."""
    read, places, usable = OwnPoems(), {}, []
    for path in _files(paths):
        is_json = ".json" in path.name.lower()
        found = _from_json(path) if is_json else map(_from_text, reader.split(read_text(path)))
        for number, poem in enumerate(found, 1):
            opening = f" ({' '.join(poem.written.split())[:10]})" if poem else ""
            place = f"{path.name}, poem {number}{opening}"
            if poem and not _fault(poem, vocabulary):
                places[id(poem)] = place
                usable.append(poem)
            else:
                read.skipped[_fault(poem, vocabulary) if poem else _NO_TEXT].append(place)
    read.poems = list(deduplicate(usable))
    if len(read.poems) < len(usable):
        kept = set(map(id, read.poems))
        read.skipped[_COPY] = [place for poem, place in places.items() if poem not in kept]
    return read
