"""The pipeline: an interpretation, drafts through the three stages, and the best whole poem."""

import json
import math
import secrets
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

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
from poetcore.llm.caller import MOST_AT_ONCE, Caller
from poetcore.llm.exchange import Exchange
from poetcore.llm.server import DEFAULT_SECONDS, Cause, Server
from poetcore.mending.mender import Mender
from poetcore.network.precision import best_device
from poetcore.poem import BUNDLE, Note, NoteKind, Poem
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

Step = Poem | Refusal | Exchange  # a request's result, or its exchange with a large model


class _Order(NamedTuple):
    """A request that the bundle is to write."""

    request: Request
    brief: Brief
    plans: list[Draft]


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
        llm: Caller | None = None,
    ) -> None:
        self.bundle, self.lexicon, self.device, self.llm = bundle, lexicon, device, llm
        self.reader, self.vision = Reader(bundle), vision or Siglip(device)
        self.writer: Writer = _writer_class(bundle)(
            bundle, self.reader, device, blocklist, stock_words
        )
        self.subjects = SubjectReader(lexicon, self.reader.segmenter.statistics.uses)
        self._finder = ThemeFinder(bundle, lexicon, self.subjects, self.vision, blocklist)
        self.copyist = Copyist(bundle, self.reader)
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
        llm_url: str | None = None,
        llm_model: str | None = None,
        llm_key: str | None = None,
        llm_grammar: str | None = None,
        llm_timeout: float = DEFAULT_SECONDS,
        llm_photos: bool = False,
        llm_options: Mapping[str, Any] | None = None,
    ) -> "Poet":
        """By default the shipped bundle with its own lexicon, on CUDA if there is one.

        `lexicon` is a 诗学含英 file to use in place of the bundle's. `vision` is another poet's,
        so that two bundles share one copy of the model. With `llm_url`, a large model writes
        first, and requests are sent there; docs/large-model.md has its options.
        """
        llm = None
        if llm_url or llm_model or llm_grammar:
            named = llm_url or "", llm_model or "", llm_key or "", llm_grammar or ""
            llm = Caller(Server(*named, llm_timeout, llm_photos, llm_options or {}))
        opened = Bundle.open(bundle)
        themes = Lexicon.load(opened.file(files.LEXICON))
        if lexicon:
            synonyms = [[theme.name, *theme.aliases] for theme in themes.themes.values()]
            themes = Lexicon.read_shixuehanying(Path(lexicon)).with_aliases(synonyms)
        stock_words = json.loads(opened.file(files.STOCK_WORDS).read_bytes())
        blocked = Blocklist.read(Path(blocklist)) if blocklist else Blocklist()
        return cls(opened, themes, best_device(device), stock_words, blocked, vision, llm)

    @cached_property
    def _intent_bundle(self) -> Bundle:
        """A format-1 bundle borrows the shipped intent reader and forbidden words."""
        return self.bundle if self.bundle.format > 1 else Bundle.open()

    @cached_property
    def forbidden_words(self) -> ForbiddenWords:
        return ForbiddenWords.load(self._intent_bundle)

    @cached_property
    def interpreter(self) -> Interpreter:
        reader = IntentReader(self._intent_bundle, self.device, self.subjects)
        return Interpreter(reader, self.subjects, self._finder, self.forbidden_words)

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
        size = MOST_AT_ONCE if self.llm else max(1, len(requests))
        parts = (requests[start : start + size] for start in range(0, len(requests), size))
        return [result for part in parts for result in self._settled(self.begin_all(part))]

    def _settled(self, steps: list[Step]) -> list[Poem | Refusal]:
        while waiting := {at: own for at, own in enumerate(steps) if isinstance(own, Exchange)}:
            wait([own.reply for own in waiting.values()], return_when=FIRST_COMPLETED)
            ready = {at: own for at, own in waiting.items() if own.reply.done()}
            for at, step in zip(ready, self.resume_all(list(ready.values())), strict=True):
                steps[at] = step
        return [own for own in steps if not isinstance(own, Exchange)]

    def begin_all(self, requests: Sequence[Request], seconds: Sequence[float] = ()) -> list[Step]:
        """As `write_all`, but a request that goes to a large model is not waited for.

        `seconds` is the most that each may spend on it.
        """
        seeded = [replace(r, seed=secrets.randbits(32)) if r.seed is None else r for r in requests]
        limits = seconds or [math.inf] * len(requests)
        with self._computing():
            photos = {at: r.photo for at, r in enumerate(seeded) if r.photo and not r.themes}
            looks = dict(zip(photos, self._finder.look_at(list(photos.values())), strict=True))
            steps = [self._begin(own, looks.get(at), limits[at]) for at, own in enumerate(seeded)]
            return self._write_orders(steps)

    def resume_all(self, exchanges: Sequence[Exchange]) -> list[Step]:
        """Go on with exchanges whose `reply` is done. One that must wait is returned as it is."""
        with self._computing():
            return self._write_orders([self._resume(own) for own in exchanges])

    @contextmanager
    def _computing(self) -> Iterator[None]:
        with torch.inference_mode(), self._numpy_threads.limit(limits=1):
            yield

    def _begin(
        self, request: Request, look: Look | Refusal | None, seconds: float
    ) -> Step | _Order:
        try:
            brief = self.brief(request, _unless_refused(look))
            if request.mend:
                return self._mended(request, brief)
            if self.llm and request.writer != BUNDLE:
                return self._resume(Exchange(self, self.llm, request, brief.topic, seconds))
            return self._order(request, brief)
        except (InputError, ModelUnavailableError) as error:
            return error

    def _resume(self, exchange: Exchange) -> Step | _Order:
        if not isinstance(step := exchange.advance(), Cause):
            return step or exchange
        request, topic = exchange.request, exchange.topic
        topic = replace(topic, notes=[*topic.notes, Note(NoteKind.FALLBACK, step.value)])
        try:
            return self._order(request, self.writer.brief(request, topic))
        except InputError as error:
            return error

    def _order(self, request: Request, brief: Brief) -> _Order:
        return _Order(request, brief, self._plans(brief, self.writer.efforts[request.effort]))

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

    def _write_orders(self, steps: Sequence[Step | _Order]) -> list[Step]:
        """Return the steps, with the bundle's poem in place of each order."""
        results: dict[int, Poem | Refusal] = {}
        batches: dict[tuple[str, Hashable], dict[int, _Order]] = defaultdict(dict)
        for at, own in enumerate(steps):
            if isinstance(own, _Order):
                width = 0 if self.writer.mixes_widths else own.brief.form.width
                batches[own.request.effort, (own.request.book, width)][at] = own
        for (name, _), batch in batches.items():
            # Where there are several batches, like goes with like, and less of each is padding.
            waiting = sorted(batch, key=lambda at: batch[at].request.form)
            effort, size = self.writer.efforts[name], self.batch_size(name)
            for start in range(0, len(waiting), size):
                rows = waiting[start : start + size]
                plans = [plan for at in rows for plan in batch[at].plans]
                best = write_poems(self.writer, plans, effort)
                for at in rows:
                    results[at] = self._finish(batch[at].request, batch[at].brief, best, effort)
        return [results[at] if isinstance(own, _Order) else own for at, own in enumerate(steps)]

    def _mended(self, request: Request, brief: Brief) -> Poem:
        convert = partial(self.copyist.converted, script=request.script)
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
        return self.copyist.poem(request, best[brief])
