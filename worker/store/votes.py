"""Casting a vote."""

from typing import NamedTuple

from redis.asyncio import Redis

from worker.jobs import Reason, Tally
from worker.store.layout import DAY_SECONDS, ONCE, VOTES
from worker.store.scripts import EVEN_IF_FULL, lua

DOUBLE_TAP_MS = 1000

_VOTE = lua(f"""{EVEN_IF_FULL}
local job, scope, voter, vote, press = read(ARGV[1]), ARGV[2], ARGV[3], ARGV[4], ARGV[5]
if job.status ~= 'done' or job.scope ~= scope then return false end
local before = redis.call('HGET', '{VOTES}' .. job.id, voter) or ''
if press ~= '' then
  local tap = '{ONCE}' .. job.id .. voter
  if not redis.call('SET', '{ONCE}' .. press, 1, 'NX', 'EX', {DAY_SECONDS})
      or redis.call('SET', tap, vote, 'GET', 'PX', {DOUBLE_TAP_MS}) == vote then
    vote = before
  elseif vote == before:sub(1, 2) then
    vote = ''
  end
end
set_vote(job, voter, vote)
local up, down = sides(vote)
return {{up - down, unpack(redis.call('HMGET', job.key, 'up', 'down'))}}
""")


class Ballot(NamedTuple):
    value: int  # the voter's vote as it now stands: 1, -1 or 0
    tally: Tally


class Votes:
    def __init__(self, redis: Redis) -> None:
        self._vote = redis.register_script(_VOTE)

    async def cast(
        self,
        poem: str,
        scope: str,
        voter: str,
        value: int,
        reason: Reason | None = None,
        press: str = "",
    ) -> Ballot | None:
        """Set a vote to 1, -1 or 0. Only -1 has a reason. None if `scope` has no such poem.

        With `press`, the id of a button press, the same vote again takes it back, unless it is a
        double tap or the same press delivered twice.
        """
        vote = f"-1:{reason}" if value < 0 and reason else str(value or "")
        row = await self._vote(args=[poem, scope, voter, vote, press])
        return Ballot(row[0], Tally(int(row[1] or 0), int(row[2] or 0))) if row else None
