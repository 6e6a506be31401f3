"""What every front end does alike: submit a request, wait for it, vote and count."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from weakref import WeakValueDictionary

from kombu.exceptions import OperationalError
from redis.asyncio import Redis
from redis.exceptions import RedisError

from bot.budget import PictureMemory
from bot.settings import Settings
from poetcore.reading.reader import Reader
from poetcore.request import Request
from poetcore.text import Text
from worker.broker import WRITE_TASK, create_app
from worker.jobs import Origin, Outcome, Status
from worker.store.admission import Submitted
from worker.store.archive import Archive
from worker.store.chats import Chats
from worker.store.downloads import Downloads
from worker.store.duties import Duties
from worker.store.outbox import Outbox
from worker.store.pace import Pace
from worker.store.queue import Queue
from worker.store.sharing import Shared, most_shared
from worker.store.statistics import Statistics
from worker.store.upkeep import rewrite_if_due
from worker.store.votes import Votes

_SWEEP_SECONDS = 0.5
_MOST_UNCONFIRMED = 10_000
_UNSTAFFED_SECONDS = 30  # longer than a worker takes to restart and begin loading
_UNSTAFFED_DEADLINE_SECONDS = 3
_UNSTAFFED = Text("No poet is at work just now. Please try again later.")

log = logging.getLogger(__name__)


async def keep_running(step: Callable[[], Awaitable[None]]) -> None:
    """Repeat a step for ever, waiting out any time that Redis is away."""
    away, task = False, asyncio.current_task()
    while True:
        if task and task.cancelling():  # Python 3.11's wait_for, in the client, can swallow that
            raise asyncio.CancelledError
        try:
            await step()
            away = False
        except (RedisError, OperationalError) as error:
            log.log(logging.DEBUG if away else logging.WARNING, "Waiting for Redis: %s", error)
            away = True
            await asyncio.sleep(1)


class Service:
    def __init__(self, redis: Redis, queue: Queue, reader: Reader, settings: Settings) -> None:
        self.queue, self.reader, self.memory = queue, reader, PictureMemory()
        self.votes, self.outbox, self.chats = Votes(redis), Outbox(redis), Chats(redis)
        self.archive, self.statistics = Archive(redis), Statistics(redis)
        self.duties, self.pace = Duties(redis), Pace(redis, settings.send_speed)
        self.downloads = Downloads(redis)
        self._redis, self._rewrite_seconds = redis, 60 * settings.rewrite_minutes
        self._celery, self._task_owed = create_app(settings, publishing=True), asyncio.Event()
        self._finishing: WeakValueDictionary[str, asyncio.Event] = WeakValueDictionary()
        self._unstaffed_seconds, self._shared = 0.0, settings.shared
        self._unconfirmed: list[str] = []  # web jobs that got an error, and may be stored anyway

    def chat_key(self, chat_id: int) -> str:
        return self.queue.keyed_hash("chat", chat_id)

    def person_key(self, user_id: int) -> str:
        return self.queue.keyed_hash("person", user_id)

    async def move_chat(self, old_id: int, new_id: int) -> None:
        await self.chats.move(self.chat_key(old_id), self.chat_key(new_id))

    async def shared(self) -> Shared:
        """Which part of a request leaves the machine, by our settings or any worker's."""
        return await most_shared(self._redis, self._shared)

    async def submit(self, id_: str, request: Request, origin: Origin, hold: float = 0) -> bool:
        """Once this returns, the job will end in a poem or a failure. False for a repeated id."""
        request = replace(request, language=origin.language)
        try:
            submitted = await self.queue.submit(id_, request, origin, hold)
        except RedisError:
            # Telegram sends a message again under the same id, but nobody has a web job's id.
            if not origin.reply_to and len(self._unconfirmed) < _MOST_UNCONFIRMED:
                self._unconfirmed.append(id_)
            raise
        if submitted == Submitted.WITHOUT_TASK:
            asyncio.get_running_loop().call_later(hold, self._task_owed.set)
        if submitted:
            log.info("Job %s accepted (%s)", id_[:8], origin.channel)
        return bool(submitted)

    def call_worker(self) -> None:
        """Have a task published, as a job has come due."""
        self._task_owed.set()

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
        steps = self._publish, self._withdraw, self._sweep, self._wake_waiters, self._rewrite
        await asyncio.gather(*map(keep_running, steps))

    async def _publish(self) -> None:
        """Publishing blocks, so it has a thread. If it fails, the sweep makes up for it."""
        await self._task_owed.wait()
        self._task_owed.clear()
        await asyncio.to_thread(self._celery.send_task, WRITE_TASK)

    async def _withdraw(self) -> None:
        while self._unconfirmed:
            await self.queue.withdraw(self._unconfirmed[0])
            del self._unconfirmed[0]
        await asyncio.sleep(_SWEEP_SECONDS)

    async def _sweep(self) -> None:
        """Time without workers counts only while Redis answers, as they need it to be seen."""
        before, self._unstaffed_seconds = self._unstaffed_seconds, 0
        load = await self.queue.load()
        if not load.is_starting:  # with no sweep, the jobs' deadlines come no nearer
            self._unstaffed_seconds = 0 if load.workers else before + _SWEEP_SECONDS
            if self._unstaffed_seconds >= _UNSTAFFED_SECONDS:
                await self.queue.sweep(_UNSTAFFED_DEADLINE_SECONDS, _UNSTAFFED)
            elif await self.queue.sweep():
                self._task_owed.set()
        await asyncio.sleep(_SWEEP_SECONDS)

    async def _wake_waiters(self) -> None:
        for id_ in await self.queue.finished():
            if finished := self._finishing.get(id_):
                finished.set()

    async def _rewrite(self) -> None:
        await rewrite_if_due(self._redis, self._rewrite_seconds)
        await asyncio.sleep(self._rewrite_seconds / 60)
