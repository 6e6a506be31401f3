"""Celery's consumer, made to wait for a full Redis. Celery's own would exit with a traceback."""

import logging
import time
from contextlib import closing, suppress
from typing import Any

from celery.worker import consumer, state
from redis.exceptions import OutOfMemoryError

from worker.store.layout import ONCE

log = logging.getLogger(__name__)


def _is_full(redis: Any) -> bool:
    with suppress(OutOfMemoryError):
        redis.set(ONCE, "", xx=True)  # there is no such key, so it changes nothing
        return False
    return True


class Consumer(consumer.Consumer):  # type: ignore[misc]
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.connection_errors += (OutOfMemoryError,)

    def connect(self) -> Any:
        """Even taking a task writes to Redis, so nothing can be done until it has room."""
        with closing(self.connection_for_write()) as probe:
            redis = probe.default_channel.client
            if _is_full(redis):
                log.warning("Redis is full, so this worker waits. `poetbot doctor` has the remedy.")
                while _is_full(redis):
                    state.maybe_shutdown()
                    time.sleep(1)
                log.info("Redis has room again.")
        connection = super().connect()
        connection.connection_errors += (OutOfMemoryError,)  # or a timer would log it each second
        return connection
