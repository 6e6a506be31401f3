"""What one web address may have: poems in a day, and visitors who count as people."""

from contextlib import suppress

from redis.asyncio import Redis
from redis.exceptions import OutOfMemoryError

from worker.store.layout import DAY_SECONDS

_ALLOWANCE = "poetbot:allowance:"
_VISITORS = "poetbot:visitors:"
_DAY_MS = 1000 * DAY_SECONDS
VISITOR_DAYS = 30

_NOW = """
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
"""
# The key holds when the allowance is whole again. Each poem puts that off by its share of a day.
_SPEND = f"""{_NOW}
local owed = math.max(0, (redis.call('GET', KEYS[1]) or 0) - now) + ARGV[1]
if owed > {_DAY_MS} then return owed - {_DAY_MS} end
redis.call('SET', KEYS[1], now + owed, 'PX', math.max(1, owed))
return 0
"""
_ADMIT = f"""{_NOW}
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now - {VISITOR_DAYS * _DAY_MS})
local is_known = redis.call('ZSCORE', KEYS[1], ARGV[1])
if not is_known and redis.call('ZCARD', KEYS[1]) >= tonumber(ARGV[2]) then return 0 end
redis.call('ZADD', KEYS[1], now, ARGV[1])
return redis.call('PEXPIRE', KEYS[1], {VISITOR_DAYS * _DAY_MS})
"""


class Addresses:
    """Addresses and visitors are keyed hashes. A limit of 0 is none.

    A full Redis is no error here, since the queue then refuses the poem and says why.
    """

    def __init__(self, redis: Redis, poems_a_day: int, visitors: int) -> None:
        self._spend, self._admit = map(redis.register_script, (_SPEND, _ADMIT))
        self._poem_ms = _DAY_MS // poems_a_day if poems_a_day else 0
        self._visitors = visitors

    async def spend(self, address: str, poems: int = 1) -> float:
        """Take from the allowance and return 0, or else return the seconds until there is enough.

        A negative number gives poems back.
        """
        with suppress(OutOfMemoryError):
            if cost := poems * self._poem_ms:
                return int(await self._spend([_ALLOWANCE + address], [cost])) / 1000
        return 0

    async def admit(self, address: str, visitor: str) -> bool:
        """Whether the visitor has, or now takes, one of the address's places."""
        if not self._visitors:
            return True
        with suppress(OutOfMemoryError):
            return bool(await self._admit([_VISITORS + address], [visitor, self._visitors]))
        return False
