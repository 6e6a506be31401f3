"""The names of the keys, and the Lua scripts that change several of them at once."""

from typing import Any

from poetcore.errors import InputError

VERSION = 1

LAYOUT = "poetbot:layout"
SECRET = "poetbot:secret"
POEM = "poetbot:poem:"
PHOTO = "poetbot:photo:"
VOTES = "poetbot:votes:"
ONCE = "poetbot:once:"
STATS = "poetbot:stats:"
DUE = "poetbot:due"
OPEN = "poetbot:open"
PHOTO_BYTES = "poetbot:photo-bytes"
FINISHED = "poetbot:finished"
OUTBOX = "poetbot:outbox"
WORKERS = "poetbot:workers"
TASKS = "poetbot:tasks"  # Celery's queue

ALL_SCOPES = "all"
DAY_SECONDS = 24 * 3600

# A read that blocks must do so for less than this.
CONNECTION: dict[str, Any] = {"socket_timeout": 3, "socket_connect_timeout": 3}

# Times are milliseconds by Redis's clock, the only one that every machine shares.
_PRELUDE = f"""
local clock = redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

local function count(scope, field, change)
  redis.call('HINCRBY', '{STATS}' .. scope, field, change)
  redis.call('HINCRBY', '{STATS}{ALL_SCOPES}', field, change)
end

-- The first result wins. Returns 1 if this was it.
local function finish(id, status, fields)
  local key = '{POEM}' .. id
  local job = redis.call('HMGET', key, 'status', 'scope', 'reply_to', 'photo_bytes', 'created')
  redis.call('ZREM', '{DUE}', id)
  redis.call('ZREM', '{OPEN}', id)
  if job[1] ~= 'queued' then return 0 end
  redis.call('HSET', key, 'status', status, 'total_ms', now - job[5], unpack(fields))
  redis.call('HDEL', key, 'reply_to', 'photo_bytes', 'waiting_for')
  redis.call('DEL', '{PHOTO}' .. id)
  redis.call('DECRBY', '{PHOTO_BYTES}', job[4])
  count(job[2], status == 'done' and 'poems' or 'failed', 1)
  if status == 'failed' then redis.call('EXPIRE', key, {2 * DAY_SECONDS}) end
  if job[3] then
    redis.call('XADD', '{OUTBOX}', '*', 'to', job[3], 'poem', id)
  else
    redis.call('XADD', '{FINISHED}', 'MAXLEN', '~', 1000, '*', 'poem', id)
  end
  return 1
end
"""


def lua(body: str) -> str:
    """A script that can use `now`, `count` and `finish`."""
    return _PRELUDE + body


def require_version(stored: bytes | None) -> None:
    if stored is not None and stored != str(VERSION).encode():
        raise InputError(
            f"Redis holds layout {stored.decode()}, and this release reads layout {VERSION}. "
            "Upgrade poetbot."
        )
