"""A worker's side of the store: claim jobs under a lease, and write their results."""

import json
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from itertools import chain
from typing import NamedTuple, cast

from redis import Redis
from redis.exceptions import RedisError

from poetcore.poem import Poem
from poetcore.request import Request
from poetcore.text import Text
from worker.jobs import Job, Writer
from worker.store.layout import (
    CARD,
    CARD_SECONDS,
    CARDS,
    CLOCK,
    CONNECTION,
    DUE,
    LAYOUT,
    LOADING,
    MOST_CARDS,
    OPEN,
    PHOTO,
    POEM,
    SHARED,
    TASKS,
    WORKERS,
    require_version,
)
from worker.store.scripts import EVEN_IF_FULL, lua
from worker.store.sharing import Shared

LEASE_SECONDS = 8  # from the latest heartbeat
MAX_ATTEMPTS = 3
HEARTBEAT_SECONDS = 2
_ALIVE_MS = 3 * HEARTBEAT_SECONDS * 1000
_LOADING_ALIVE_MS = 20_000  # loading a library can keep the heartbeat's thread waiting
_RETRY_SECONDS = 1
_BATCH_BYTES = 32 * 1024 * 1024  # of photos, after which a batch is closed
_DEADLY = Text("This request stopped the poet each time it was tried.")
_EXPIRED = Text("The photo expired while it waited. Please send it again.")

# A lease is only a later score in DUE, so a job whose worker died comes due again by itself.
# It is then taken alone, in case it was the cause.
_CLAIM = lua(f"""{EVEN_IF_FULL}
local claimed, bytes, time = {{}}, 0, redis.call('HGET', '{CLOCK}', 'time') or 0
for _, id in ipairs(redis.call('ZRANGE', '{OPEN}', 0, -1)) do
  if tonumber(redis.call('ZSCORE', '{DUE}', id) or 0) <= now then
    local job, photo = read(id), redis.call('GET', '{PHOTO}' .. id)
    local attempts = tonumber(job.attempts)
    if not attempts or attempts >= {MAX_ATTEMPTS} then
      fail(id, '{_DEADLY}')
    elseif job.photo_bytes ~= '0' and not photo then
      fail(id, '{_EXPIRED}')
    elseif attempts == 0 or #claimed == 0 then
      redis.call('HSET', job.key, 'attempts', attempts + 1, 'queue_ms', now - job.created)
      redis.call('ZADD', '{DUE}', now + ARGV[2], id)
      table.insert(claimed, {{id, job.request, job.author, job.card, photo, attempts + 1,
        time - (job.waiting_since or time)}})
      bytes = bytes + job.photo_bytes
      if attempts > 0 or #claimed == tonumber(ARGV[1]) or bytes > {_BATCH_BYTES} then break end
    end
  end
end
return {{claimed,
  redis.call('LLEN', '{TASKS}') == 0 and redis.call('ZCOUNT', '{DUE}', '-inf', now) or 0}}
""")
_FINISH = lua(f"""
local first = finish(ARGV[1], ARGV[2], {{unpack(ARGV, 4)}})
if first == 1 and #ARGV[3] > 0 then
  redis.call('SET', '{CARD}' .. ARGV[1], ARGV[3], 'EX', {CARD_SECONDS})
  redis.call('ZREMRANGEBYSCORE', '{CARDS}', '-inf', now - {1000 * CARD_SECONDS})
  redis.call('ZADD', '{CARDS}', now, ARGV[1])
  for _, id in ipairs(redis.call('ZRANGE', '{CARDS}', 0, -{MOST_CARDS + 1})) do drop_card(id) end
end
return first
""")
_BEGIN = f"""{EVEN_IF_FULL}
for _, id in ipairs(cjson.decode(ARGV[1])) do
  if redis.call('HGET', '{POEM}' .. id, 'status') == 'queued' then
    redis.call('HSET', '{POEM}' .. id, unpack(ARGV, 2))
  end
end
"""
_POSTPONE = lua(f"""{EVEN_IF_FULL}
if redis.call('ZADD', '{DUE}', 'XX', 'CH', now + {_RETRY_SECONDS * 1000}, ARGV[1]) == 1 then
  redis.call('HINCRBY', '{POEM}' .. ARGV[1], 'attempts', -1)
  redis.call('HSET', '{POEM}' .. ARGV[1], 'waiting_for', ARGV[2])
end
""")
_BEAT = lua(f"""
redis.call('ZREMRANGEBYSCORE', '{WORKERS}', '-inf', now)
redis.call('ZREMRANGEBYSCORE', '{LOADING}', '-inf', now)
redis.call('ZADD', '{WORKERS}', now + {_ALIVE_MS}, ARGV[1])
redis.call('ZADD', '{SHARED}', now, ARGV[2])
for at = 3, #ARGV do redis.call('ZADD', '{DUE}', 'XX', now + {1000 * LEASE_SECONDS}, ARGV[at]) end
""")
# A load that ran out stays as a failed one, until a worker is at work or none has tried for a time.
_BEAT_LOADING = lua(f"""
redis.call('ZREMRANGEBYRANK', '{LOADING}', 0, -1000)
redis.call('ZADD', '{LOADING}', now + {_LOADING_ALIVE_MS}, ARGV[1])
redis.call('PEXPIRE', '{LOADING}', {_LOADING_ALIVE_MS})
""")


class Claimed(NamedTuple):
    jobs: list[Job]
    left: int  # jobs that are still due, if no task is waiting to take them


class Written(NamedTuple):
    poem: Poem
    pinyin: list[str]
    card: bytes  # empty for none
    write_ms: int


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _named(writer: Writer) -> list[str]:
    return [part for name, value in asdict(writer).items() if value for part in (name, value)]


class Claims:
    def __init__(self, url: str) -> None:
        self._redis = Redis.from_url(url, **CONNECTION)
        self._claim, self._finish, self._postpone, self._beat = map(
            self._redis.register_script, (_CLAIM, _FINISH, _POSTPONE, _BEAT)
        )
        self._begin, self._beat_loading = map(self._redis.register_script, (_BEGIN, _BEAT_LOADING))
        self.in_hand: set[str] = set()  # the jobs whose leases a heartbeat renews
        self.waiting = frozenset[str]()  # and those that outlast their batch, for a large model

    def check_layout(self) -> None:
        require_version(cast(bytes | None, self._redis.get(LAYOUT)))

    def close(self) -> None:
        self._redis.close()

    def claim(self, most: int, lease_seconds: float = LEASE_SECONDS) -> Claimed:
        rows, left = self._claim(args=[most, int(lease_seconds * 1000)])
        jobs = [
            Job(
                id=id_.decode(),
                request=Request.from_dict(json.loads(asked), photo or None),
                author=author.decode(),
                card=card == b"1",
                attempt=attempt,
                waited=waited_ms / 1000,
            )
            for id_, asked, author, card, photo, attempt, waited_ms in rows
        ]
        self.in_hand = {job.id for job in jobs}
        return Claimed(jobs, left)

    def begin(self, ids: list[str], writer: Writer) -> None:
        """So that a job that kills its worker counts against the bundle and arm that had it."""
        self._begin(args=[json.dumps(ids), *_named(writer)])

    def _end(self, id_: str, status: str, card: bytes, writer: Writer, /, **fields: str) -> bool:
        arguments = [*_named(writer), *chain(*fields.items())]
        return bool(self._finish(args=[id_, status, card, *arguments]))

    def succeed(self, id_: str, writer: Writer, written: Written) -> bool:
        """False if the job already had a result."""
        return self._end(
            id_,
            "done",
            written.card,
            writer,
            poem=_as_json(asdict(written.poem)),
            theme=written.poem.themes[0],
            writer=written.poem.writer,
            pinyin="\n".join(written.pinyin),
            write_ms=str(written.write_ms),
        )

    def fail(self, id_: str, writer: Writer, message: Text, refused: bool = False) -> bool:
        """A refusal is the request's fault, and does not count in the failure rate."""
        fields = {"error": _as_json(message.as_json())} | ({"refused": "1"} if refused else {})
        return self._end(id_, "failed", b"", writer, **fields)

    def postpone(self, id_: str, reason: str) -> None:
        """Give the job back without using an attempt. If it times out, the user gets `reason`."""
        self.in_hand = self.in_hand - {id_}
        self._postpone(args=[id_, reason])

    def beat(self, worker: str, shared: Shared = Shared.NOTHING) -> None:
        self._beat(args=[worker, shared.value, *self.in_hand, *self.waiting])

    @contextmanager
    def loading(self) -> Iterator[None]:
        """Tell the front ends that a worker is loading, for as long as the block runs."""
        name, ended = secrets.token_hex(8), threading.Event()

        def beat() -> None:
            while not ended.is_set():
                with suppress(RedisError):
                    self._beat_loading(args=[name])
                ended.wait(HEARTBEAT_SECONDS)

        (thread := threading.Thread(target=beat, name="loading", daemon=True)).start()
        try:
            yield
        finally:
            ended.set()
            thread.join()
        with suppress(RedisError):
            self._redis.zrem(LOADING, name)
