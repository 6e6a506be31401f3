"""The trained parts that writing needs, and how drafts are put to the network."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from enum import StrEnum
from functools import cache, cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from poetcore import bundle as files
from poetcore.blocklist import Blocklist
from poetcore.bundle import Bundle
from poetcore.network.conditions import Cue, Role, Style, pack_cues
from poetcore.network.model import Labels, Memory, Step
from poetcore.network.packed import pack_for_writing
from poetcore.network.storage import TrainedNetwork
from poetcore.network.vocabulary import PAD, SPECIAL_TOKENS
from poetcore.prosody.books import PINGSHUI, XINYUN
from poetcore.prosody.rhymes import group_number
from poetcore.reading.reader import Reader
from poetcore.writing.copies import CopyFilter
from poetcore.writing.critic import Critic, Reading
from poetcore.writing.draft import Draft
from poetcore.writing.guidance import start_guided_line
from poetcore.writing.masks import Masks
from poetcore.writing.taste import Taste, pair_preferences
from poetcore.writing.topics import TopicSpace

_MOST_THEME_CUES = 3


class Reranking(StrEnum):
    """The title's part in ranking a line. The others are for comparison with the first."""

    ON = "on"  # the logarithm of its relevance adds to its merit
    OFF = "off"
    LITERAL = "literal"  # equation 13 is its whole merit


def rhyme_number(draft: Draft) -> int:
    """As the network reads it: 0 while the rhyme is open. It knows only 平水韵's groups."""
    settled = len(draft.groups) == 1 or draft.rhyme_chars
    return group_number(draft.groups if settled and draft.brief.masks.book.name == PINGSHUI else ())


def widest(drafts: Sequence[Draft]) -> int:
    return max(draft.brief.form.width for draft in drafts)


class Desk:
    """A method takes drafts of any forms, which all have the same number of lines so far."""

    reranking = Reranking.ON

    def __init__(
        self,
        bundle: Bundle,
        reader: Reader,
        device: torch.device,
        stock_words: Mapping[str, float],
        blocklist: Blocklist,
    ) -> None:
        trained = TrainedNetwork.load(bundle.file(files.NETWORK), device)
        pack_for_writing(trained.network)
        self.network, self.vocabulary = trained.network, trained.vocabulary
        self.reader, self.segmenter, self.blocklist = reader, reader.segmenter, blocklist
        statistics = reader.segmenter.statistics
        self.taste = Taste(statistics, self.vocabulary)
        self.topics = TopicSpace.load(bundle.file(files.TOPICS))
        self.copies = CopyFilter.load(bundle.file(files.COPIES))
        self.critic = Critic.load(bundle.file(files.CRITIC)).to(device)
        pairs = torch.from_numpy(pair_preferences(statistics, self.vocabulary, stock_words))
        self._pairs, self._doubles = pairs.to(device), statistics.doubled(self.vocabulary.chars)
        self.masks = cache(self._masks)

    def _masks(self, book: str) -> Masks:
        return Masks(self.reader.book(book), self.vocabulary, self._doubles, self._pairs)

    @cached_property
    def _by_sound(self) -> dict[str, list[int]]:
        tokens, groups = defaultdict(list), self.reader.book(XINYUN).usual.groups
        for token, char in enumerate(self.vocabulary.chars, SPECIAL_TOKENS):
            tokens[groups.get(char, "")[:1]].append(token)
        return {char: tokens[own[0]] for char, own in groups.items()}

    def sounding_like(self, char: str) -> list[int]:
        """The tokens that rhyme with it in Mandarin."""
        return self._by_sound.get(char, [])

    def tensor(self, values: Sequence[object]) -> Tensor:
        return torch.from_numpy(np.array(values, dtype=np.int64)).to(self.network.device)

    def tokens(self, drafts: Sequence[Draft]) -> Tensor:
        """[drafts, lines so far, characters]. Short lines among long ones begin with padding."""
        width, encode = widest(drafts), self.vocabulary.encode
        rows = [[PAD] * (width - len(line)) + encode(line) for d in drafts for line in d.lines]
        return self.tensor(rows).view(len(drafts), len(drafts[0].lines), width)

    def cues(self, words: Sequence[Sequence[tuple[str, int]]]) -> Tensor:
        """Each poem's words with their roles, packed. A word of unknown characters is left out."""
        packed = pack_cues(
            [
                [Cue(self.vocabulary.encode(w), role) for w, role in own if self.vocabulary.has(w)]
                for own in words
            ]
        )
        return torch.from_numpy(packed).to(self.network.device)

    def theme_cues(self, draft: Draft) -> list[tuple[str, int]]:
        themes = draft.brief.topic.themes
        names = [theme.cues[0] for theme in themes] + themes[0].cues[1:]
        return [(name, Role.THEME) for name in names[:_MOST_THEME_CUES]]

    def remember_cues(self, drafts: Sequence[Draft]) -> Memory:
        words = [
            [
                (draft.title, int(Role.TITLE)),
                *self.theme_cues(draft),
                *((word, Role.AIMED + at) for at, word in draft.keywords.items()),
            ]
            for draft in drafts
        ]
        return self.network.remember_cues(self.cues(words))

    def setting(self, drafts: Sequence[Draft], number: int, anchors: Sequence[int]) -> Tensor:
        """For one line of each draft: [drafts, characters, width]."""
        labels = Labels(
            self.tensor([draft.pattern[number] for draft in drafts]),
            self.tensor([rhyme_number(draft) for draft in drafts]),
            self.tensor([Style.HOUSE]),
            self.tensor(anchors),
        )
        forms = [draft.brief.form for draft in drafts]
        setting: Tensor = self.network.setting(forms, self.tensor([number]), labels)
        return setting

    def start_line(self, drafts: Sequence[Draft], anchors: Sequence[int], memory: Memory) -> Step:
        setting, width = self.setting(drafts, len(drafts[0].lines), anchors), widest(drafts)
        padding = self.tensor([width - draft.brief.form.width for draft in drafts])
        inside = self.tensor(range(width)) >= padding[:, None]
        return start_guided_line(self.network, memory, self.tokens(drafts), setting, inside)

    def reading(
        self,
        drafts: Sequence[Draft],
        anchors: Sequence[int],
        tokens: Tensor,
        states: Tensor,
        fluency: Tensor,
    ) -> Reading:
        """For the critic. `tokens` is [drafts of one width, candidate next lines, characters]."""
        marks = torch.from_numpy(self._marks(drafts, anchors, tokens.cpu().numpy())).to(fluency)
        marks = torch.cat([fluency[..., None].clamp(min=-15) / 3 + 1, marks], dim=3)
        fields = states, self.network.embed(tokens), marks
        return Reading(*(field.flatten(0, 1).float() for field in fields))

    def _marks(
        self, drafts: Sequence[Draft], anchors: Sequence[int], tokens: NDArray[np.int64]
    ) -> NDArray[np.float32]:
        """Plain facts about each character: [drafts, candidates, characters, facts]."""
        number, places = len(drafts[0].lines), np.arange(tokens.shape[2])
        by_draft = [(len(d.keywords.get(number, "")), d.brief.form.lines) for d in drafts]
        keyword, lines = np.array(by_draft).T[:, :, None, None]
        start = np.array(anchors)[:, None, None] - 1
        hints = [draft.brief.hints[own] for draft, own in zip(drafts, tokens, strict=True)]
        facts = [
            *np.moveaxis(np.stack(hints), 3, 0),
            self.taste.staleness[tokens] / 2,
            *np.moveaxis(self.taste.pair_uses(tokens), 3, 0),
            (start <= places) & (places < start + keyword),
            (len(places) - places) / 4,
            number == 0,
            number == lines - 1,
            number % 2,
            (lines == 8) & (2 <= number < 6),
        ]
        marks = np.empty((*tokens.shape, len(facts)), dtype=np.float32)
        for at, fact in enumerate(facts):
            marks[..., at] = fact
        return marks
