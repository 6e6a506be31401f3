"""The pipeline: themes, then the first line, the title and the other lines."""

import json
import secrets
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import torch
from threadpoolctl import ThreadpoolController

from poetcore import bundle as files
from poetcore.bundle import Bundle
from poetcore.errors import InputError, ModelUnavailableError
from poetcore.network.storage import TrainedNetwork, best_device
from poetcore.prosody.forms import FORMS
from poetcore.reading.reader import Reader
from poetcore.request import EFFORTS, Photo, Poem, Request, read_photo
from poetcore.script import normalise
from poetcore.themes.finder import Recognition, ThemeFinder
from poetcore.themes.lexicon import Lexicon
from poetcore.themes.siglip import Siglip
from poetcore.writing.draft import Desk, Draft
from poetcore.writing.first_line import choose_opening, write_first_lines
from poetcore.writing.masks import Masks
from poetcore.writing.other_lines import write_other_lines
from poetcore.writing.taste import pair_preferences
from poetcore.writing.title import choose_titles
from poetcore.writing.topics import TopicSpace

Refusal = InputError | ModelUnavailableError
_DRAFTS_AT_ONCE = {"cpu": 24, "cuda": 512}  # bounds the memory that a long list takes


class Poet:
    def __init__(
        self,
        bundle: Bundle,
        lexicon: Lexicon,
        device: torch.device,
        stock_words: Mapping[str, float],
    ) -> None:
        trained, reader = TrainedNetwork.load(bundle.file(files.NETWORK), device), Reader(bundle)
        statistics, vocabulary = reader.segmenter.statistics, trained.vocabulary
        pairs = torch.from_numpy(pair_preferences(statistics, vocabulary, stock_words)).to(device)
        masks = Masks(reader.book(), vocabulary, statistics.doubled(vocabulary.chars), pairs)
        topics = TopicSpace.load(bundle.file(files.TOPICS))
        self.bundle, self.lexicon, self.device, self.reader = bundle, lexicon, device, reader
        # After each small product, numpy's idle threads would spin on the cores that torch needs.
        self._numpy_threads = ThreadpoolController().select(prefix="libscipy_openblas")
        self.vision = Siglip(device)
        self._finder = ThemeFinder(bundle, lexicon, self.vision)
        self._desk = Desk(trained.network, vocabulary, masks, reader.segmenter, topics)

    @classmethod
    def load(
        cls,
        bundle: Path | str | None = None,
        *,
        lexicon: Path | str | None = None,
        device: str | None = None,
    ) -> "Poet":
        """By default the shipped bundle with its own lexicon, on CUDA if there is one.

        `lexicon` is a 诗学含英 file to use in place of the bundle's.
        """
        opened = Bundle.open(bundle)
        themes = Lexicon.load(opened.file(files.LEXICON))
        if lexicon:
            synonyms = [[theme.name, *theme.aliases] for theme in themes.themes.values()]
            themes = Lexicon.read_shixuehanying(Path(lexicon)).with_aliases(synonyms)
        stock_words = json.loads(opened.file(files.STOCK_WORDS).read_bytes())
        return cls(opened, themes, best_device(device), stock_words)

    def recognize(self, photo: Photo, count: int = 10) -> list[Recognition]:
        """The themes that the photo shows, best first."""
        with self._numpy_threads.limit(limits=1):
            return self._finder.recognize(read_photo(photo), count)

    def write(
        self,
        words: str | None = None,
        *,
        photo: Photo | None = None,
        form: str | None = None,
        seed: int | None = None,
        effort: str = "default",
    ) -> Poem:
        return self.answer(Request.of(words, photo=photo, form=form, seed=seed, effort=effort))

    def answer(self, request: Request) -> Poem:
        [result] = self.write_all([request])
        if isinstance(result, Exception):
            raise result
        return result

    def write_all(self, requests: Sequence[Request]) -> list[Poem | Refusal]:
        """Decode the requests together. One that cannot be met gets its error, and fails alone."""
        with torch.inference_mode(), self._numpy_threads.limit(limits=1):
            return self._write_all(requests)

    def _write_all(self, requests: Sequence[Request]) -> list[Poem | Refusal]:
        results: dict[int, Poem | Refusal] = {}
        seeds = [secrets.randbits(32) if r.seed is None else r.seed for r in requests]
        batches: dict[tuple[str, str], dict[int, list[Draft]]] = defaultdict(dict)
        for at, request in enumerate(requests):
            try:
                batches[request.form, request.effort][at] = self._start(request, seeds[at])
            except (InputError, ModelUnavailableError) as error:
                results[at] = error
        for (form, effort), by_request in batches.items():
            drafts = [draft for own in by_request.values() for draft in own]
            for start in range(0, len(drafts), size := _DRAFTS_AT_ONCE[self.device.type]):
                batch, beams = drafts[start : start + size], EFFORTS[effort].beams
                write_first_lines(self._desk, batch, beams)
                choose_titles(self._desk, batch)
                write_other_lines(self._desk, batch, beams)
            for at, own in by_request.items():
                best = max(own, key=lambda draft: draft.merit)
                themes = [theme.name for theme in best.themes]
                results[at] = Poem(best.title, best.lines, themes, best.phrase, form, seeds[at])
        return [results[at] for at in range(len(requests))]

    def _start(self, request: Request, seed: int) -> list[Draft]:
        form, themes = FORMS[request.form], self._finder.find(request)
        groups, words = self._desk.masks.open_groups(form), normalise(request.words)
        generators = np.random.default_rng(seed).spawn(EFFORTS[request.effort].drafts)
        drafts = [Draft(form, themes, words, rng, groups) for rng in generators]
        for draft in drafts:
            choose_opening(self._desk, draft)
        return drafts
