"""The stream of replies to send. An entry stays until a front end has acknowledged it."""

import json
import math
import time
from collections.abc import Collection
from dataclasses import asdict, dataclass
from typing import Any

from redis.asyncio import Redis
from redis.exceptions import ResponseError

from worker.jobs import Destination, Origin
from worker.store.layout import CHAT_SHARE, DAY_SECONDS, ONCE, OPEN, OUTBOX, PERSON_SHARE
from worker.store.scripts import EVEN_IF_FULL, lua

# An entry is held by being touched, not by who read it, so all front ends share one name.
_GROUP = _CONSUMER = "senders"
ABANDONED_SECONDS = 10.0
_TOUCHES = 5  # in that time
# Answers owed to a chat, and unsent in all. With more, a notice would only put off the poems.
_QUIET_CHAT, _QUIET_OUTBOX = 3, 30

_POST = lua(f"""{EVEN_IF_FULL}
local key, to, text, markup, person, crowd, about = unpack(ARGV)
local is_quiet = owed(crowd) <= {_QUIET_CHAT} and redis.call('XLEN', '{OUTBOX}') <= {_QUIET_OUTBOX}
if about ~= '' and not (is_quiet and redis.call('ZSCORE', '{OPEN}', about))
    or owed(person) >= {2 * PERSON_SHARE} or owed(crowd) >= {2 * CHAT_SHARE} then
  return
end
-- What is wrong with an album's caption is said in place of its poem.
local replaces = is_held(read(key)) and erase(key)
if redis.call('SET', '{ONCE}' .. key, 1, 'NX', 'EX', {DAY_SECONDS}) or replaces then
  owe(person, key)
  owe(crowd, key)
  redis.call('XADD', '{OUTBOX}', '*', 'to', to, 'key', key, 'text', text, 'markup', markup,
    'person', person, 'crowd', crowd)
end
""")
# It fails, to no harm, if another front end was first.
_CREATE = f"{EVEN_IF_FULL} redis.pcall('XGROUP', 'CREATE', '{OUTBOX}', '{_GROUP}', 0, 'MKSTREAM')"
_ADOPT = f"""
local found = {{}}
local rows = redis.call('XPENDING', '{OUTBOX}', '{_GROUP}', 'IDLE', ARGV[1], '-', '+', ARGV[2])
for _, row in ipairs(rows) do
  local entry = redis.call('XCLAIM', '{OUTBOX}', '{_GROUP}', '{_CONSUMER}', 0, row[1])[1]
  if entry then table.insert(found, {{entry[1], entry[2], row[4] + 1}}) end
end
return found
"""
_STILL_HOLDS = f"""
local row = redis.call('XPENDING', '{OUTBOX}', '{_GROUP}', ARGV[1], ARGV[1], 1)[1]
if not row or row[4] ~= tonumber(ARGV[2]) then return 0 end
redis.call('XCLAIM', '{OUTBOX}', '{_GROUP}', '{_CONSUMER}', ARGV[3], ARGV[1], 'JUSTID')
return 1
"""
_ACKNOWLEDGE = lua(f"""
redis.call('XACK', '{OUTBOX}', '{_GROUP}', ARGV[1])
redis.call('XDEL', '{OUTBOX}', ARGV[1])
settle(unpack(ARGV, 2))
drop_card(ARGV[2])
""")


@dataclass(frozen=True)
class Letter:
    id: str
    takings: int  # how often it had been taken, when it was taken this time
    to: Destination
    key: str  # of the message that it answers, and so of that message's job
    person: str
    crowd: str
    poem: str = ""  # the id of a finished job
    text: str = ""
    markup: str = ""  # the text's buttons as Telegram's JSON

    @classmethod
    def from_entry(cls, id_: bytes, stored: dict[bytes, bytes], takings: int = 1) -> "Letter":
        fields = {name.decode(): value.decode() for name, value in stored.items()}
        return cls(id_.decode(), takings, Destination(**json.loads(fields.pop("to"))), **fields)

    @property
    def posted(self) -> float:
        """In seconds since the epoch."""
        return int(self.id.partition("-")[0]) / 1000


class Outbox:
    def __init__(self, redis: Redis) -> None:
        self._redis: Any = redis
        self._post, self._create, self._adopt, self._still_holds, self._acknowledge = map(
            redis.register_script, (_POST, _CREATE, _ADOPT, _STILL_HOLDS, _ACKNOWLEDGE)
        )
        self._touched = self._steady_since = -math.inf

    async def post(
        self, key: str, origin: Origin, text: str, markup: str = "", about: str = ""
    ) -> None:
        """Only the first answer under a key is sent, and none to a sender who is owed a flood.

        A notice `about` a job is left out once the job has ended.
        """
        to = json.dumps(origin.reply_to and asdict(origin.reply_to))
        await self._post(args=[key, to, text, markup, origin.author, origin.crowd, about])

    async def has_answered(self, key: str) -> bool:
        return bool(await self._redis.exists(ONCE + key))

    async def take(self, most: int, in_hand: Collection[str]) -> list[Letter]:
        """New entries, and those whose front end has died. Call it at least every few seconds:
        that is what keeps `in_hand` from being taken by another.
        """
        try:
            if time.monotonic() > self._touched + ABANDONED_SECONDS / _TOUCHES:
                await self.touch(in_hand)
                if adopted := await self._abandoned(most):
                    return adopted
            streams = await self._redis.xreadgroup(_GROUP, _CONSUMER, {OUTBOX: ">"}, most, 500)
        except ResponseError as error:
            if "NOGROUP" not in str(error):
                raise
            await self._create()
            return []
        return [Letter.from_entry(*entry) for _, entries in streams for entry in entries]

    async def touch(self, in_hand: Collection[str]) -> None:
        await self._redis.xclaim(OUTBOX, _GROUP, _CONSUMER, 0, [*in_hand, "0-0"], justid=True)
        before, self._touched = self._touched, time.monotonic()
        if self._touched > before + ABANDONED_SECONDS / 2:
            self._steady_since = self._touched

    async def _abandoned(self, most: int) -> list[Letter]:
        """While Redis is away nobody can touch anything, so after that everyone gets time to."""
        if self._touched < self._steady_since + ABANDONED_SECONDS / 2:
            return []
        rows = await self._adopt(args=[int(1000 * ABANDONED_SECONDS), most])
        return [
            Letter.from_entry(id_, dict(zip(fields[::2], fields[1::2], strict=True)), takings)
            for id_, fields, takings in rows
        ]

    async def still_holds(self, letter: Letter) -> bool:
        """False if another front end has taken it, as it will from one that stalled."""
        stale_ms = int(1000 * ABANDONED_SECONDS / 2)
        return bool(await self._still_holds(args=[letter.id, letter.takings, stale_ms]))

    async def acknowledge(self, letter: Letter) -> None:
        await self._acknowledge(args=[letter.id, letter.key, letter.person, letter.crowd])
