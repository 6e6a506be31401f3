"""The writer of a format-2 bundle, whose networks read the whole request."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch

from poetcore import bundle as files
from poetcore.blocklist import Blocklist
from poetcore.bundle import Bundle
from poetcore.intent.topic import Topic
from poetcore.network.adapter import Adapter
from poetcore.network.model import Network
from poetcore.network.serving import load_for_serving
from poetcore.reading.perceptron import Floats
from poetcore.reading.reader import Reader
from poetcore.writing.critic import Critic
from poetcore.writing.draft import Brief, Draft
from poetcore.writing.naming import write_titles
from poetcore.writing.plan import empty_drafts, ways_to_place, with_phrase
from poetcore.writing.search import JudgedSearch, SlotSearch
from poetcore.writing.writer import Effort, Search, Writer

_SEED_NOISE = 0.4  # each seed likes some characters, or all would choose the same best lines
_SHUNNED = 3.0


class SlotWriter(Writer):
    rhymes_a_seed = 5

    def __init__(
        self,
        bundle: Bundle,
        reader: Reader,
        device: torch.device,
        blocklist: Blocklist,
        stock_words: Mapping[str, float],
    ) -> None:
        self.bundle, self.small = bundle, load_for_serving(bundle, files.SMALL, device)
        vocabulary = self.small.vocabulary
        pairs = np.zeros((len(vocabulary),) * 2, dtype=np.int8)
        super().__init__(bundle, reader, device, blocklist, vocabulary, pairs, stock_words)

    @cached_property
    def large(self) -> Network:
        adapter = Adapter.load(self.bundle.file(files.WRITER))
        return load_for_serving(self.bundle, files.LARGE, self.device, adapter)

    @cached_property
    def critic(self) -> Critic:
        return Critic(self.bundle, self.device)

    def _networks(self, effort: Effort) -> list[Network]:
        """Return those that write at this effort. The first also writes the titles."""
        if effort.name == "fast":
            return [self.small]
        return [self.large, self.small]

    def biases(self, topic: Topic, rng: np.random.Generator) -> tuple[Floats, Floats]:
        bias = _SEED_NOISE * rng.standard_normal(len(self.vocabulary), dtype=np.float32)
        # No rhyme group varies an unrhymed line, so each seed shuns half of its endings.
        return bias, -_SHUNNED * rng.integers(2, size=len(bias)).astype(np.float32)

    def plan(self, brief: Brief) -> Draft:
        """Where the topic needs it, place a phrase of the first theme in line 1."""
        drafts, topic = empty_drafts(brief), brief.topic
        if topic.needs_phrase and brief.is_open(0) and not brief.replaced:
            planned = [own for draft in drafts if (own := with_phrase(draft, topic.themes[0], 0))]
            if planned:
                draft = min(planned, key=lambda d: d.keywords[0] not in topic.themes[0].key_phrases)
                places = list(ways_to_place(draft, 0, draft.keywords[0]))
                return replace(draft, anchor=1 + places[brief.rng.integers(len(places))])
        return drafts[0]

    def search(self, plans: Sequence[Draft], effort: Effort) -> Search:
        search = SlotSearch(self, self._networks(effort), plans, effort.beams)
        return search if effort.name == "fast" else JudgedSearch(search, self.critic, plans)

    def propose_titles(self, drafts: Sequence[Draft], effort: Effort) -> list[list[str]]:
        untitled = [draft for draft in drafts if not draft.brief.title]
        found = iter(write_titles(self._networks(effort)[0], untitled) if untitled else ())
        return [[] if draft.brief.title else next(found) for draft in drafts]
