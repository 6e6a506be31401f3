"""Jobs that wait for their picture from Telegram. A front end fetches each under a lease.

The job is stored first, so its update can be confirmed at once, and erasing it ends its download.
"""

import json
from collections.abc import Collection
from typing import NamedTuple

from redis.asyncio import Redis

from poetcore.text import Text
from worker.store.admission import MAX_WAITING_PHOTO_BYTES, PHOTO_SECONDS
from worker.store.layout import DOWNLOADS, DUE, PHOTO, PHOTO_BYTES
from worker.store.queue import BUSY
from worker.store.scripts import EVEN_IF_FULL, lua

LEASE_SECONDS = 5

_TAKE = lua(f"""{EVEN_IF_FULL}
local wanted, lease = {{}}, now + ARGV[2]
for at = 3, #ARGV do
  if redis.call('ZSCORE', '{DOWNLOADS}', ARGV[at]) then table.insert(wanted, ARGV[at]) end
end
for _, name in ipairs(wanted) do redis.call('ZADD', '{DOWNLOADS}', lease, name) end
local due = redis.call('ZRANGEBYSCORE', '{DOWNLOADS}', '-inf', now, 'LIMIT', 0, ARGV[1] - #wanted)
for _, name in ipairs(due) do
  redis.call('ZADD', '{DOWNLOADS}', lease, name)
  table.insert(wanted, name)
end
return wanted
""")
_SUCCEED = lua(f"""{EVEN_IF_FULL}
if not redis.call('ZSCORE', '{DOWNLOADS}', ARGV[1]) then return end
local job, photo = read(ARGV[2]), ARGV[3]
local free = {MAX_WAITING_PHOTO_BYTES} - (redis.call('GET', '{PHOTO_BYTES}') or 0)
if #photo > 0 then
  if #photo * owed(job.crowd) > free then return fail(job.id, '{BUSY}') end
  redis.call('SET', '{PHOTO}' .. job.id, photo, 'EX', {PHOTO_SECONDS})
  redis.call('INCRBY', '{PHOTO_BYTES}', #photo)
  redis.call('HSET', job.key, 'photo_bytes', #photo)
end
redis.call('ZREM', '{DOWNLOADS}', ARGV[1])
redis.call('ZADD', '{DUE}', now, job.id)
""")
_FAIL = lua(f"""
if redis.call('ZSCORE', '{DOWNLOADS}', ARGV[1]) then
  finish(ARGV[2], 'failed', {{unpack(ARGV, 3)}})
end
""")


class Download(NamedTuple):
    job: str
    file_id: str  # an album's job changes its picture when the caption arrives

    @property
    def name(self) -> str:
        return f"{self.job}:{self.file_id}"


class Downloads:
    def __init__(self, redis: Redis) -> None:
        self._take, self._succeed, self._fail = map(redis.register_script, (_TAKE, _SUCCEED, _FAIL))

    async def take(
        self, most: int, in_hand: Collection[Download], lease_seconds: float = LEASE_SECONDS
    ) -> set[Download]:
        """Lease those of `in_hand` that are still wanted, and others that nobody holds."""
        held = [download.name for download in in_hand]
        names = await self._take(args=[most, int(1000 * lease_seconds), *held])
        return {Download(*name.decode().split(":", 1)) for name in names}

    async def succeed(self, download: Download, photo: bytes) -> None:
        """Give the job to the workers, unless it has ended or been erased. `photo` may be empty."""
        await self._succeed(args=[download.name, download.job, photo])

    async def fail(self, download: Download, message: Text, refused: bool) -> None:
        """A refusal is the request's fault, and does not count in the failure rate."""
        fields = ["error", json.dumps(message.as_json()), *(["refused", "1"] if refused else [])]
        await self._fail(args=[download.name, download.job, *fields])
