"""A worker's side of the store: claim jobs under a lease, and write their results."""

import json
from dataclasses import asdict
from typing import cast

from redis import Redis

from poetcore.poem import Poem
from poetcore.request import Request
from worker.jobs import Job
from worker.store.layout import (
    CONNECTION,
    DUE,
    LAYOUT,
    PHOTO,
    POEM,
    WORKERS,
    lua,
    require_version,
)

LEASE_SECONDS = 20
MAX_ATTEMPTS = 3
HEARTBEAT_SECONDS = 2
_RETRY_SECONDS = 1

# A lease is only a later score in DUE, so a job whose worker died comes due again by itself.
# It is then taken alone, in case it was the cause.
_CLAIM = lua(f"""
local claimed = {{}}
for _, id in ipairs(redis.call('ZRANGEBYSCORE', '{DUE}', '-inf', now, 'LIMIT', 0, ARGV[1])) do
  local key = '{POEM}' .. id
  local job = redis.call('HMGET', key, 'attempts', 'input', 'request', 'created')
  local attempts, photo = tonumber(job[1]), redis.call('GET', '{PHOTO}' .. id)
  if not attempts or attempts >= {MAX_ATTEMPTS} then
    finish(id, 'failed', {{'error', 'This request stopped the poet each time it was tried.'}})
  elseif job[2] == 'photo' and not photo then
    finish(id, 'failed', {{'error', 'The photo expired while it waited. Please send it again.'}})
  elseif attempts == 0 or #claimed == 0 then
    redis.call('HSET', key, 'attempts', attempts + 1, 'queue_ms', now - job[4])
    redis.call('ZADD', '{DUE}', now + ARGV[2], id)
    table.insert(claimed, {{id, job[3], photo}})
    if attempts > 0 then break end
  end
end
return claimed
""")
_FINISH = lua("return finish(ARGV[1], ARGV[2], {unpack(ARGV, 3)})")
_POSTPONE = lua(f"""
if redis.call('ZADD', '{DUE}', 'XX', 'CH', now + {_RETRY_SECONDS * 1000}, ARGV[1]) == 1 then
  redis.call('HINCRBY', '{POEM}' .. ARGV[1], 'attempts', -1)
  redis.call('HSET', '{POEM}' .. ARGV[1], 'waiting_for', ARGV[2])
end
""")
_BEAT = lua(f"""
redis.call('ZREMRANGEBYSCORE', '{WORKERS}', '-inf', now)
redis.call('ZADD', '{WORKERS}', now + {3 * HEARTBEAT_SECONDS * 1000}, ARGV[1])
""")


class Claims:
    def __init__(self, url: str) -> None:
        self._redis = Redis.from_url(url, **CONNECTION)
        self._claim, self._finish, self._postpone, self._beat = map(
            self._redis.register_script, (_CLAIM, _FINISH, _POSTPONE, _BEAT)
        )

    def check_layout(self) -> None:
        require_version(cast(bytes | None, self._redis.get(LAYOUT)))

    def close(self) -> None:
        self._redis.close()

    def claim(self, most: int, lease_seconds: float = LEASE_SECONDS) -> list[Job]:
        rows = self._claim(args=[most, int(lease_seconds * 1000)])
        return [
            Job(id_.decode(), Request(photo=photo or None, **json.loads(asked)))
            for id_, asked, photo in rows
        ]

    def succeed(self, id_: str, poem: Poem, bundle: str, write_ms: int) -> bool:
        """False if the job already had a result."""
        written = json.dumps(asdict(poem), ensure_ascii=False)
        fields: list[str | int] = ["poem", written, "bundle", bundle, "write_ms", write_ms]
        return bool(self._finish(args=[id_, "done", *fields]))

    def fail(self, id_: str, message: str) -> bool:
        return bool(self._finish(args=[id_, "failed", "error", message]))

    def postpone(self, id_: str, reason: str) -> None:
        """Give the job back without using an attempt. If it times out, the user gets `reason`."""
        self._postpone(args=[id_, reason])

    def beat(self, worker: str) -> None:
        self._beat(args=[worker])
