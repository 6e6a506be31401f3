"""A poem on its way through the stages, and the tools that they share."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from poetcore.network.conditions import Cue, Role, Style, pack_cues
from poetcore.network.memory import Memory
from poetcore.network.model import PoemNetwork, line_places
from poetcore.network.vocabulary import START, Vocabulary
from poetcore.prosody.forms import Form, LineType
from poetcore.prosody.rhymes import group_number
from poetcore.reading.segmenter import Segmenter
from poetcore.themes.lexicon import Theme
from poetcore.writing.beam import Beams, Prompts, beam_search
from poetcore.writing.masks import LineMask, Masks
from poetcore.writing.taste import Taste
from poetcore.writing.topics import TopicSpace

_CHANCE = 0.35  # the scale of the noise that makes each seed's poem its own


@dataclass
class Draft:
    form: Form
    themes: list[Theme]
    words: str  # the user's own, normalised
    rng: np.random.Generator
    groups: set[str]  # the rhyme groups still possible
    phrase: str = ""
    pattern: tuple[LineType, ...] = ()
    title: str = ""
    keywords: dict[int, str] = field(default_factory=dict)  # by the line that each is aimed at
    lines: list[str] = field(default_factory=list)
    merit: float = 0.0  # of the lines so far, for choosing among a request's drafts

    @property
    def rhyme_number(self) -> int:
        """As the network reads it: 0 until a line has rhymed."""
        rhymed = any(line_type.rhymes for line_type in self.pattern[: len(self.lines)])
        return group_number(self.groups if rhymed else ())


class Desk:
    """The trained parts that writing needs. A method takes drafts of one form."""

    def __init__(
        self,
        network: PoemNetwork,
        vocabulary: Vocabulary,
        masks: Masks,
        segmenter: Segmenter,
        topics: TopicSpace,
    ) -> None:
        self.network, self.vocabulary, self.masks = network, vocabulary, masks
        self.segmenter, self.topics = segmenter, topics
        self._taste = Taste(segmenter.statistics, vocabulary)

    def tensor(self, values: Sequence[object]) -> Tensor:
        return torch.tensor(values, device=self.network.device)

    def preference(self, draft: Draft) -> Tensor:
        """For the draft's next line: [width, tokens].

        The noise comes from the draft's own generator, not the batch's.
        """
        taste = self.taste(draft)
        noise = draft.rng.standard_normal((draft.form.width, len(taste)), dtype=np.float32)
        return torch.from_numpy(taste + _CHANCE * noise).to(self.network.device)

    def taste(self, draft: Draft) -> NDArray[np.float32]:
        return self._taste.for_line(draft.themes, "".join([draft.phrase, *draft.lines]))

    def merit(self, draft: Draft, tokens: list[int], fluency: float) -> float:
        """Of a next line, per character, and without the noise."""
        return (fluency + float(self.taste(draft)[tokens].sum())) / len(tokens)

    def remember_cues(self, drafts: Sequence[Draft]) -> Memory:
        def cues(draft: Draft) -> list[Cue]:
            words = [(draft.title, int(Role.TITLE)), (draft.themes[0].cue, int(Role.THEME))]
            words += [(word, Role.AIMED + line) for line, word in sorted(draft.keywords.items())]
            return [Cue(self.vocabulary.encode(word), role) for word, role in words if word]

        packed = torch.from_numpy(pack_cues([cues(draft) for draft in drafts]))
        return self.network.remember_cues(packed.to(self.network.device))

    def setting(self, drafts: Sequence[Draft]) -> Tensor:
        """For each draft's next line: [drafts, width, dim]."""
        number = len(drafts[0].lines)
        setting: Tensor = self.network.setting(
            drafts[0].form,
            self.tensor([number]),
            self.tensor([draft.pattern[number] for draft in drafts]),
            self.tensor([draft.rhyme_number for draft in drafts]),
            self.tensor([Style.TANG]),
        )
        return setting

    def write_forward(
        self, drafts: Sequence[Draft], options: list[list[LineMask]], memory: Memory, beams: int
    ) -> Beams:
        """Candidates for each draft's next line."""
        places = line_places(drafts[0].form, self.network.device)
        numbers = torch.full_like(places, len(drafts[0].lines))
        bias = self.network.relation_bias(memory.slots, numbers, places)
        start = self.tensor([START] * len(drafts))
        prompts = Prompts(start, self.setting(drafts), options, memory, bias)
        decoder, pairs = self.network.forward_decoder, self.masks.forward_pairs
        return beam_search(self.network, decoder, prompts, pairs, beams)

    def add_line(self, draft: Draft, tokens: list[int], fluency: float) -> None:
        draft.merit += self.merit(draft, tokens, fluency)
        line = self.vocabulary.decode(tokens)
        if draft.pattern[len(draft.lines)].rhymes:
            draft.groups = draft.groups & self.masks.groups_of(line[-1])
        draft.lines.append(line)
