"""Answers a batch of jobs: with which poet, at which effort, and with a card or without."""

import hashlib
import logging
import time
from collections import defaultdict
from dataclasses import dataclass, replace

import torch

from poetcore.cards.painter import Painter
from poetcore.errors import InputError, ModelLoadingError
from poetcore.poem import Poem
from poetcore.poet import Poet
from poetcore.prosody.pinyin import read_aloud
from poetcore.request import Request
from poetcore.text import Text
from worker.cores import FreeCores
from worker.jobs import Job, Writer
from worker.settings import WorkerSettings
from worker.store.claims import Claims, Written

_WARM_UP = Request.of("春天的明月", script="traditional")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Arm:
    poet: Poet
    effort: str
    name: str = ""  # in an experiment

    @property
    def writer(self) -> Writer:
        return Writer(self.poet.bundle.version, self.name)


def is_in_arm_b(experiment: str, author: str, share: float) -> bool:
    """The same for a person on every worker, and drawn afresh for each experiment."""
    digest = hashlib.sha256(f"{experiment}:{author}".encode()).digest()
    return int.from_bytes(digest[:6]) < share * 2**48


class Studio:
    def __init__(self, arms: list[Arm], painter: Painter | None, settings: WorkerSettings) -> None:
        self._arms, self._painter, self._settings = arms, painter, settings
        self.batch_size = arms[0].poet.batch_size(arms[0].effort)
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
        arms = [Arm(poet, settings.effort)]
        if name := settings.experiment:
            effort_b = settings.effort_b or settings.effort
            arms = [Arm(poet, settings.effort, f"{name}/A"), Arm(other, effort_b, f"{name}/B")]
        for arm in arms:
            # So that the first user does not wait for the networks and tables.
            arm.poet.write_all([replace(_WARM_UP, effort=arm.effort)])
            log.info("Bundle %s is loaded on %s %s", arm.poet.bundle.version, poet.device, arm.name)
        try:
            painter = Painter(settings.font)
        except InputError as error:
            painter = None
            log.warning("Poems will be sent as text, with no card. %s (POETBOT_FONT)", error)
        return cls(arms, painter, settings)

    def answer(self, claims: Claims, jobs: list[Job]) -> None:
        self._share_cores()
        by_arm, name = defaultdict(list), self._settings.experiment
        for job in jobs:
            in_b = bool(name) and is_in_arm_b(name, job.author, self._settings.share_b)
            by_arm[self._arms[in_b]].append(job)
        for arm, own in by_arm.items():
            claims.begin([job.id for job in own], arm.writer)
            self._write(claims, arm, own)

    def _share_cores(self) -> None:
        # Setting it empties oneDNN's caches, even to the same number.
        if (threads := self._cores.count()) != torch.get_num_threads():
            log.debug("Writing on %d threads", threads)
            torch.set_num_threads(threads)

    def _write(self, claims: Claims, arm: Arm, jobs: list[Job]) -> None:
        started = time.monotonic()
        try:
            results = arm.poet.write_all([replace(job.request, effort=arm.effort) for job in jobs])
        except Exception:
            log.exception("Writing failed for jobs %s", [job.id[:8] for job in jobs])
            if len(jobs) == 1:
                claims.fail(jobs[0].id, arm.writer, Text("Something went wrong. Please try again."))
            else:
                for job in jobs:
                    self._write(claims, arm, [job])
            return
        write_ms = round((time.monotonic() - started) * 1000)
        for job, result in zip(jobs, results, strict=True):
            if isinstance(result, Poem):
                pinyin = read_aloud(arm.poet.reader.check([result.lines], result.book)[0])
                written = Written(result, pinyin, self._card(job, result), write_ms)
                claims.succeed(job.id, arm.writer, written)
                log.info("Job %s written in %d ms", job.id[:8], write_ms)
            elif isinstance(result, ModelLoadingError):
                claims.postpone(job.id, str(result))
            else:
                claims.fail(job.id, arm.writer, Text.of(result), isinstance(result, InputError))
                log.info("Job %s got no poem: %s", job.id[:8], type(result).__name__)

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
