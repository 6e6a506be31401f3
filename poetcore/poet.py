"""The pipeline: an interpretation, drafts through the three stages, and the best whole poem."""

import json
import secrets
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import torch
from threadpoolctl import ThreadpoolController

from poetcore import bundle as files
from poetcore.blocklist import Blocklist
from poetcore.bundle import Bundle
from poetcore.errors import InputError, ModelUnavailableError, Refusal
from poetcore.intent.forbidden import ForbiddenWords
from poetcore.intent.interpreter import Interpreter
from poetcore.intent.occasion import Occasion
from poetcore.intent.reader import IntentReader
from poetcore.mending.mender import Mender
from poetcore.network.precision import best_device
from poetcore.poem import Note, NoteKind, Poem
from poetcore.reading.reader import Reader
from poetcore.request import Photo, Request, read_photo
from poetcore.themes.finder import Look, ThemeFinder
from poetcore.themes.lexicon import Lexicon
from poetcore.themes.photos import Recognition
from poetcore.themes.siglip import Siglip
from poetcore.themes.subjects import SubjectReader
from poetcore.writing.draft import Brief, Draft
from poetcore.writing.finalize import Copyist, bare_poem
from poetcore.writing.slot_writer import SlotWriter
from poetcore.writing.stages import write_poems
from poetcore.writing.writer import Effort, Writer

if TYPE_CHECKING:
    from poetcore.paper.writing.desk import Desk

T = TypeVar("T")
_DRAFTS_AT_ONCE = {"cpu": 32, "cuda": 512}  # bounds the memory that a long list takes
_WIDER_TRIES = 2


def _unless_refused(result: T | Refusal) -> T:
    if isinstance(result, Refusal):
        raise result
    return result


def _writer_class(bundle: Bundle) -> "type[SlotWriter | Desk]":
    if bundle.format > 1:
        return SlotWriter
    from poetcore.paper.writing.desk import Desk

    return Desk


class Poet:
    def __init__(
        self,
        bundle: Bundle,
        lexicon: Lexicon,
        device: torch.device,
        stock_words: Mapping[str, float],
        blocklist: Blocklist,
        vision: Siglip | None = None,
    ) -> None:
        self.bundle, self.lexicon, self.device = bundle, lexicon, device
        self.reader, self.vision = Reader(bundle), vision or Siglip(device)
        self.writer: Writer = _writer_class(bundle)(
            bundle, self.reader, device, blocklist, stock_words
        )
        self.subjects = SubjectReader(lexicon, self.reader.segmenter.statistics.uses)
        self._finder = ThemeFinder(bundle, lexicon, self.subjects, self.vision, blocklist)
        self._copyist = Copyist(bundle, self.reader)
        # After each small product, numpy's idle threads would spin on the cores that torch needs.
        self._numpy_threads = ThreadpoolController().select(prefix="libscipy_openblas")

    @classmethod
    def load(
        cls,
        bundle: Path | str | None = None,
        *,
        lexicon: Path | str | None = None,
        blocklist: Path | str | None = None,
        device: str | None = None,
        vision: Siglip | None = None,
    ) -> "Poet":
        """By default the shipped bundle with its own lexicon, on CUDA if there is one.

        `lexicon` is a 诗学含英 file to use in place of the bundle's. `vision` is another poet's,
        so that two bundles share one copy of the model.
        """
        opened = Bundle.open(bundle)
        themes = Lexicon.load(opened.file(files.LEXICON))
        if lexicon:
            synonyms = [[theme.name, *theme.aliases] for theme in themes.themes.values()]
            themes = Lexicon.read_shixuehanying(Path(lexicon)).with_aliases(synonyms)
        stock_words = json.loads(opened.file(files.STOCK_WORDS).read_bytes())
        blocked = Blocklist.read(Path(blocklist)) if blocklist else Blocklist()
        return cls(opened, themes, best_device(device), stock_words, blocked, vision)

    @cached_property
    def interpreter(self) -> Interpreter:
        """A format-1 bundle borrows the shipped intent reader and forbidden words."""
        source = self.bundle if self.bundle.format > 1 else Bundle.open()
        forbidden = ForbiddenWords.load(source)
        reader = IntentReader(source, self.device, self.subjects)
        return Interpreter(reader, self.subjects, self._finder, forbidden)

    @cached_property
    def mender(self) -> Mender:
        """A format-1 bundle borrows the shipped network."""
        writer, blocklist = self.writer, self.writer.blocklist
        if not isinstance(writer, SlotWriter):
            writer = SlotWriter(Bundle.open(), self.reader, self.device, blocklist, {})
        return Mender(writer)

    def batch_size(self, effort: str) -> int:
        """How many requests are decoded at once."""
        return _DRAFTS_AT_ONCE[self.device.type] // self.writer.efforts[effort].drafts

    def recognize(self, photo: Photo, count: int = 10) -> list[Recognition]:
        """The themes that the photo shows, best first."""
        return _unless_refused(self.recognize_all([read_photo(photo)], count)[0])

    def recognize_all(
        self, photos: Sequence[bytes], count: int = 10
    ) -> list[list[Recognition] | Refusal]:
        with self._numpy_threads.limit(limits=1):
            return [
                self._finder.recognize(look, count) if isinstance(look, Look) else look
                for look in self._finder.look_at(photos)
            ]

    def write(
        self,
        words: str | None = None,
        *,
        photo: Photo | None = None,
        form: str | None = None,
        seed: int | None = None,
        effort: str = "default",
        acrostic: str | None = None,
        first_line: str | None = None,
        book: str | None = None,
        rhyme: str | None = None,
        script: str | None = None,
    ) -> Poem:
        request = Request.of(
            words,
            photo=photo,
            form=form,
            seed=seed,
            effort=effort,
            acrostic=acrostic,
            first_line=first_line,
            book=book,
            rhyme=rhyme,
            script=script,
        )
        return self.answer(request)

    def rewrite(
        self, poem: Poem, line: int, *, seed: int | None = None, effort: str = "default"
    ) -> Poem:
        """The same poem with a new line in place of one, counted from 1."""
        return self.answer(Request.rewriting(poem, line, seed=seed, effort=effort))

    def mend(
        self,
        text: str,
        *,
        seed: int | None = None,
        book: str | None = None,
        rhyme: str | None = None,
    ) -> Poem:
        """The nearest regular poem to a pasted one. Its `changes` say what changed, and why."""
        return self.answer(Request.mending(text, seed=seed, book=book, rhyme=rhyme))

    def answer(self, request: Request) -> Poem:
        return _unless_refused(self.write_all([request])[0])

    def write_all(self, requests: Sequence[Request]) -> list[Poem | Refusal]:
        """Decode the requests together. One that cannot be met gets its error, and fails alone."""
        seeded = [replace(r, seed=secrets.randbits(32)) if r.seed is None else r for r in requests]
        with torch.inference_mode(), self._numpy_threads.limit(limits=1):
            return self._write_all(seeded)

    def brief(self, request: Request, look: Look | None = None) -> Brief:
        typed = [request.words, request.acrostic, request.title, *request.lines]
        if any(map(self.writer.blocklist.holds, typed)) or self.writer.blocklist.holds_poem(
            typed[3:]
        ):
            # Operators often block words for suicide, and that must not keep anyone from help.
            if self.interpreter.reader.read(request.words).occasion == Occasion.DESPAIR:
                raise InputError(Note(NoteKind.CARE, "").text)
            raise InputError("This bot does not write on that. Please ask for something else.")
        return self.writer.brief(request, self.interpreter.interpret(request, look))

    def _write_all(self, requests: Sequence[Request]) -> list[Poem | Refusal]:
        results: dict[int, Poem | Refusal] = {}
        batches: dict[tuple[str, Hashable], dict[int, list[Draft]]] = defaultdict(dict)
        photos = {at: r.photo for at, r in enumerate(requests) if r.photo and not r.themes}
        looks = dict(zip(photos, self._finder.look_at(list(photos.values())), strict=True))
        for at, request in enumerate(requests):
            try:
                brief = self.brief(request, _unless_refused(looks.get(at)))
                if request.mend:
                    results[at] = self._mended(request, brief)
                    continue
                width = 0 if self.writer.mixes_widths else brief.form.width
                plans = self._plans(brief, self.writer.efforts[request.effort])
                batches[request.effort, (request.book, width)][at] = plans
            except (InputError, ModelUnavailableError) as error:
                results[at] = error
        for (name, _), batch in batches.items():
            # Where there are several batches, like goes with like, and less of each is padding.
            waiting = sorted(batch, key=lambda at: requests[at].form)
            effort, size = self.writer.efforts[name], self.batch_size(name)
            for start in range(0, len(waiting), size):
                rows = waiting[start : start + size]
                best = write_poems(self.writer, [plan for at in rows for plan in batch[at]], effort)
                for at in rows:
                    results[at] = self._finish(requests[at], batch[at][0].brief, best, effort)
        return [results[at] for at in range(len(requests))]

    def _mended(self, request: Request, brief: Brief) -> Poem:
        convert = partial(self._copyist.converted, script=request.script)
        if not (mended := self.mender.mend(request, brief.topic, request.lines, convert)):
            raise InputError("No regular poem near this one was found. Try another rhyme or book.")
        poem = bare_poem(request, brief.topic, request.title or convert("无题"), mended.lines)
        return replace(poem, changes=mended.changes)

    def _plans(self, brief: Brief, effort: Effort) -> list[Draft]:
        return [self.writer.plan(brief) for _ in range(effort.drafts)]

    def _finish(
        self, request: Request, brief: Brief, best: dict[Brief, Draft], effort: Effort
    ) -> Poem | Refusal:
        """Now and then every line tried is an old one or is ruled out, so the search widens."""
        for _ in range(_WIDER_TRIES):
            if brief not in best:
                effort = effort._replace(drafts=effort.drafts + 2, beams=effort.beams * 2)
                best = write_poems(self.writer, self._plans(brief, effort), effort)
        if brief not in best:
            return InputError("No poem fits all that was asked. Try another rhyme or other words.")
        return self._copyist.poem(request, best[brief])
