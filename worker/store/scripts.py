"""The Lua that every script shares. A job or a vote changes only here, with all its counters."""

from worker.figures import BUCKETS_AN_OCTAVE
from worker.jobs import WEB_SCOPE
from worker.store.layout import (
    ASKED,
    CARD,
    CARDS,
    DAY_SECONDS,
    DIMENSIONS,
    DOWNLOADS,
    DUE,
    EVERYTHING,
    FAILED,
    FAILED_SECONDS,
    FINISHED,
    ONCE,
    OPEN,
    OUTBOX,
    OWED,
    PHOTO,
    PHOTO_BYTES,
    POEM,
    STATS,
    TOP,
    TOTALS,
    VALUES,
    VOTED,
    VOTERS,
    VOTES,
)

_TURN_MS = 250

# Over its maxmemory, Redis runs a script that writes only if the first write is one that deletes.
EVEN_IF_FULL = f"redis.call('DEL', '{ONCE}')"

# Times are milliseconds by Redis's clock, the only one that every machine shares.
_BASICS = f"""
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
local dimensions = {{{", ".join(map(repr, DIMENSIONS))}}}

local function read(id)
  local job, fields = {{id = id, key = '{POEM}' .. id}}, redis.call('HGETALL', '{POEM}' .. id)
  for at = 1, #fields, 2 do job[fields[at]] = fields[at + 1] end
  return job
end

-- In its author's index, which sorts by name: by where it is shown, and then by time.
local function entry(job)
  return (job.status == 'done' and job.scope or '-') .. ':' .. job.created .. ':' .. job.id
end
"""
_COUNTING = f"""
local function cells(job)
  local found = {{'{EVERYTHING}', 'scope:' .. job.scope}}
  for _, name in ipairs(dimensions) do
    if job[name] then table.insert(found, name .. ':' .. job[name]) end
  end
  return found
end

local function add(key, field, change)
  if change ~= 0 and redis.call('HINCRBY', key, field, change) == 0 then
    redis.call('HDEL', key, field)
  end
end

local function count_job(job, sign)
  local bucket = math.ceil({BUCKETS_AN_OCTAVE} * math.log(math.max(1, job.total_ms)) / math.log(2))
  local result = job.status == 'done' and 'poems' or job.refused and 'refused' or 'failed'
  local function count(key)
    add(key, result, sign)
    if job.status == 'done' then add(key, 'ms:' .. bucket, sign) end
  end
  for _, cell in ipairs(cells(job)) do count('{STATS}' .. cell) end
  if sign > 0 then -- Prometheus would take a counter that fell for one that had restarted
    count('{TOTALS}')
    if job.status == 'done' then add('{TOTALS}', 'ms', job.total_ms) end
  end
  for _, name in ipairs(dimensions) do
    if job[name] and redis.call('ZINCRBY', '{VALUES}' .. name, sign, job[name]) == '0' then
      redis.call('ZREM', '{VALUES}' .. name, job[name])
    end
  end
end

-- A vote is '1', '-1', or '-1:' and a reason; '' is none.
local function sides(vote)
  return vote == '1' and 1 or 0, vote:sub(1, 1) == '-' and 1 or 0
end

local function set_vote(job, voter, vote)
  local votes = '{VOTES}' .. job.id
  local before = redis.call('HGET', votes, voter) or ''
  if vote == before then return end
  local rated = redis.call('EXISTS', votes)
  redis.call('HSET', votes, voter, vote)
  if vote == '' then redis.call('HDEL', votes, voter) end
  redis.call(vote == '' and 'SREM' or 'SADD', '{VOTED}' .. voter, job.id)
  rated = redis.call('EXISTS', votes) - rated

  local up, down = sides(vote)
  local was_up, was_down = sides(before)
  up, down = up - was_up, down - was_down
  for _, cell in ipairs(cells(job)) do
    local stats, voters = '{STATS}' .. cell, '{VOTERS}' .. cell
    -- The voter's own 👍 and votes here, before and after. Their sums give the variance by voter.
    local u, n = (redis.call('HGET', voters, voter) or '0 0'):match('(%d+) (%d+)')
    local new_u, new_n = u + up, n + up + down
    if new_n == 0 then
      redis.call('HDEL', voters, voter)
    else
      redis.call('HSET', voters, voter, new_u .. ' ' .. new_n)
    end
    local changes = {{up = up, down = down, rated = rated, uu = new_u * new_u - u * u,
      un = new_u * new_n - u * n, nn = new_n * new_n - n * n,
      voters = math.min(1, new_n) - math.min(1, n + 0)}}
    for field, change in pairs(changes) do add(stats, field, change) end
    if #before > 2 then add(stats, 'reason:' .. before:sub(4), -1) end
    if #vote > 2 then add(stats, 'reason:' .. vote:sub(4), 1) end
  end
  local liked = redis.call('HINCRBY', job.key, 'up', up)
    - redis.call('HINCRBY', job.key, 'down', down)
  if liked > 0 then
    redis.call('ZADD', '{TOP}' .. job.scope, liked, job.id)
  else
    redis.call('ZREM', '{TOP}' .. job.scope, job.id)
  end
end
"""
_OWING = f"""
local function owed(name)
  return redis.call('ZCARD', '{OWED}' .. name)
end

-- Note that an answer is owed to a person or a crowd. Returns its turn: a time, which is later for
-- each answer that they are already owed, so that others' jobs go between theirs.
local function owe(name, id)
  local last = redis.call('ZRANGE', '{OWED}' .. name, -1, -1, 'WITHSCORES')[2]
  local turn = math.max(now, (last or 0) + {_TURN_MS})
  redis.call('ZADD', '{OWED}' .. name, turn, id)
  redis.call('EXPIRE', '{OWED}' .. name, {DAY_SECONDS})
  return turn
end

local function settle(id, ...)
  for _, name in ipairs({{...}}) do redis.call('ZREM', '{OWED}' .. name, id) end
end

local function drop_card(id)
  redis.call('DEL', '{CARD}' .. id)
  redis.call('ZREM', '{CARDS}', id)
end
"""
_ENDING = f"""
-- It waits for the rest of its album, and no worker has it yet.
local function is_held(job)
  return job.held and job.attempts == '0'
end

local function dequeue(job)
  redis.call('ZREM', '{DUE}', job.id)
  redis.call('ZREM', '{OPEN}', job.id)
  if job.status == 'queued' then
    redis.call('ZREM', '{DOWNLOADS}', job.id .. ':' .. job.file_id)
    redis.call('DEL', '{PHOTO}' .. job.id)
    redis.call('DECRBY', '{PHOTO_BYTES}', job.photo_bytes)
  end
end

-- Whose lists of failures it belongs in. The web's counts towards the bound on what it may store.
local function failure_lists(job)
  local keys = {{'{FAILED}' .. job.author}}
  if job.source ~= '' then table.insert(keys, '{FAILED}' .. job.source) end
  if job.scope == '{WEB_SCOPE}' then table.insert(keys, '{FAILED}' .. job.scope) end
  return keys
end

-- A failed job expires, and so does every mention of it.
local function expire(job)
  redis.call('EXPIRE', job.key, {FAILED_SECONDS})
  redis.call('ZREM', '{ASKED}' .. job.source, '+:' .. job.id)
  for _, key in ipairs(failure_lists(job)) do
    redis.call('ZREMRANGEBYSCORE', key, '-inf', now)
    redis.call('ZADD', key, now + {1000 * FAILED_SECONDS}, job.id)
    redis.call('EXPIRE', key, {FAILED_SECONDS})
  end
end

-- The first result wins. Returns 1 if this was it.
local function finish(id, status, fields)
  local job = read(id)
  dequeue(job)
  if job.status ~= 'queued' then return 0 end
  redis.call('ZREM', '{ASKED}' .. job.author, entry(job))
  redis.call('HSET', job.key, 'status', status, 'total_ms', now - job.created, unpack(fields))
  -- A vote on a poem that was mended, or has one new line, is mostly for another author's work.
  if job.input == 'mend' then redis.call('HDEL', job.key, 'writer', 'bundle', 'arm') end
  if job.input == 'rewrite' then redis.call('HDEL', job.key, 'writer') end
  job = read(id)
  redis.call('HDEL', job.key, 'reply_to', 'photo_bytes', 'waiting_for', 'waiting_since', 'held',
    'crowd', 'download')
  count_job(job, 1)
  if status == 'failed' then
    expire(job)
  else
    redis.call('ZADD', '{ASKED}' .. job.author, 0, entry(job))
  end
  if job.reply_to then
    redis.call('XADD', '{OUTBOX}', '*', 'to', job.reply_to, 'key', id, 'poem', id,
      'person', job.author, 'crowd', job.crowd)
  else
    settle(id, job.author, job.crowd)
    redis.call('XADD', '{FINISHED}', 'MAXLEN', '~', 1000, '*', 'poem', id)
  end
  return 1
end

local function fail(id, message)
  finish(id, 'failed', {{'error', cjson.encode({{template = message}})}})
end

-- As if it had never been asked for. Returns 1 if there was such a job.
local function erase(id)
  local job = read(id)
  if not job.status then return 0 end
  dequeue(job)
  for _, voter in ipairs(redis.call('HKEYS', '{VOTES}' .. id)) do set_vote(job, voter, '') end
  if job.status == 'queued' then settle(id, job.author, job.crowd) else count_job(job, -1) end
  redis.call('ZREM', '{ASKED}' .. job.author, entry(job))
  redis.call('ZREM', '{ASKED}' .. job.source, '+:' .. id)
  for _, key in ipairs(failure_lists(job)) do redis.call('ZREM', key, id) end
  redis.call('DEL', job.key)
  drop_card(id)
  return 1
end
"""


def lua(body: str) -> str:
    """A script that can use `now` and the functions above."""
    return _BASICS + _COUNTING + _OWING + _ENDING + body
