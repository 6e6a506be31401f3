"""What every front end does alike: submit a request, wait for it, vote and count."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from weakref import WeakValueDictionary

from celery import Celery
from kombu.exceptions import OperationalError
from redis.asyncio import Redis
from redis.exceptions import RedisError

from poetcore.reading.reader import Reader
from poetcore.request import Request
from worker.broker import WRITE_TASK
from worker.jobs import Origin, Outcome, Status
from worker.store.archive import Archive
from worker.store.chats import Chats
from worker.store.outbox import Outbox
from worker.store.queue import Queue
from worker.store.statistics import Statistics
from worker.store.votes import Votes

_SWEEP_SECONDS = 0.5

log = logging.getLogger(__name__)


async def keep_running(step: Callable[[], Awaitable[None]]) -> None:
    """Repeat a step for ever, waiting out any time that Redis is away."""
    away = False
    while True:
        try:
            await step()
            away = False
        except (RedisError, OperationalError) as error:
            log.log(logging.DEBUG if away else logging.WARNING, "Waiting for Redis: %s", error)
            away = True
            await asyncio.sleep(1)


class Service:
    def __init__(self, redis: Redis, queue: Queue, celery: Celery, reader: Reader) -> None:
        self.queue, self.reader = queue, reader
        self.votes, self.outbox, self.chats = Votes(redis), Outbox(redis), Chats(redis)
        self.archive, self.statistics = Archive(redis), Statistics(redis)
        self._celery = celery
        self._tasks_owed = asyncio.Semaphore(0)
        self._finishing: WeakValueDictionary[str, asyncio.Event] = WeakValueDictionary()

    def chat_key(self, chat_id: int) -> str:
        return self.queue.keyed_hash("chat", chat_id)

    def person_key(self, user_id: int) -> str:
        return self.queue.keyed_hash("person", user_id)

    async def move_chat(self, old_id: int, new_id: int) -> None:
        await self.chats.move(self.chat_key(old_id), self.chat_key(new_id))

    async def submit(self, id_: str, request: Request, origin: Origin, hold: float = 0) -> bool:
        """Once this returns, the job will end in a poem or a failure. False for a repeated id."""
        if new := await self.queue.submit(id_, request, origin, hold):
            asyncio.get_running_loop().call_later(hold, self._tasks_owed.release)
        return new

    async def wait(self, id_: str, seconds: float) -> Outcome | None:
        """The job's outcome, as soon as it has one or else after `seconds`."""
        end = asyncio.get_running_loop().time() + seconds
        finished = self._finishing.setdefault(id_, asyncio.Event())
        while True:
            outcome = await self.queue.outcome(id_)
            left = end - asyncio.get_running_loop().time()
            if not outcome or outcome.status != Status.QUEUED or left <= 0:
                return outcome
            # Look again now and then, in case the news came while Redis was reconnecting.
            with suppress(TimeoutError):
                await asyncio.wait_for(finished.wait(), min(left, 2))

    async def run(self) -> None:
        await asyncio.gather(*map(keep_running, (self._publish, self._sweep, self._wake_waiters)))

    async def _publish(self) -> None:
        """Publishing blocks, so it has a thread. If it fails, the sweep makes up for it."""
        await self._tasks_owed.acquire()
        await asyncio.to_thread(self._celery.send_task, WRITE_TASK)

    async def _sweep(self) -> None:
        if await self.queue.sweep() and self._tasks_owed.locked():
            self._tasks_owed.release()
        await asyncio.sleep(_SWEEP_SECONDS)

    async def _wake_waiters(self) -> None:
        async for id_ in self.queue.finished():
            if finished := self._finishing.get(id_):
                finished.set()
