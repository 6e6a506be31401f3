"""The rules of verse as masks over the vocabulary."""

from collections import defaultdict
from collections.abc import Collection, Sequence, Set
from functools import cache, lru_cache, partial
from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from poetcore.errors import InputError
from poetcore.network.vocabulary import PAD, SPECIAL_TOKENS, START, Vocabulary
from poetcore.prosody.forms import Form, stressed_places, word_places
from poetcore.prosody.rhymes import FREE_POLYPHONES, RhymeBook
from poetcore.reading.perceptron import Floats
from poetcore.script import modern_forms, normalise

PAIR_STEP = 1 / 16  # the unit of a table of preferences for pairs of characters

_DOUBLING_PENALTY = 1.5  # unchecked, the network opens every other line with a 叠字
# The tones that a template asks of a word's two characters. Rule 0 asks nothing.
_PAIR_RULES = {"".join(tones): rule for rule, tones in enumerate(product("xPZ", repeat=2))}


class LineMask(NamedTuple):
    """One way to write a line, by step. It stays on the host until a whole batch is ready."""

    bias: Floats  # [steps, tokens]: -inf where banned, and elsewhere a preference
    joined: NDArray[np.bool_]  # [steps]: whether this character and the one before can be one word
    pair_rule: NDArray[np.int64]  # [steps]: the tones asked of those two

    def force(self, tokens: Sequence[int], at: int) -> None:
        self.bias[at : at + len(tokens)] = -np.inf
        self.bias[range(at, at + len(tokens)), tokens] = 0

    def backward(self, last: int, steps: int) -> "LineMask":
        """For writing leftwards from place `last` to the line's start, and then padding."""
        order = np.arange(last - 1, last - 1 - steps, -1)
        place, inside = order.clip(min=0), order >= 0
        mask = LineMask(
            self.bias[place], self.joined[place + 1] & inside, self.pair_rule[place + 1] * inside
        )
        mask.force([PAD] * (steps - last), last)
        return mask


def _clashes(reading: str, asked: str) -> bool:
    return any({has, wanted} == {"P", "Z"} for has, wanted in zip(reading, asked, strict=True))


class Pairs:
    """What the character just written says about the next, in one direction of writing."""

    def __init__(
        self,
        word_tones: dict[str, str],
        vocabulary: Vocabulary,
        doubling: Tensor,
        preferences: Tensor,
        backward: bool,
    ) -> None:
        self.doubling = doubling  # [tokens]: what it costs to write each as a 叠字
        self.preferences = preferences.T if backward else preferences  # [previous, next]
        device = doubling.device
        rules = {
            reading: [rule for asked, rule in _PAIR_RULES.items() if _clashes(reading, asked)]
            for reading in _PAIR_RULES
        }
        banned: dict[tuple[int, int], list[int]] = defaultdict(list)
        for word, reading in word_tones.items():
            previous, token = vocabulary.encode(word[::-1] if backward else word)
            for rule in rules[reading]:
                banned[rule, previous].append(token)
        rows = np.zeros((len(_PAIR_RULES), len(vocabulary)), dtype=np.int64)
        lists = np.full((len(banned) + 1, max(map(len, banned.values()), default=1)), START, "i2")
        for row, (key, tokens) in enumerate(banned.items(), 1):
            rows[key], lists[row, : len(tokens)] = row, tokens
        self._rows, self._lists = (torch.from_numpy(array).to(device) for array in (rows, lists))

    def banned_after(self, previous: Tensor, rule: Tensor) -> Tensor:
        """The tokens that would make a word whose reading has the wrong tone for its place.

        [...] → [..., most], filled out with START, which is never written.
        """
        return self._lists[self._rows[rule, previous]].long()


def writable_tones(book: RhymeBook, vocabulary: Vocabulary) -> dict[str, str]:
    """The characters that may be written, with their tones.

    Left out: those of unknown tone, those that many fonts lack in either script, and those that a
    reader would take for a variant of another. 乾 is safe, as the checker looks it up as written.
    """
    spaced = " ".join(vocabulary.chars)
    forms = zip(
        vocabulary.chars, normalise(spaced).split(" "), modern_forms(spaced).split(" "), strict=True
    )
    return {
        char: book.usual.tones[char]
        for char, read_as, traditional in forms
        if char in book.usual.tones
        and "\u4e00" <= char <= "\u9fff"
        and traditional <= "\uffff"
        and char in read_as + "乾"
    }


class Masks:
    def __init__(
        self, book: RhymeBook, vocabulary: Vocabulary, doubles: set[str], pair_preferences: Tensor
    ) -> None:
        """`doubles` are the characters that poets write as 叠字."""
        self.book, self._doubles = book, doubles
        self._vocabulary, self._word_tones = vocabulary, book.word_tones
        self._tones = writable_tones(book, vocabulary)
        self._groups = {char: book.usual.groups.get(char, "") for char in self._tones}
        self._by_tone = {
            (tone, stressed): self._only([c for c in self._tones if self._takes(c, tone, stressed)])
            for tone, stressed in product("xPZ", (False, True))
        }
        self._members: dict[str, list[str]] = {group: [] for group in book.group_names}
        for char, groups in self._groups.items():
            for group in groups:
                self._members[group].append(char)
        self._by_template, self._by_groups = cache(self._template_mask), lru_cache(self._rhymes)
        costs = self._only(list(doubles)) - _DOUBLING_PENALTY
        doubling = torch.from_numpy(costs).to(pair_preferences.device)
        self.pairs = cache(partial(Pairs, book.word_tones, vocabulary, doubling, pair_preferences))

    @property
    def writable(self) -> Collection[str]:
        return self._tones

    def _only(self, chars: list[str]) -> Floats:
        mask = np.full(len(self._vocabulary), -np.inf, dtype=np.float32)
        mask[self._vocabulary.encode("".join(chars))] = 0
        mask[:SPECIAL_TOKENS] = -np.inf
        return mask

    def _takes(self, char: str, tone: str, stressed: bool) -> bool:
        """The network has learned which sense of a polyphone suits a stressed place. Elsewhere
        poets bend the tone too often to learn from, so a fixed tone there takes no polyphone.
        """
        tones = self._tones.get(char, "")
        if tone == "x":
            return bool(tones)
        return tone == tones or (tone in tones and (stressed or char in FREE_POLYPHONES))

    def open_groups(self, form: Form) -> set[str]:
        """The groups that a poem cannot use up, however it spends its characters."""
        size = sum(width for width, _ in form.layout)
        groups = {g for g, chars in self._members.items() if len(chars) > size}
        if not groups:
            raise InputError("This bundle knows too few rhymes to write that form.")
        return groups

    def groups_of(self, char: str) -> set[str]:
        """Of a user's own character that the bot would not write, any that the book lists."""
        return set(self._groups.get(char) or self.book.listed.groups.get(char, ""))

    def members(self, group: str) -> Sequence[str]:
        """The characters that may be written as a rhyme of this group."""
        return self._members[group]

    def _rhymes(self, groups: frozenset[str]) -> Floats:
        return self._only([char for group in groups for char in self._members[group]])

    def takes_head(self, char: str, template: str) -> bool:
        return (
            template[0] == "x"
            or self._takes(char, template[0], stressed=False)
            or (self.book.listed.tones.get(char) == template[0])
        )

    def admits(self, phrase: str, at: int, template: str, groups: Set[str]) -> bool:
        """Whether a line of this template can hold the phrase there, and rhyme in `groups`."""
        width, end = len(template), at + len(phrase)
        words = [(place, phrase[place - at : place - at + 2]) for place in word_places(width)]
        words = [(place, word) for place, word in words if at <= place < end - 1]
        doubled = {word[0] for _, word in words if word[0] == word[1]} & self._doubles
        return (
            all(
                self._takes(char, template[place], place in stressed_places(width))
                for place, char in enumerate(phrase, at)
            )
            and len(set(phrase)) == len(phrase) - len(doubled)
            and not any(
                _clashes(self._word_tones.get(word, "xx"), template[place : place + 2])
                for place, word in words
            )
            and (end < width or not groups or bool(self.groups_of(phrase[-1]) & groups))
        )

    def _template_mask(self, template: str) -> LineMask:
        width = len(template)
        stressed = stressed_places(width)
        bias = [self._by_tone[tone, place in stressed] for place, tone in enumerate(template)]
        joined = [place - 1 in word_places(width) for place in range(width)]
        rules = [
            _PAIR_RULES[template[at - 1 : at + 1]] if on else 0 for at, on in enumerate(joined)
        ]
        return LineMask(*map(np.array, (bias, joined, rules)))

    def line(self, template: str, groups: frozenset[str], preference: Floats) -> LineMask:
        """A line that follows the template, and rhymes in `groups` if there are any.

        `preference` is [width, tokens].
        """
        mask = self._by_template(template)
        bias = preference + mask.bias
        if groups:
            bias[-1] += self._by_groups(groups)
        return mask._replace(bias=bias)
