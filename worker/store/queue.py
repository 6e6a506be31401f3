"""A front end's side of the store: submit jobs, read their outcomes, and chase the late ones."""

import hmac
import json
import secrets
from base64 import b32encode
from dataclasses import asdict, replace
from datetime import UTC, datetime
from itertools import chain
from typing import Any, NamedTuple

from redis import exceptions
from redis.asyncio import BlockingConnectionPool, Redis

from poetcore.request import Request
from poetcore.text import Text
from worker.jobs import BusyError, Origin, Outcome, TooManyError, input_kind, request_as_json
from worker.store import layout
from worker.store.admission import SUBMIT, WEB_KEPT, WITHDRAW, Refused, Submitted
from worker.store.calls import Usage, read_usage
from worker.store.layout import (
    CARD,
    CLOCK,
    DEADLINE_SECONDS,
    DUE,
    FINISHED,
    LOADING,
    MAX_OPEN_JOBS,
    OPEN,
    OUTBOX,
    PHOTO_BYTES,
    POEM,
    TASKS,
    WORKERS,
)
from worker.store.scripts import EVEN_IF_FULL, lua
from worker.store.upkeep import require_scripts

MAX_FAILED_LOADS = 3  # after which no job waits for a worker that is loading
_LONGEST_TICK_MS = 2000  # of a longer gap between sweeps, the rest was time spent stopped
_GRACE_MS = 500  # a job due for longer than this has lost its task
TOO_LATE = Text("No poet was free in time. Please try again.")
BUSY = Text("Too many poems are waiting. Please try again in a minute.")
_TOO_MANY = Text("Too many requests from here are waiting. Please try again when they have come.")
_REDIS_FULL = Text("The store is full, so no new poem can be kept. Please try again later.")
_WEB_FULL = Text(
    "There is no room for more poems from the web. "
    "The operator can delete some, or raise POETBOT_WEB_POEMS."
)

_SETTLE = f"{EVEN_IF_FULL} redis.call('SET', KEYS[1], ARGV[1], 'NX')"
# A deadline is measured by a clock that runs only while the queue is being swept.
_SWEEP = lua(f"""
local open = redis.call('ZRANGE', '{OPEN}', 0, -1)
if #open == 0 then return 0 end
{EVEN_IF_FULL}
local swept, time = unpack(redis.call('HMGET', '{CLOCK}', 'swept', 'time'))
time = (time or 0) + math.max(0, math.min(now - (swept or now), {_LONGEST_TICK_MS}))
redis.call('HSET', '{CLOCK}', 'swept', now, 'time', time)
for _, id in ipairs(open) do
  local status, since, reason =
    unpack(redis.call('HMGET', '{POEM}' .. id, 'status', 'waiting_since', 'waiting_for'))
  if not status or time - (since or time) >= tonumber(ARGV[1]) then
    fail(id, reason or ARGV[2])
  elseif not since then
    redis.call('HSET', '{POEM}' .. id, 'waiting_since', time)
  end
end
return redis.call('LLEN', '{TASKS}') == 0
  and redis.call('ZCOUNT', '{DUE}', '-inf', now - {_GRACE_MS}) or 0
""")
_LOAD = lua(f"""{WEB_KEPT}
return {{redis.call('ZCOUNT', '{WORKERS}', now, '+inf'), redis.call('ZCARD', '{OPEN}'),
  redis.call('XLEN', '{OUTBOX}'), tonumber(redis.call('GET', '{PHOTO_BYTES}') or 0),
  redis.call('ZCOUNT', '{LOADING}', now, '+inf'),
  redis.call('ZCOUNT', '{LOADING}', '-inf', now - 1), web_kept()}}
""")


class Load(NamedTuple):
    workers: int  # pool children that have their model
    open_jobs: int
    unsent: int  # Telegram replies
    photo_bytes: int
    loading: int  # pool children that are loading their model
    failed_loads: int  # since a worker was last at work
    web_poems: int  # with the web's failed jobs that are still kept

    @property
    def is_starting(self) -> bool:
        """Whether no worker is ready, but one can be expected to be."""
        return not self.workers and self.loading > 0 and self.failed_loads < MAX_FAILED_LOADS


def _unless_refused(answer: int) -> int:
    match answer:
        case Refused.QUEUE_FULL:
            raise BusyError(BUSY)
        case Refused.OVER_SHARE:
            raise TooManyError(_TOO_MANY)
        case Refused.REDIS_FULL:
            raise BusyError(_REDIS_FULL)
        case Refused.WEB_FULL:
            raise BusyError(_WEB_FULL)
        case Refused.TOO_LATE:
            raise exceptions.TimeoutError("Redis took too long to store a job.")
    return answer


def connect(url: str) -> Redis:
    # Under a burst, wait for a connection instead of failing or opening thousands.
    pool = BlockingConnectionPool.from_url(url, max_connections=64, timeout=3, **layout.CONNECTION)
    return Redis.from_pool(pool)


async def _settled(redis: Any, key: str, proposal: str) -> bytes:
    """The first value ever proposed. It only reads if it can, as a replica allows no more."""
    if not await redis.exists(key):
        await redis.eval(_SETTLE, 1, key, proposal)
    return bytes(await redis.get(key))


class Queue:
    def __init__(self, redis: Redis, secret: bytes, places: int, web_poems: int) -> None:
        self._redis: Any = redis
        self._secret, self._places, self._seen = secret, places, b""
        self._web_poems = web_poems
        self._submit, self._withdraw = map(redis.register_script, (SUBMIT, WITHDRAW))
        self._sweep, self._load = map(redis.register_script, (_SWEEP, _LOAD))

    @classmethod
    async def open(cls, redis: Redis, places: int = MAX_OPEN_JOBS, web_poems: int = 0) -> "Queue":
        """Marks an empty Redis with this layout, and refuses one of another.

        `web_poems` bounds what the web may store, unless it is 0.
        """
        await require_scripts(redis)
        layout.require_version(await _settled(redis, layout.LAYOUT, str(layout.VERSION)))
        secret = await _settled(redis, layout.SECRET, secrets.token_hex(32))
        return cls(redis, secret, places, web_poems)

    async def admin_token(self) -> str:
        """Made on first use, and the same for every front end."""
        return (await _settled(self._redis, layout.ADMIN_TOKEN, secrets.token_urlsafe(24))).decode()

    def keyed_hash(self, *parts: object) -> str:
        """A stable, unguessable name for a person, a chat or a message."""
        digest = hmac.digest(self._secret, ":".join(map(str, parts)).encode(), "sha256")
        return b32encode(digest[:15]).decode().lower()

    async def submit(
        self, id_: str, request: Request, origin: Origin, hold: float = 0
    ) -> Submitted:
        """A job on `hold` waits that many seconds, and gives way to one of its id that is not."""
        seeded = replace(request, seed=secrets.randbits(32)) if request.seed is None else request
        fields = {
            "request": request_as_json(seeded),
            "day": str(datetime.now(UTC).date()),
            "input": input_kind(request, origin),
            "form": request.form,
            "scope": origin.scope,
            "channel": origin.channel,
            "author": origin.author,
            "crowd": origin.crowd,
            "source": origin.source,
            "language": origin.language,
            "card": int(origin.card),
            "from_photo": int(origin.from_photo),
            "file_id": origin.file_id,
        }
        fields |= {flag: 1 for flag in ("spoiler", "download") if getattr(origin, flag)}
        if origin.reply_to:
            fields["reply_to"] = json.dumps(asdict(origin.reply_to))
        # A frozen Redis runs the script when it wakes, long after this call has timed out.
        seconds, microseconds = await self._redis.time()
        not_after = 1000 * (seconds + layout.CONNECTION["socket_timeout"]) + microseconds // 1000
        arguments: list[Any] = [
            id_,
            request.photo or b"",
            int(1000 * hold),
            self._places,
            self._web_poems,
            not_after,
            *chain(*fields.items()),
        ]
        try:
            return Submitted(_unless_refused(await self._submit(args=arguments)))
        except exceptions.OutOfMemoryError:
            raise BusyError(_REDIS_FULL) from None

    async def withdraw(self, id_: str) -> None:
        """Undo a submission, whether or not it has arrived."""
        await self._withdraw(args=[id_])

    async def outcome(self, id_: str) -> Outcome | None:
        fields = await self._redis.hgetall(POEM + id_)
        return Outcome.from_fields(id_, fields) if fields else None

    async def place(self, id_: str) -> int | None:
        """In the queue, from 1. None once the job has ended."""
        ahead = await self._redis.zrank(OPEN, id_)
        return None if ahead is None else int(ahead) + 1

    async def is_being_written(self, id_: str) -> bool:
        """Whether a worker has taken the job, and it has not ended."""
        status, attempts = await self._redis.hmget(POEM + id_, "status", "attempts")
        return bool(status == b"queued" and attempts != b"0")

    async def card(self, id_: str) -> bytes | None:
        found: bytes | None = await self._redis.get(CARD + id_)
        return found

    async def finished(self) -> list[str]:
        """Web jobs that have ended since the last call. Every front end sees them all."""
        if not self._seen:
            latest = await self._redis.xrevrange(FINISHED, count=1)
            self._seen = latest[0][0] if latest else b"0"
        for _, entries in await self._redis.xread({FINISHED: self._seen}, block=1000):
            self._seen = entries[-1][0]
            return [fields[b"poem"].decode() for _, fields in entries]
        return []

    async def llm_usage(self) -> Usage:
        return await read_usage(self._redis)

    async def sweep(self, deadline_seconds: float = DEADLINE_SECONDS, why: str = TOO_LATE) -> int:
        """Fail the jobs past their deadline. Returns how many are due and have no task."""
        return int(await self._sweep(args=[int(deadline_seconds * 1000), str(why)]))

    async def load(self) -> Load:
        return Load(*await self._load())
