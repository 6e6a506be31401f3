"""Keeps all front ends together within the rates at which Telegram lets a bot send."""

import asyncio

from redis.asyncio import Redis

from worker.store.layout import SENT
from worker.store.scripts import EVEN_IF_FULL, lua

# At most so many in any so many seconds. The seconds allow for uneven travel on the way.
_IN_ALL, _IN_A_CHAT, _IN_A_GROUP = (30, 1.1), (3, 3.1), (20, 61.0)

# Each list holds the times of the latest sends, newest first. A chat that must wait takes no slot
# in the list for all, where it would hold up the others.
_RESERVE = lua(f"""{EVEN_IF_FULL}
local all, own, pause = '{SENT}all', '{SENT}' .. ARGV[1], '{SENT}' .. ARGV[2] .. ':pause'
local function free_at(key, at)
  return math.max(now, (redis.call('LINDEX', key, ARGV[at] - 1) or 0) + ARGV[at + 1])
end
local function record(key, at, time)
  redis.call('LPUSH', key, time)
  redis.call('LTRIM', key, 0, ARGV[at] - 1)
  redis.call('PEXPIRE', key, time - now + ARGV[at + 1])
end
local ready = math.max(free_at(own, 5), free_at(own, #ARGV - 1), now + redis.call('PTTL', pause))
if ready > now then return {{0, ready - now}} end
local slot = free_at(all, 3)
record(all, 3, slot)
record(own, #ARGV - 1, slot)
return {{1, slot - now}}
""")
_PAUSE = f"{EVEN_IF_FULL} redis.call('SET', '{SENT}' .. ARGV[1] .. ':pause', 1, 'PX', ARGV[2])"


class Pace:
    def __init__(self, redis: Redis, speed: float = 1) -> None:
        self._reserve, self._pause = map(redis.register_script, (_RESERVE, _PAUSE))
        self._speed = speed
        self._ahead = asyncio.Semaphore(_IN_ALL[0])  # slots that a crash would leave unused

    async def wait_for_turn(self, chat: str, is_group: bool, kind: str = "send") -> None:
        """Each `kind` has its own allowance in a chat, so that edits never put off a poem."""
        windows = [_IN_ALL, _IN_A_CHAT, *([_IN_A_GROUP] if is_group else [])]
        limits = [
            part for n, seconds in windows for part in (n, int(1000 * seconds / self._speed) or 1)
        ]
        while True:
            async with self._ahead:
                reserved, wait_ms = await self._reserve(args=[f"{chat}:{kind}", chat, *limits])
                if reserved:
                    return await asyncio.sleep(wait_ms / 1000)
            await asyncio.sleep(wait_ms / 1000)

    async def pause(self, chat: str, seconds: float) -> None:
        """As Telegram has asked."""
        await self._pause(args=[chat, int(1000 * seconds) + 1])
