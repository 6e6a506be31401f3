"""What all workers together have asked of the large model, and the day's cap on that."""

from contextlib import suppress
from typing import Any, NamedTuple

from redis import Redis
from redis.asyncio import Redis as AsyncRedis
from redis.exceptions import RedisError

from poetcore.llm.server import Cause, Reply
from worker.store.layout import CALLS, DAY_SECONDS
from worker.store.scripts import EVEN_IF_FULL

_TODAY = f"""
local day = math.floor(redis.call('TIME')[1] / {DAY_SECONDS})
local counted, today = unpack(redis.call('HMGET', '{CALLS}', 'day', 'today'))
today = tonumber(counted) == day and tonumber(today) or 0
"""
_ADMIT = f"""{EVEN_IF_FULL}{_TODAY}
if ARGV[1] ~= '0' and today >= tonumber(ARGV[1]) then return 0 end
redis.call('HSET', '{CALLS}', 'day', day, 'today', today + 1)
redis.call('HINCRBY', '{CALLS}', 'calls', 1)
return 1
"""
_ADD = f"""{EVEN_IF_FULL}
for at = 1, #ARGV, 2 do redis.call('HINCRBY', '{CALLS}', ARGV[at], ARGV[at + 1]) end
"""
_READ = f"{_TODAY} return {{today, redis.call('HGETALL', '{CALLS}')}}"


class Usage(NamedTuple):
    today: int  # calls since midnight, UTC
    calls: int
    prompt_tokens: int
    completion_tokens: int
    fallbacks: dict[str, int]  # by cause


class Calls:
    """A worker's side. With a `daily_cap` of 0 there is no cap."""

    def __init__(self, redis: Redis, daily_cap: int) -> None:
        self._admit, self._add = map(redis.register_script, (_ADMIT, _ADD))
        self._daily_cap = daily_cap

    def admit(self) -> bool:
        """A call that cannot be counted is not made."""
        with suppress(RedisError):
            return bool(self._admit(args=[self._daily_cap]))
        return False

    def record(self, reply: Reply) -> None:
        with suppress(RedisError):
            self._add(args=["prompt", reply.prompt_tokens, "completion", reply.completion_tokens])

    def fell_back(self, cause: str) -> None:
        with suppress(RedisError):
            self._add(args=[f"fallback:{cause}", 1])


async def read_usage(redis: AsyncRedis) -> Usage:
    client: Any = redis
    today, pairs = await client.eval(_READ, 0)
    counts = dict(zip(map(bytes.decode, pairs[::2]), map(int, pairs[1::2]), strict=True))
    totals = (counts.get(name, 0) for name in ("calls", "prompt", "completion"))
    calls, prompt, completion = totals
    fallbacks = {cause.value: counts.get(f"fallback:{cause}", 0) for cause in Cause}
    return Usage(today, calls, prompt, completion, fallbacks)
