"""What every kind of bundle's writer shares: the rules that a new line must keep."""

import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from enum import StrEnum
from functools import cache, cached_property
from itertools import product, zip_longest
from typing import ClassVar, NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray

from poetcore import bundle as files
from poetcore.blocklist import Blocklist
from poetcore.bundle import Bundle
from poetcore.intent.topic import Topic
from poetcore.network.vocabulary import SPECIAL_TOKENS, Vocabulary
from poetcore.prosody.books import XINYUN, group_named
from poetcore.prosody.forms import FORMS
from poetcore.reading.perceptron import Floats
from poetcore.reading.reader import Reader
from poetcore.request import Request
from poetcore.script import normalise, simplify
from poetcore.writing.beam import Beams
from poetcore.writing.copies import CopyFilter
from poetcore.writing.draft import Brief, Draft
from poetcore.writing.masks import PAIR_STEP, LineMask, Masks
from poetcore.writing.topics import TopicSpace

_SOUNDS_ALIKE = 1.5  # for a rhyme that still rhymes in Mandarin, as many of 平水韵's do not


class Effort(NamedTuple):
    name: str
    drafts: int  # kept after each line
    beams: int  # next lines tried for each


class Reranking(StrEnum):
    """The title's part in ranking a line. The others are for comparison with the first."""

    ON = "on"  # the logarithm of its relevance adds to its merit
    OFF = "off"
    LITERAL = "literal"  # equation 13 is its whole merit


class Prompt(NamedTuple):
    """A draft's next line, ready to search."""

    draft: Draft
    anchor: int
    options: list[LineMask]
    chance: Floats  # [tokens]: the noise in the options


class Candidate(NamedTuple):
    """A draft with one more line."""

    parent: int  # the place in the batch of the draft that it continues
    draft: Draft
    fluency: float = 0.0  # its new line's log probability


class Search(Protocol):
    """A network's memory of a batch of drafts, which all have the same number of lines."""

    def next_lines(self, drafts: Sequence[Draft]) -> list[Candidate]: ...

    def keep(self, chosen: Sequence[Candidate]) -> None:
        """Make these the batch."""


def given_lines(drafts: Sequence[Draft]) -> dict[int, Candidate]:
    """Continue each draft whose next line is the user's own. They are listed by place."""
    number = len(drafts[0].lines)
    return {
        at: Candidate(at, draft.with_line(draft.brief.kept[number]))
        for at, draft in enumerate(drafts)
        if not draft.brief.is_open(number)
    }


def _is_allowed(draft: Draft, blocklist: Blocklist) -> bool:
    brief, line = draft.brief, draft.lines[-1]
    given = len(brief.kept[len(draft.lines) - 1])
    whole = [*draft.lines, *brief.kept[len(draft.lines) :]]
    differences = sum(old != new for old, new in zip(brief.replaced, line, strict=False))
    return (
        (not brief.replaced or differences >= 3)
        # A given character may be any, but may not begin an unwanted word.
        and all(found.end() <= given for found in brief.unwanted.finditer(line))
        and not brief.unwanted.search(line, given)
        and not blocklist.holds_poem(whole)
    )


class Writer(ABC):
    efforts: ClassVar = {
        own.name: own
        for own in (Effort("fast", 1, 8), Effort("default", 6, 4), Effort("best", 16, 6))
    }
    rhymes_a_seed: int  # or every seed would end its lines on the request's favourite rhyme
    mixes_widths = True  # whether lines of several widths can share a batch
    reranking = Reranking.ON

    def __init__(
        self,
        bundle: Bundle,
        reader: Reader,
        device: torch.device,
        blocklist: Blocklist,
        vocabulary: Vocabulary,
        pair_preferences: NDArray[np.int8],
        stock_words: Mapping[str, float],
    ) -> None:
        """`pair_preferences` [tokens, tokens] is for two characters that fill a word's place."""
        self.reader, self.device, self.blocklist = reader, device, blocklist
        self.vocabulary, self.segmenter = vocabulary, reader.segmenter
        self.topics = TopicSpace.load(bundle.file(files.TOPICS))
        self.copies = CopyFilter.load(bundle.file(files.COPIES))
        for word, penalty in stock_words.items():
            pair_preferences[tuple(vocabulary.encode(word))] = max(
                -128, round(-penalty / PAIR_STEP)
            )
        self._pairs = torch.from_numpy(pair_preferences).to(device)
        self._doubles = self.segmenter.statistics.doubled(vocabulary.chars)
        self.masks = cache(self._masks)

    @abstractmethod
    def biases(self, topic: Topic, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Return a brief's `bias` and `endings`."""

    @abstractmethod
    def plan(self, brief: Brief) -> Draft:
        """Return a new draft with no lines."""

    @abstractmethod
    def search(self, plans: Sequence[Draft], effort: Effort) -> Search: ...

    def propose_titles(self, drafts: Sequence[Draft], effort: Effort) -> list[list[str]]:
        """Return the network's own titles for each whole poem, if it writes any."""
        return [[] for _ in drafts]

    def words(self, poems: Sequence[Sequence[str]]) -> list[list[str]]:
        """Return each poem's words. A line that the segmenter cannot cut is taken in twos."""
        cuts = self.segmenter.cut([[line for line in own if len(line) in (5, 7)] for own in poems])
        return [
            [word for line in cut for word in line]
            + [
                line[at : at + 2]
                for line in own
                if len(line) not in (5, 7)
                for at in range(0, len(line), 2)
            ]
            for own, cut in zip(poems, cuts, strict=True)
        ]

    def _masks(self, book: str) -> Masks:
        return Masks(self.reader.book(book), self.vocabulary, self._doubles, self._pairs)

    @cached_property
    def _by_sound(self) -> dict[str, list[int]]:
        """For each character, the tokens that rhyme with it in Mandarin."""
        tokens, groups = defaultdict(list), self.reader.book(XINYUN).usual.groups
        for token, char in enumerate(self.vocabulary.chars, SPECIAL_TOKENS):
            tokens[groups.get(char, "")[:1]].append(token)
        return {char: tokens[own[0]] for char, own in groups.items()}

    def brief(self, request: Request, topic: Topic) -> Brief:
        form, masks = FORMS[request.form], self.masks(request.book)
        rng = np.random.default_rng(request.seed)
        given = [] if request.mend else list(map(normalise, request.lines))
        replaced, heads = "", simplify(request.acrostic)
        if request.rewrite:
            replaced, given[request.rewrite - 1] = given[request.rewrite - 1], ""
        kept = [line or head or "" for _, line, head in zip_longest(form.layout, given, heads)]
        if request.rhyme:
            groups = [group_named(masks.book, request.rhyme)]
        else:
            groups = rng.permutation(sorted(masks.open_groups(form))).tolist()[: self.rhymes_a_seed]
        unwanted = [*topic.forbidden, *self.blocklist.words]
        bias, endings = self.biases(topic, rng)
        bias[self.vocabulary.encode("".join(word for word in unwanted if len(word) == 1))] = -np.inf
        patterns = [*map(re.escape, sorted(unwanted, key=len, reverse=True)), topic.false_counts]
        return Brief(
            form=form,
            topic=topic,
            masks=masks,
            groups=frozenset(groups),
            kept=tuple(kept),
            replaced=replaced,
            title=normalise(request.title) or topic.title,
            rng=rng,
            bias=bias,
            endings=endings,
            unwanted=re.compile("|".join(filter(None, patterns)) or "(?!)"),
        )

    def prompt(
        self, draft: Draft, templates: Sequence[str], anchor: int, chance: Floats, bias: Floats
    ) -> Prompt:
        """Build the masks of a draft's next line. `bias` [width, tokens] is the writer's own."""
        brief, number = draft.brief, len(draft.lines)
        preference = bias + (brief.bias + chance)
        preference[:, self.vocabulary.encode(draft.spent)] = -np.inf
        if len(head := brief.kept[number]) == 1:  # or every beam might make an unwanted word of it
            words = (word for word in brief.topic.forbidden if word[:-1] == head)
            preference[1, self.vocabulary.encode("".join(word[1] for word in words))] = -np.inf
        if not draft.next_line.rhymes:
            preference[-1] += brief.endings
        elif draft.rhyme_chars:
            preference[-1, self._by_sound.get(draft.rhyme_chars[-1], [])] += _SOUNDS_ALIKE
        options = [brief.masks.line(own, draft.groups_for(number), preference) for own in templates]
        forced = (brief.kept[number], 0), (draft.keywords.get(number, ""), anchor - 1)
        for mask, (text, start) in product(options, forced):
            if text:
                mask.force(self.vocabulary.encode(text), start)
        return Prompt(draft, anchor, options, chance)

    def candidates(self, prompts: Mapping[int, Prompt], found: Beams) -> list[Candidate]:
        """Return every line found that is allowed and is not in the training data.

        `prompts` are listed by their drafts' places in the batch.
        """
        candidates = []
        fields = (field.cpu().numpy() for field in (found.tokens, found.scores, found.fluency))
        for (parent, prompt), beams, scores, fluency in zip(prompts.items(), *fields, strict=True):
            draft, anchor, _, chance = prompt
            head, beams = draft.brief.kept[len(draft.lines)], beams[:, -draft.next_line.width :]
            # Chance proposes lines, and has no say in choosing among them.
            luck, keyword = chance[beams], draft.keywords.get(len(draft.lines), "")
            luck[:, : len(head)] = luck[:, anchor - 1 : anchor - 1 + len(keyword)] = 0
            lines, merits = dict[str, int](), (scores - luck.sum(axis=1)).tolist()
            for beam, tokens in enumerate(beams.tolist()):
                if merits[beam] > -np.inf:
                    lines.setdefault(head + self.vocabulary.decode(tokens[len(head) :]), beam)
            candidates += [
                Candidate(parent, draft.with_line(line, anchor, merits[at]), fluency[at].sum())
                for line, at in lines.items()
            ]
        copied = self.copies.holds([own.draft.lines[-1] for own in candidates])
        fresh = [own for own, is_old in zip(candidates, copied, strict=True) if not is_old]
        return [own for own in fresh if _is_allowed(own.draft, self.blocklist)]
