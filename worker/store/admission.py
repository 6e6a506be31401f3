"""The script that stores a new job, and the limits at which it refuses one."""

from enum import IntEnum

from worker.jobs import WEB_SCOPE
from worker.store.layout import (
    ASKED,
    CHAT_SHARE,
    DAY_SECONDS,
    DOWNLOADS,
    DUE,
    FAILED,
    FULL_SHARE,
    ONCE,
    OPEN,
    OUTBOX,
    PERSON_SHARE,
    PHOTO,
    PHOTO_BYTES,
    STATS,
    TASKS,
)
from worker.store.scripts import EVEN_IF_FULL, lua

MAX_UNSENT = 5000  # three minutes' worth, at the rate that Telegram allows
MAX_WAITING_PHOTO_BYTES = 256 * 1024 * 1024
PHOTO_SECONDS = DAY_SECONDS  # only a backstop: finishing a job deletes its photo


class Submitted(IntEnum):
    BEFORE = 0
    WITH_TASK = 1  # one is waiting, and will find it
    WITHOUT_TASK = 2


class Refused(IntEnum):
    QUEUE_FULL = -1
    OVER_SHARE = -2
    REDIS_FULL = -3
    WEB_FULL = -4
    TOO_LATE = -5  # the front end has stopped waiting for the answer


WEB_KEPT = f"""
local function web_kept()
  return (redis.call('HGET', '{STATS}scope:{WEB_SCOPE}', 'poems') or 0)
    + redis.call('ZCOUNT', '{FAILED}{WEB_SCOPE}', now, '+inf')
end
"""
_REFUSAL = f"""{WEB_KEPT}
local function is_redis_full(size)
  local info = redis.pcall('INFO', 'memory') -- which a hosted Redis may refuse
  if type(info) ~= 'string' then return false end
  local most = tonumber(info:match('maxmemory:(%d+)') or 0)
  return most > 0 and info:match('used_memory:(%d+)') + size > {FULL_SHARE} * most
end

local function refusal(new, size, limit, web_limit)
  if is_redis_full(size) then return {Refused.REDIS_FULL} end
  local open = redis.call('ZCARD', '{OPEN}')
  if new.scope == '{WEB_SCOPE}' and web_limit > 0 then
    if web_kept() >= web_limit then return {Refused.WEB_FULL} end
    if web_kept() + open >= web_limit then return {Refused.QUEUE_FULL} end
  end
  local places = limit - open
  local bytes = math.max(0, {MAX_WAITING_PHOTO_BYTES} - (redis.call('GET', '{PHOTO_BYTES}') or 0))
  if places < 1 or size > bytes
      or new.reply_to and redis.call('XLEN', '{OUTBOX}') >= {MAX_UNSENT} then
    return {Refused.QUEUE_FULL}
  end
  -- Nobody may hold more than is still free, so however many flood it, a newcomer finds room.
  local own = owed(new.crowd)
  if own >= places or size * (own + 1) > bytes
      or new.reply_to and (own >= {CHAT_SHARE} or owed(new.author) >= {PERSON_SHARE}) then
    return {Refused.OVER_SHARE}
  end
end
"""
SUBMIT = lua(f"""{_REFUSAL}
local job, photo, hold, new = read(ARGV[1]), ARGV[2], tonumber(ARGV[3]), {{}}
local limit, web_limit, not_after = tonumber(ARGV[4]), tonumber(ARGV[5]), tonumber(ARGV[6])
for at = 7, #ARGV, 2 do new[ARGV[at]] = ARGV[at + 1] end
if now >= not_after then return {Refused.TOO_LATE} end
if hold == 0 and is_held(job) then
  erase(job.id) -- a request that was held for more gives way to one that is whole
elseif job.status or redis.call('EXISTS', '{ONCE}' .. job.id) == 1 then
  return {Submitted.BEFORE}
else
  local refused = refusal(new, #photo, limit, web_limit)
  if refused then return refused end
end
-- A message gets a job or a text and never both, even if Telegram delivers it again.
if new.reply_to then redis.call('SET', '{ONCE}' .. job.id, 1, 'EX', {DAY_SECONDS}) end
redis.call('HSET', job.key, 'status', 'queued', 'created', now, 'attempts', 0,
  'photo_bytes', #photo, unpack(ARGV, 7))
if hold > 0 then redis.call('HSET', job.key, 'held', 1) end
if #photo > 0 then
  redis.call('SET', '{PHOTO}' .. job.id, photo, 'EX', {PHOTO_SECONDS})
  redis.call('INCRBY', '{PHOTO_BYTES}', #photo)
end
redis.call('ZADD', '{DUE}', new.download and '+inf' or now + hold, job.id)
if new.download then redis.call('ZADD', '{DOWNLOADS}', now + hold, job.id .. ':' .. new.file_id) end
if new.reply_to then owe(new.author, job.id) end
redis.call('ZADD', '{OPEN}', owe(new.crowd, job.id), job.id)
job = read(job.id)
redis.call('ZADD', '{ASKED}' .. job.author, 0, entry(job))
if job.source ~= '' then redis.call('ZADD', '{ASKED}' .. job.source, 0, '+:' .. job.id) end
return hold == 0 and redis.call('LLEN', '{TASKS}') > 0
  and {Submitted.WITH_TASK} or {Submitted.WITHOUT_TASK}
""")
# The mark keeps out a submission that is still on its way.
WITHDRAW = lua(f"""{EVEN_IF_FULL}
redis.call('SET', '{ONCE}' .. ARGV[1], 1, 'EX', 60)
erase(ARGV[1])
""")
