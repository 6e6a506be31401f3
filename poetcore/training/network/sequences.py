"""Turns a text into training sequences, asking for it in a different way each time."""

import random
import re
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from poetcore.network import inputs
from poetcore.network.inputs import END_MARK, POSITIONS, RHYME, TOKEN, Kind, Rows, Style
from poetcore.network.vocabulary import START, Vocabulary
from poetcore.prosody.rhymes import Readings, group_number
from poetcore.themes.modern import FUNCTION_CHARS
from poetcore.training.network.texts import Text

IGNORED = 0  # a target that is not learned; padding has it too
_LONGEST_TITLE = 10
_MOST_LINES, _WIDEST_LINE = 32, 15
_SERIAL = re.compile("[一二三四五六七八九十百]+首|其[一二三四五六七八九十]+| .*")


class Example(NamedTuple):
    rows: Rows
    targets: Rows  # [tokens]
    prefix: int  # how many tokens are read in both directions


def fits(text: Text) -> bool:
    """Whether the network has slots for it."""
    widths = [width for width, _ in text.layout]
    return (
        0 < len(widths) <= _MOST_LINES
        and max(widths) <= _WIDEST_LINE
        and inputs.FIRST_SLOT + sum(widths) + _LONGEST_TITLE < POSITIONS
    )


def _keywords(lines: Sequence[str], rng: random.Random) -> str:
    words = [line[at : at + 2] for line in lines for at in (0, 2) if line[at + 1 :]]
    words = list(filter(FUNCTION_CHARS.isdisjoint, words))
    return " ".join(rng.sample(words, min(len(words), rng.choice((1, 1, 2, 2, 3)))))


def _ask(text: Text, rng: random.Random) -> tuple[str, str]:
    """Choose a request for the text, which may be empty, and the title to learn with it."""
    if text.is_paraphrase:
        return text.request, ""
    tune, dot, heading = text.request.rpartition("·") if text.kind == Kind.CI else ("", "", "")
    tune, heading, keywords = tune + dot, heading or text.request, _keywords(text.lines, rng)
    if text.style == Style.HOUSE:
        ways = {
            (tune, ""): 6,
            (tune + keywords, text.title): 2,
            (f"{text.request} {keywords}", text.title): 3,
            (text.request, text.title): 50,
        }
    else:
        heading = _SERIAL.sub("", heading)[:24]
        title = heading if 2 <= len(heading) <= 6 else ""
        ways = {(tune, ""): 20, (tune + heading, ""): 30, (tune + keywords, title): 20}
    if text.aliases:
        ways[tune + rng.choice(text.aliases), text.title] = 35
    return rng.choices(list(ways), list(ways.values()))[0]


def _given_places(widths: Sequence[int], rng: random.Random) -> list[int]:
    """Choose characters to give: usually none; or line heads, whole lines, or scattered words."""
    starts, count = [0, *accumulate(widths)], len(widths)
    match rng.choices(["none", "heads", "lines", "words"], [84, 5, 5, 6])[0]:
        case "heads":
            return starts[: rng.choice((count, rng.randint(1, count)))]
        case "lines":
            kept = sorted(rng.sample(range(count), rng.choice((min(1, count - 1), count - 1))))
            return [at for line in kept for at in range(starts[line], starts[line + 1])]
        case "words":
            share = rng.choice((0.1, 0.1, 0.4, 0.8))
            pairs = [at for at in range(0, starts[-1] - 1, 2) if rng.random() < share]
            return [at + offset for at in pairs for offset in (0, 1)]
    return []


class Encoder:
    def __init__(self, vocabulary: Vocabulary, readings: Readings) -> None:
        self._vocabulary, self._readings = vocabulary, readings

    def _slots(self, text: Text, metre: bool, knows_rhyme: bool) -> Rows:
        lines, layout = text.lines, text.layout
        tones = [
            self._readings.line_tones(line, rhymes=mark == "。") if metre else ""
            for line, (_, mark) in zip(lines, layout, strict=True)
        ]
        slots = np.concatenate(
            [
                inputs.line_slots(layout, n, own, text.kind, text.style)
                for n, own in enumerate(tones)
            ]
        )
        if metre and text.kind == Kind.SHI and lines[1:]:
            shared = self._readings.shared_groups("".join(line[-1] for line in lines[1::2]))
            opens = not shared.isdisjoint(self._readings.groups.get(lines[0][-1], ""))
            # Unless the user chose the rhyme, it is known only once it has been written.
            start = 0 if knows_rhyme else len("".join(lines[: 1 if opens else 2]))
            slots[start:, RHYME] = group_number(shared)
        return slots

    def _example(
        self, text: Text, request: str, title: str, slots: Rows, given: list[int]
    ) -> Example:
        verse = np.array(self._vocabulary.encode("".join(text.lines)))
        named = self._vocabulary.encode(title[:_LONGEST_TITLE] + END_MARK) if title else []
        prefix = [
            inputs.request_rows(self._vocabulary, request),
            inputs.given_rows(slots[given], verse[given]),
        ]
        title_slots = inputs.title_slots(len(verse), len(named), text.kind, text.style)
        rows, written = np.concatenate([*prefix, slots, title_slots]), [*verse, *named]
        start = len(rows) - len(written)
        rows[start:, TOKEN] = [START, *written[:-1]]
        targets = np.array([IGNORED] * start + written)
        targets[start:][given] = IGNORED
        return Example(rows, targets, start)

    def plain(self, text: Text, *, metre: bool = True) -> Example:
        """Ask for the verse alone, by the text's own request."""
        return self._example(text, text.tag + text.request, "", self._slots(text, metre, False), [])

    def varied(self, text: Text, rng: random.Random) -> Example:
        """Ask for the text in a way drawn at random."""
        metre = text.kind != Kind.PROSE and rng.random() < 0.9
        slots = self._slots(text, metre, knows_rhyme=rng.random() < 0.15)
        widths = [width for width, _ in text.layout]
        given = [] if text.is_paraphrase else _given_places(widths, rng)
        request, title = _ask(text, rng)
        # The situation may be unclear and the occasion misread, so it learns to do without them.
        tags = [text.tag, text.tag[:1] + text.tag[-1:], ""]
        tag = rng.choices(tags, [80, 15, 5])[0] if request else ""
        return self._example(text, tag + request, title, slots, given)
