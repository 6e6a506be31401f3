"""Answers a batch of jobs: with which poet, at which effort, and with a card or without."""

import hashlib
import logging
import time
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial

import torch
from redis import Redis

from poetcore.cards.painter import Painter
from poetcore.errors import InputError, ModelLoadingError
from poetcore.llm.caller import Caller
from poetcore.llm.exchange import Exchange
from poetcore.poem import BUNDLE, LLM, NoteKind, Poem
from poetcore.poet import Poet, Step
from poetcore.prosody.pinyin import read_aloud
from poetcore.request import Request
from poetcore.text import Text
from worker.cores import FreeCores
from worker.jobs import Job, Writer
from worker.settings import WorkerSettings
from worker.store.calls import Calls
from worker.store.claims import MAX_ATTEMPTS, Claims, Written
from worker.store.layout import CONNECTION, DEADLINE_SECONDS
from worker.waiting import Waiter, Waiting

_WARM_UP = Request.of("春天的明月", script="traditional")
_SPARE_SECONDS = 25  # of a job's deadline, for the bundle to write after the large model has failed

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Arm:
    poet: Poet
    effort: str
    name: str = ""  # in an experiment
    writes: str = BUNDLE  # or LLM

    @property
    def writer(self) -> Writer:
        return Writer(self.poet.bundle.version, self.name)


def is_in_arm_b(experiment: str, author: str, share: float) -> bool:
    """The same for a person on every worker, and drawn afresh for each experiment."""
    digest = hashlib.sha256(f"{experiment}:{author}".encode()).digest()
    return int.from_bytes(digest[:6]) < share * 2**48


def _time_to_wait(job: Job) -> float:
    """On its last attempt a job does not wait, where another's could kill the process under it."""
    return DEADLINE_SECONDS - _SPARE_SECONDS - job.waited if job.attempt < MAX_ATTEMPTS else 0


class Studio:
    def __init__(
        self,
        arms: list[Arm],
        painter: Painter | None,
        settings: WorkerSettings,
        calls: Calls | None = None,
    ) -> None:
        """`calls` is given if an arm has a large model."""
        self._arms, self._painter, self._settings, self._calls = arms, painter, settings, calls
        self.batch_size = arms[0].poet.batch_size(arms[0].effort)
        self._waiting = Waiting(self._resume, self.batch_size)
        self._cores = FreeCores(torch.get_num_threads())

    @classmethod
    def open(cls, settings: WorkerSettings) -> "Studio":
        lexicon, blocklist = settings.lexicon, settings.blocklist
        poet = other = Poet.load(settings.bundle, lexicon=lexicon, blocklist=blocklist)
        poet.vision.prepare_in_background()
        if settings.bundle_b:
            other = Poet.load(
                settings.bundle_b, lexicon=lexicon, blocklist=blocklist, vision=poet.vision
            )
        calls = None
        if server := settings.llm_server:
            calls = Calls(
                Redis.from_url(settings.store_url, **CONNECTION), settings.llm_daily_calls
            )
            poet.llm = other.llm = Caller(server, calls)
            log.info("Requests are sent to the large model at %s", server.url)
        writers = settings.writers
        arms = [Arm(poet, settings.effort, writes=writers[0])]
        if name := settings.experiment:
            arm_b = Arm(other, settings.effort_b or settings.effort, f"{name}/B", writers[1])
            arms = [replace(arms[0], name=f"{name}/A"), arm_b]
        for arm in arms:
            # So that the first user does not wait for the networks and tables.
            arm.poet.write_all([replace(_WARM_UP, effort=arm.effort, writer=BUNDLE)])
            log.info("Bundle %s is loaded on %s %s", arm.poet.bundle.version, poet.device, arm.name)
        try:
            painter = Painter(settings.font)
        except InputError as error:
            painter = None
            log.warning("Poems will be sent as text, with no card. %s (POETBOT_FONT)", error)
        return cls(arms, painter, settings, calls)

    def answer(self, claims: Claims, jobs: list[Job]) -> None:
        """Those that must wait for the large model are answered after this has returned."""
        if self._calls:
            self._waiting.run(partial(self._begin, claims, jobs))
        else:
            self._begin(claims, jobs)

    def close(self, claims: Claims) -> None:
        """Have the bundle write for every job that still waits."""
        self._waiting.run(
            lambda: self._begin(claims, [own.job for own in self._waiting.take_all()], False)
        )

    def _arm(self, job: Job) -> Arm:
        name = self._settings.experiment
        return self._arms[bool(name) and is_in_arm_b(name, job.author, self._settings.share_b)]

    def _begin(self, claims: Claims, jobs: list[Job], may_wait: bool = True) -> None:
        self._share_cores()
        by_arm = defaultdict(list)
        for job in jobs:
            if job not in self._waiting:  # its lease can have run out while Redis was away
                by_arm[self._arm(job)].append(job)
        for arm, own in by_arm.items():
            claims.begin([job.id for job in own], arm.writer)
            self._write(claims, arm, own, may_wait)

    def _share_cores(self) -> None:
        # Setting it empties oneDNN's caches, even to the same number.
        if (threads := self._cores.count()) != torch.get_num_threads():
            log.debug("Writing on %d threads", threads)
            torch.set_num_threads(threads)

    def _write(self, claims: Claims, arm: Arm, jobs: list[Job], may_wait: bool) -> None:
        started = time.monotonic()
        room = self._settings.llm_at_once - len(self._waiting) if may_wait else 0
        seconds = [_time_to_wait(job) if at < room else 0 for at, job in enumerate(jobs)]
        requests = [replace(job.request, effort=arm.effort, writer=arm.writes) for job in jobs]
        try:
            steps = arm.poet.begin_all(requests, seconds)
        except Exception:
            log.exception("Writing failed for jobs %s", [job.id[:8] for job in jobs])
            if len(jobs) == 1:
                claims.fail(jobs[0].id, arm.writer, Text("Something went wrong. Please try again."))
            else:
                for job in jobs:
                    self._write(claims, arm, [job], may_wait)
            return
        self._settle(
            claims, arm, [(job, step, started) for job, step in zip(jobs, steps, strict=True)]
        )

    def _resume(self, claims: Claims, waiters: list[Waiter]) -> None:
        self._share_cores()
        for arm in self._arms:
            own = [waiter for waiter in waiters if self._arm(waiter.job) is arm]
            try:
                steps = arm.poet.resume_all([waiter.exchange for waiter in own])
            except Exception:
                log.exception(
                    "An answer could not be used for jobs %s", [w.job.id[:8] for w in own]
                )
                self._write(claims, arm, [waiter.job for waiter in own], may_wait=False)
            else:
                ended = zip(own, steps, strict=True)
                self._settle(claims, arm, [(w.job, step, w.started) for w, step in ended])

    def _settle(self, claims: Claims, arm: Arm, steps: list[tuple[Job, Step, float]]) -> None:
        """Each step comes with its job, and the time at which that was begun."""
        now = time.monotonic()
        for job, step, started in steps:
            if isinstance(step, Exchange):
                self._waiting.add(claims, Waiter(job, step, started))
            elif isinstance(step, Poem):
                self._store(claims, arm, job, step, round((now - started) * 1000))
            elif isinstance(step, ModelLoadingError):
                claims.postpone(job.id, str(step))
            else:
                claims.fail(job.id, arm.writer, Text.of(step), isinstance(step, InputError))
                log.info("Job %s got no poem: %s", job.id[:8], type(step).__name__)

    def _store(self, claims: Claims, arm: Arm, job: Job, poem: Poem, write_ms: int) -> None:
        pinyin = read_aloud(arm.poet.reader.check([poem.lines], poem.book)[0])
        written, writer = Written(poem, pinyin, self._card(job, poem), write_ms), arm.writer
        if poem.writer == LLM:  # or its votes would count for the bundle
            writer = replace(writer, bundle=f"{LLM}:{self._settings.llm_model or 'default'}")
        is_first = claims.succeed(job.id, writer, written)
        log.info("Job %s written in %d ms", job.id[:8], write_ms)
        for note in poem.notes:
            if note.kind == NoteKind.FALLBACK and self._calls and is_first:
                self._calls.fell_back(note.about)

    def _card(self, job: Job, poem: Poem) -> bytes:
        """The poem is worth sending whatever becomes of its card."""
        try:
            return (
                self._painter.draw(poem, job.request.photo) if self._painter and job.card else b""
            )
        except InputError as error:
            log.warning("Job %s has no card: %s", job.id[:8], error)
        except Exception:
            log.exception("Job %s has no card", job.id[:8])
        return b""
