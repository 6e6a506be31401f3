"""Calls to Telegram that nothing should wait for."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from redis.exceptions import RedisError

T = TypeVar("T")
log = logging.getLogger(__name__)


class Background:
    """Holds running tasks, logs their failures, and on the way out gives them `grace` seconds."""

    def __init__(self, grace: float = 2) -> None:
        self._tasks: set[asyncio.Task[Any]] = set()
        self._open, self._grace = True, grace

    def start(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._ended)
        return task

    def later(self, seconds: float, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """It is dropped if the program stops first, or if Redis is away then."""

        async def attempt() -> None:
            with suppress(RedisError):
                await work()

        def begin() -> None:
            if self._open:
                self.start(attempt())

        asyncio.get_running_loop().call_later(seconds, begin)

    def _ended(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and task.exception():
            log.error("A background task failed", exc_info=task.exception())

    async def aclose(self) -> None:
        self._open = False
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=self._grace)
        while self._tasks:  # a task can miss being cancelled
            for task in self._tasks:
                task.cancel()
            await asyncio.wait(self._tasks, timeout=0.1)
