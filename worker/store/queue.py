"""A front end's side of the store: submit jobs, read their outcomes, and chase the late ones."""

import hmac
import json
import secrets
from base64 import urlsafe_b64encode
from collections.abc import AsyncIterator
from dataclasses import asdict
from itertools import chain
from typing import Any, NamedTuple

from redis.asyncio import BlockingConnectionPool, Redis

from poetcore.poem import Poem
from poetcore.request import Request
from worker.jobs import BusyError, Origin, Outcome, Status, Tally
from worker.store import layout
from worker.store.layout import DUE, FINISHED, OPEN, PHOTO, PHOTO_BYTES, POEM, TASKS, WORKERS, lua

DEADLINE_SECONDS = 120
MAX_OPEN_JOBS = 500
MAX_WAITING_PHOTO_BYTES = 256 * 1024 * 1024
_PHOTO_SECONDS = 600  # only a backstop: finishing a job deletes its photo
_GRACE_MS = 500  # a job due for longer than this has lost its task

_SUBMIT = lua(f"""
local id, photo = ARGV[1], ARGV[2]
if redis.call('EXISTS', '{POEM}' .. id) == 1 then return 0 end
local waiting = tonumber(redis.call('GET', '{PHOTO_BYTES}') or 0)
if redis.call('ZCARD', '{OPEN}') >= {MAX_OPEN_JOBS}
    or waiting + #photo > {MAX_WAITING_PHOTO_BYTES} then
  return -1
end
redis.call('HSET', '{POEM}' .. id, 'status', 'queued', 'created', now, 'attempts', 0,
  'photo_bytes', #photo, unpack(ARGV, 3))
if #photo > 0 then
  redis.call('SET', '{PHOTO}' .. id, photo, 'EX', {_PHOTO_SECONDS})
  redis.call('INCRBY', '{PHOTO_BYTES}', #photo)
end
redis.call('ZADD', '{DUE}', now, id)
redis.call('ZADD', '{OPEN}', now, id)
return 1
""")
_SWEEP = lua(f"""
for _, id in ipairs(redis.call('ZRANGEBYSCORE', '{OPEN}', '-inf', now - ARGV[1])) do
  local reason = redis.call('HGET', '{POEM}' .. id, 'waiting_for')
  finish(id, 'failed', {{'error', reason or 'No poet was free in time. Please try again.'}})
end
return redis.call('LLEN', '{TASKS}') == 0
  and redis.call('ZCOUNT', '{DUE}', '-inf', now - {_GRACE_MS}) or 0
""")
_LOAD = lua(
    f"return {{redis.call('ZCOUNT', '{WORKERS}', now, '+inf'), redis.call('ZCARD', '{OPEN}')}}"
)


class Load(NamedTuple):
    workers: int  # pool children that have their model
    open_jobs: int


def connect(url: str) -> Redis:
    # Under a burst, wait for a connection instead of failing or opening thousands.
    pool = BlockingConnectionPool.from_url(url, max_connections=64, timeout=3, **layout.CONNECTION)
    return Redis.from_pool(pool)


class Queue:
    def __init__(self, redis: Redis, secret: bytes) -> None:
        self._redis: Any = redis
        self._secret = secret
        self._submit, self._sweep, self._load = map(redis.register_script, (_SUBMIT, _SWEEP, _LOAD))

    @classmethod
    async def open(cls, redis: Redis) -> "Queue":
        """Marks an empty Redis with this layout, and refuses one of another."""
        client: Any = redis
        await client.set(layout.LAYOUT, layout.VERSION, nx=True)
        layout.require_version(await client.get(layout.LAYOUT))
        await client.set(layout.SECRET, secrets.token_hex(32), nx=True)
        return cls(redis, await client.get(layout.SECRET))

    def keyed_hash(self, *parts: object) -> str:
        """A stable, unguessable name for a person, a chat or a message."""
        digest = hmac.digest(self._secret, ":".join(map(str, parts)).encode(), "sha256")
        return urlsafe_b64encode(digest[:15]).decode()

    async def submit(self, id_: str, request: Request, origin: Origin) -> bool:
        """False if a job of this id was submitted before."""
        asked = {name: value for name, value in vars(request).items() if name != "photo"}
        asked["seed"] = secrets.randbits(32) if request.seed is None else request.seed
        fields = {
            "input": "words" if request.photo is None else "photo",
            "request": json.dumps(asked, ensure_ascii=False),
            "form": request.form,
            "scope": origin.scope,
            "channel": origin.channel,
            "author": origin.author,
            "file_id": origin.file_id,
        }
        if origin.reply_to:
            fields["reply_to"] = json.dumps(asdict(origin.reply_to))
        stored = await self._submit(args=[id_, request.photo or b"", *chain(*fields.items())])
        if stored < 0:
            raise BusyError("Too many poems are waiting. Please try again in a minute.")
        return bool(stored)

    async def outcome(self, id_: str) -> Outcome | None:
        names = ("status", "scope", "poem", "error", "up", "down")
        status, scope, poem, error, up, down = await self._redis.hmget(POEM + id_, names)
        if not status:
            return None
        return Outcome(
            id_,
            scope.decode(),
            Status(status.decode()),
            Poem.from_dict(json.loads(poem)) if poem else None,
            error.decode() if error else None,
            Tally(int(up or 0), int(down or 0)),
        )

    async def finished(self) -> AsyncIterator[str]:
        """The ids of web jobs as they finish. Every front end sees them all."""
        latest = await self._redis.xrevrange(FINISHED, count=1)
        position = latest[0][0] if latest else b"0"
        while True:
            for _, entries in await self._redis.xread({FINISHED: position}, block=1000):
                for position, fields in entries:  # noqa: B007
                    yield fields[b"poem"].decode()

    async def sweep(self, deadline_seconds: float = DEADLINE_SECONDS) -> int:
        """Fail the jobs past their deadline. Returns how many are due and have no task."""
        return int(await self._sweep(args=[int(deadline_seconds * 1000)]))

    async def load(self) -> Load:
        return Load(*await self._load())
