"""Each chat's settings, and its scope, which outlasts a change of the chat's id."""

from dataclasses import dataclass
from typing import Any

from redis.asyncio import Redis

from poetcore.request import Habits
from worker.store.layout import CHAT, STATS
from worker.store.scripts import EVEN_IF_FULL

_SET = f"{EVEN_IF_FULL} redis.call('HSET', '{CHAT}' .. ARGV[1], ARGV[2], ARGV[3])"
_MOVE = f"""{EVEN_IF_FULL}
if redis.call('EXISTS', '{STATS}scope:' .. ARGV[2]) == 0 then
  local scope = redis.call('HGET', '{CHAT}' .. ARGV[1], 'scope') or ARGV[1]
  redis.call('HSETNX', '{CHAT}' .. ARGV[2], 'scope', scope)
end
"""


@dataclass(frozen=True)
class ChatSettings:
    scope: str
    habits: Habits
    reply: str  # "card" or "text"


class Chats:
    def __init__(self, redis: Redis) -> None:
        self._redis: Any = redis
        self._set, self._move = map(redis.register_script, (_SET, _MOVE))

    async def settings(self, chat: str) -> ChatSettings:
        """`chat` is the keyed hash of its id."""
        stored = await self._redis.hgetall(CHAT + chat)
        fields = {name.decode(): value.decode() for name, value in stored.items()}
        if "scope" in fields:
            return await self.settings(fields["scope"])
        reply = fields.pop("reply", "card")
        return ChatSettings(chat, Habits(**fields), reply)

    async def set(self, scope: str, name: str, value: str) -> None:
        await self._set(args=[scope, name, value])

    async def clear(self, scope: str) -> None:
        await self._redis.delete(CHAT + scope)

    async def move(self, old: str, new: str) -> None:
        """A group has become a supergroup. Unless that has poems already, it is the same chat."""
        await self._move(args=[old, new])
