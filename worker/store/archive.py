"""The stored poems: listing them, walking through them all, and erasing them."""

import json
from collections.abc import AsyncIterator
from typing import Any, NamedTuple

from redis.asyncio import Redis

from worker.jobs import Outcome, Reason
from worker.store.layout import ASKED, FAILED, POEM, TOP, VOTED, VOTES
from worker.store.scripts import EVEN_IF_FULL, lua

_AT_ONCE = 50  # poems to a script, so that erasing many never holds Redis up

_ERASE = lua(f"{EVEN_IF_FULL} return erase(ARGV[1])")
_FORGET = lua(f"""{EVEN_IF_FULL}
local person, erased = ARGV[1], 0
for _, id in ipairs(redis.call('SRANDMEMBER', '{VOTED}' .. person, {_AT_ONCE})) do
  set_vote(read(id), person, '')
end
for _, name in ipairs(redis.call('ZRANGE', '{ASKED}' .. person, 0, {_AT_ONCE - 1})) do
  erased = erased + erase(name:match('[^:]+$'))
  redis.call('ZREM', '{ASKED}' .. person, name)
end
for _, id in ipairs(redis.call('ZRANGE', '{FAILED}' .. person, 0, {_AT_ONCE - 1})) do
  erased = erased + erase(id)
  redis.call('ZREM', '{FAILED}' .. person, id)
end
return {{erased,
  redis.call('EXISTS', '{VOTED}' .. person, '{ASKED}' .. person, '{FAILED}' .. person)}}
""")
# A script, as a full Redis refuses a transaction even if it only reads.
_READ = f"""
local found = {{}}
for at, id in ipairs(ARGV) do
  found[at] = {{redis.call('HGETALL', '{POEM}' .. id), redis.call('HGETALL', '{VOTES}' .. id)}}
end
return found
"""


class Vote(NamedTuple):
    voter: str
    value: int
    reason: Reason | None


class Record(NamedTuple):
    outcome: Outcome
    details: dict[str, Any]  # what the outcome leaves out: when, how long, and by which bundle
    votes: list[Vote]


def _paired(flat: list[bytes]) -> dict[bytes, bytes]:
    return dict(zip(flat[::2], flat[1::2], strict=True))


def _record(id_: str, fields: dict[bytes, bytes], votes: dict[bytes, bytes]) -> Record:
    names = ("input", "bundle", "arm")
    details: dict[str, Any] = {name: fields.get(name.encode(), b"").decode() for name in names}
    details |= {name: json.loads(fields[name.encode()]) for name in ("created", "total_ms")}
    cast = [
        Vote(voter.decode(), int(value), Reason(reason) if reason else None)
        for voter, vote in votes.items()
        for value, _, reason in [vote.decode().partition(":")]
    ]
    return Record(Outcome.from_fields(id_, fields), details, cast)


class Archive:
    def __init__(self, redis: Redis) -> None:
        self._redis: Any = redis
        self._erase, self._forget, self._read = map(redis.register_script, (_ERASE, _FORGET, _READ))

    async def _outcomes(self, ids: list[str]) -> list[Outcome]:
        async with self._redis.pipeline(transaction=False) as pipeline:
            for id_ in ids:
                pipeline.hgetall(POEM + id_)
            found = zip(ids, await pipeline.execute(), strict=True)
        return [Outcome.from_fields(id_, fields) for id_, fields in found if fields]

    async def history(self, scope: str, author: str, count: int) -> list[Outcome]:
        """The latest poems that one person asked for in one chat."""
        names = await self._redis.zrevrangebylex(
            ASKED + author, f"({scope};", f"({scope}:", 0, count
        )
        return await self._outcomes([name.decode().rpartition(":")[2] for name in names])

    async def top(self, scope: str, count: int) -> list[Outcome]:
        """Those with the most 👍 beyond their 👎."""
        ids = await self._redis.zrevrange(TOP + scope, 0, count - 1)
        return await self._outcomes([id_.decode() for id_ in ids])

    async def erase(self, id_: str) -> bool:
        """A poem with its votes. False if there is none."""
        return bool(await self._erase(args=[id_]))

    async def forget(self, person: str) -> int:
        """Erase all that a person asked for, and their votes. Returns how many requests."""
        total, left = 0, True
        while left:
            erased, left = await self._forget(args=[person])
            total += erased
        return total

    async def records(self) -> AsyncIterator[Record]:
        """Every poem once, in no order."""
        seen: set[str] = set()  # SCAN may repeat a key
        cursor = None
        while cursor != 0:
            cursor, keys = await self._redis.scan(cursor or 0, POEM + "*", 1000)
            ids = list({key.decode().removeprefix(POEM) for key in keys} - seen)
            seen.update(ids)
            for id_, found in zip(ids, await self._read(args=ids), strict=True):
                fields, votes = map(_paired, found)
                if b"poem" in fields:
                    yield _record(id_, fields, votes)
