"""The Celery worker. Only its pool children import torch, since torch does not survive a fork."""

import logging
import os
import socket
import threading
import time
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from celery import signals
from redis.exceptions import RedisError

from poetcore.errors import ModelLoadingError
from poetcore.poem import Poem
from worker.broker import WRITE_TASK, create_app
from worker.jobs import Job
from worker.settings import WorkerSettings
from worker.store.claims import HEARTBEAT_SECONDS, Claims

if TYPE_CHECKING:
    from poetcore.poet import Poet

BATCH_JOBS = 8

log = logging.getLogger(__name__)


def write_jobs(poet: "Poet", claims: Claims, jobs: list[Job]) -> None:
    started = time.monotonic()
    try:
        results = poet.write_all([job.request for job in jobs])
    except Exception:
        log.exception("Writing failed for jobs %s", [job.id[:8] for job in jobs])
        if len(jobs) == 1:
            claims.fail(jobs[0].id, "Something went wrong while writing. Please try again.")
        else:
            for job in jobs:
                write_jobs(poet, claims, [job])
        return
    write_ms = round((time.monotonic() - started) * 1000)
    for job, result in zip(jobs, results, strict=True):
        if isinstance(result, Poem):
            claims.succeed(job.id, result, poet.bundle.version, write_ms)
            log.info("Job %s written in %d ms", job.id[:8], write_ms)
        elif isinstance(result, ModelLoadingError):
            claims.postpone(job.id, str(result))
        else:
            claims.fail(job.id, str(result))
            log.info("Job %s refused: %s", job.id[:8], result)


class _PoolChild:
    """Made in the parent and used after the fork, so everything in it is made on first use."""

    def __init__(self, settings: WorkerSettings) -> None:
        self._settings = settings

    @cached_property
    def _claims(self) -> Claims:
        return Claims(self._settings.store_url)

    @cached_property
    def _poet(self) -> "Poet":
        from poetcore.poet import Poet

        settings = self._settings
        poet = Poet.load(settings.bundle, lexicon=settings.lexicon, blocklist=settings.blocklist)
        log.info("Bundle %s is loaded on %s", poet.bundle.version, poet.device)
        poet.vision.prepare_in_background()
        threading.Thread(target=self._beat, name="heartbeat", daemon=True).start()
        return poet

    def _beat(self) -> None:
        while True:
            with suppress(RedisError):
                self._claims.beat(f"{socket.gethostname()}:{os.getpid()}")
            time.sleep(HEARTBEAT_SECONDS)

    def start(self, **_: object) -> None:
        self._poet  # noqa: B018

    def write_batch(self) -> None:
        poet = self._poet
        try:
            if jobs := self._claims.claim(BATCH_JOBS):
                write_jobs(poet, self._claims, jobs)
        except RedisError as error:
            log.warning("Redis is away, so any job in hand will be claimed again: %s", error)


def run_worker(settings: WorkerSettings) -> None:
    claims = Claims(settings.store_url)
    claims.check_layout()
    claims.close()
    app, child = create_app(settings, publishing=False), _PoolChild(settings)

    @app.task(name=WRITE_TASK, shared=False)  # type: ignore[untyped-decorator]
    def write() -> None:
        """A task names no job. It only says that some may be waiting."""
        child.write_batch()

    signals.worker_process_init.connect(child.start, weak=False)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # keep the caller's logging
    options = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    app.worker_main(["--quiet", "worker", *options])
