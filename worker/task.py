"""The Celery worker. Only its pool children import torch, since torch does not survive a fork."""

import gc
import logging
import os
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from celery import Celery, current_app, shared_task, signals
from kombu.exceptions import OperationalError
from redis.exceptions import RedisError

from worker.broker import WRITE_TASK, create_app
from worker.cores import shorten_spinning
from worker.settings import WorkerSettings
from worker.store.claims import HEARTBEAT_SECONDS, Claims

if TYPE_CHECKING:
    from worker.studio import Studio

log = logging.getLogger(__name__)


class _PoolChild:
    """Made in the parent and copied to each child, so everything in it is made on first use."""

    def __init__(self, settings: WorkerSettings, set_up_logging: Callable[[], None]) -> None:
        self._settings, self._set_up_logging = settings, set_up_logging

    @cached_property
    def _claims(self) -> Claims:
        return Claims(self._settings.store_url)

    @cached_property
    def _publisher(self) -> Celery:
        return create_app(self._settings, publishing=True)

    @cached_property
    def _studio(self) -> "Studio":
        with self._claims.loading():
            from worker.studio import Studio

            studio = Studio.open(self._settings)
        gc.freeze()  # or each full collection would walk all of torch, in someone's poem
        threading.Thread(target=self._beat, name="heartbeat", daemon=True).start()
        return studio

    def _beat(self) -> None:
        while True:
            if self._settings.heartbeat_file:
                with suppress(OSError):
                    self._settings.heartbeat_file.touch()
            with suppress(RedisError):
                self._claims.beat(f"{socket.gethostname()}:{os.getpid()}", self._settings.shared)
            time.sleep(HEARTBEAT_SECONDS)

    def start(self) -> None:
        if not logging.getLogger().handlers:  # a forked child has its parent's
            self._set_up_logging()
        self._studio  # noqa: B018

    def stop(self) -> None:
        if "_studio" in vars(self):
            with suppress(RedisError):
                self._studio.close(self._claims)

    def write_batch(self) -> None:
        studio = self._studio
        try:
            jobs, left = self._claims.claim(studio.batch_size)
            if left:  # for an idle worker, or else for this one next
                self._publisher.send_task(WRITE_TASK)
            studio.answer(self._claims, jobs)
        except (RedisError, OperationalError) as error:
            log.warning("Redis is away, so any job in hand will be claimed again: %s", error)
        finally:
            self._claims.in_hand = set()


# A spawned child, as on macOS, is a new interpreter. It has only the app's configuration and what
# it imports, so the task and the signals are registered on import.
@shared_task(name=WRITE_TASK)  # type: ignore[untyped-decorator]
def _write() -> None:
    """A task names no job. It only says that some may be waiting."""
    current_app.conf.pool_child.write_batch()


@signals.worker_process_init.connect  # type: ignore[untyped-decorator]
def _start_child(**_: object) -> None:
    current_app.conf.pool_child.start()


@signals.worker_process_shutdown.connect  # type: ignore[untyped-decorator]
def _stop_child(**_: object) -> None:
    current_app.conf.pool_child.stop()


@signals.setup_logging.connect  # type: ignore[untyped-decorator]
def _keep_our_logging(**_: object) -> None:
    """Celery sets up logging of its own unless this signal has a receiver."""


def run_worker(settings: WorkerSettings, set_up_logging: Callable[[], None]) -> None:
    """Run until stopped. A spawned pool child calls `set_up_logging`, so it must be picklable."""
    claims = Claims(settings.store_url)
    claims.check_layout()
    claims.close()
    shorten_spinning()
    app = create_app(settings, publishing=False)
    app.conf.update(imports=[__name__], pool_child=_PoolChild(settings, set_up_logging))
    options = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    app.worker_main(["--quiet", "worker", *options])
