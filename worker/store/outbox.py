"""The stream of replies to send. An entry stays until a front end has acknowledged it."""

import json
from collections.abc import Collection
from dataclasses import asdict, dataclass
from typing import Any

from redis.asyncio import Redis
from redis.exceptions import ResponseError

from worker.jobs import Destination
from worker.store.layout import CARD, DAY_SECONDS, ONCE, OPEN, OUTBOX

# An entry is held by being touched, not by who read it, so all front ends share one name.
_GROUP = _CONSUMER = "senders"
ABANDONED_MS = 10_000

_POST = f"""
if ARGV[5] ~= '' and not redis.call('ZSCORE', '{OPEN}', ARGV[5]) then return end
if redis.call('SET', '{ONCE}' .. ARGV[1], 1, 'NX', 'EX', {DAY_SECONDS}) then
  redis.call('XADD', '{OUTBOX}', '*', 'to', ARGV[2], 'text', ARGV[3], 'markup', ARGV[4])
end
"""


@dataclass(frozen=True)
class Letter:
    id: str
    to: Destination
    poem: str  # the id of a finished job, or else empty
    text: str
    markup: str  # the text's buttons as Telegram's JSON, or else empty

    @property
    def posted(self) -> float:
        """In seconds since the epoch."""
        return int(self.id.partition("-")[0]) / 1000


class Outbox:
    def __init__(self, redis: Redis) -> None:
        self._redis: Any = redis
        self._post = redis.register_script(_POST)

    async def post(
        self, key: str, to: Destination, text: str, markup: str = "", while_open: str = ""
    ) -> None:
        """Only the first text posted under a key is sent. None is, once `while_open` has ended."""
        await self._post(args=[key, json.dumps(asdict(to)), text, markup, while_open])

    async def take(self, most: int, in_hand: Collection[str]) -> list[Letter]:
        """New entries, and those whose front end has died. Call it at least every few seconds:
        that is what keeps `in_hand` from being taken by another.
        """
        try:
            if in_hand:
                await self._redis.xclaim(OUTBOX, _GROUP, _CONSUMER, 0, list(in_hand), justid=True)
            if most < 1:
                return []
            _, entries, *_ = await self._redis.xautoclaim(
                OUTBOX, _GROUP, _CONSUMER, ABANDONED_MS, count=most
            )
        except ResponseError as error:
            if "NOGROUP" not in str(error):
                raise
            await self._redis.xgroup_create(OUTBOX, _GROUP, id="0", mkstream=True)
            entries = []
        if not entries:
            streams = await self._redis.xreadgroup(_GROUP, _CONSUMER, {OUTBOX: ">"}, most, 1000)
            entries = streams[0][1] if streams else []
        return [
            Letter(
                id_.decode(),
                Destination(**json.loads(fields[b"to"])),
                *(fields.get(name, b"").decode() for name in (b"poem", b"text", b"markup")),
            )
            for id_, fields in entries
            if fields
        ]

    async def acknowledge(self, letter: Letter) -> None:
        async with self._redis.pipeline() as transaction:
            transaction.xack(OUTBOX, _GROUP, letter.id).xdel(OUTBOX, letter.id)
            await transaction.delete(CARD + letter.poem).execute()
