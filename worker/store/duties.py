"""Settles which of several attempts, or front ends, does a thing."""

from redis.asyncio import Redis

from worker.store.layout import ONCE
from worker.store.scripts import EVEN_IF_FULL

_TAKE = f"""{EVEN_IF_FULL}
if (redis.call('GET', '{ONCE}' .. ARGV[1]) or ARGV[2]) ~= ARGV[2] then return 0 end
redis.call('SET', '{ONCE}' .. ARGV[1], ARGV[2], 'PX', ARGV[3])
return 1
"""


class Duties:
    def __init__(self, redis: Redis) -> None:
        self._take = redis.register_script(_TAKE)

    async def take(self, name: str, holder: str, seconds: float) -> bool:
        """False if another holder has it. Otherwise it is this one's for `seconds` from now."""
        return bool(await self._take(args=[name, holder, max(1, int(1000 * seconds))]))
