"""Votes, and the counters that change with them in the same script."""

from typing import Any, NamedTuple

from redis.asyncio import Redis

from worker.jobs import Statistics, Tally
from worker.store.layout import ALL_SCOPES, DAY_SECONDS, ONCE, POEM, STATS, VOTES, lua

DOUBLE_TAP_MS = 1000

_VOTE = lua(f"""
local id, scope, voter, value, press = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4]), ARGV[5]
local key, votes = '{POEM}' .. id, '{VOTES}' .. id
local poem = redis.call('HMGET', key, 'status', 'scope')
if poem[1] ~= 'done' or poem[2] ~= scope then return false end
local before = tonumber(redis.call('HGET', votes, voter) or 0)
if press ~= '' then
  local tap = '{ONCE}' .. id .. voter
  if not redis.call('SET', '{ONCE}' .. press, 1, 'NX', 'EX', {DAY_SECONDS})
      or tonumber(redis.call('SET', tap, value, 'GET', 'PX', {DOUBLE_TAP_MS})) == value then
    value = before
  elseif value == before then
    value = 0
  end
end
if value ~= before then
  for field, side in pairs({{up = 1, down = -1}}) do
    local change = (value == side and 1 or 0) - (before == side and 1 or 0)
    redis.call('HINCRBY', key, field, change)
    count(scope, field, change)
  end
  redis.call('HSET', votes, voter, value)
  if value == 0 then redis.call('HDEL', votes, voter) end
end
return {{value, unpack(redis.call('HMGET', key, 'up', 'down'))}}
""")
_MOVE = lua(f"""
local key = '{POEM}' .. ARGV[1]
local poem = redis.call('HMGET', key, 'status', 'scope', 'up', 'down')
if poem[1] ~= 'done' then return end
local counted = {{poems = 1, up = tonumber(poem[3] or 0), down = tonumber(poem[4] or 0)}}
for field, amount in pairs(counted) do
  count(poem[2], field, 0 - amount)
  count(ARGV[2], field, amount)
end
redis.call('HSET', key, 'scope', ARGV[2])
""")


class Ballot(NamedTuple):
    value: int  # the voter's vote as it now stands: 1, -1 or 0
    tally: Tally


class Votes:
    def __init__(self, redis: Redis) -> None:
        self._redis: Any = redis
        self._vote, self._move = map(redis.register_script, (_VOTE, _MOVE))

    async def cast(
        self, poem: str, scope: str, voter: str, value: int, press: str = ""
    ) -> Ballot | None:
        """Set a vote to 1, -1 or 0. None if `scope` has no such poem.

        With `press`, the id of a button press, the same vote again takes it back, unless it is a
        double tap or the same press delivered twice.
        """
        row = await self._vote(args=[poem, scope, voter, value, press])
        return Ballot(row[0], Tally(int(row[1] or 0), int(row[2] or 0))) if row else None

    async def move(self, poem: str, scope: str) -> None:
        """For a poem that is shown in another chat than the one that asked for it."""
        await self._move(args=[poem, scope])

    async def statistics(self, scope: str = ALL_SCOPES) -> Statistics:
        counters = await self._redis.hgetall(STATS + scope)
        return Statistics(**{name.decode(): int(value) for name, value in counters.items()})
