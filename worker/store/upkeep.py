"""Whether Redis is set up to keep what it is given, and making it really forget."""

import asyncio
import logging
import math
import secrets
from contextlib import suppress
from typing import Any

from redis.asyncio import Redis
from redis.exceptions import ResponseError

from poetcore.errors import InputError
from worker.store.duties import Duties
from worker.store.layout import FULL_SHARE, LAYOUT, ONCE, SECRET, UNERASED
from worker.store.scripts import EVEN_IF_FULL

OLDEST_REDIS = (6, 2)
_RETRY_SECONDS = 60
_FAILED_RETRY_SECONDS = 600  # not sooner, as each attempt fills the disk for a moment

_UNDECLARED_KEYS = f"return redis.call('EXISTS', '{LAYOUT}', '{SECRET}')"
_NOTE_UNERASED = f"{EVEN_IF_FULL} redis.call('SET', '{UNERASED}', ARGV[1])"

log = logging.getLogger(__name__)


async def require_scripts(redis: Redis) -> None:
    """The scripts find most of their keys as they run, so they cannot declare them."""
    client: Any = redis
    try:
        await client.eval(_UNDECLARED_KEYS, 0)
    except ResponseError as error:
        raise InputError(
            f"This Redis refuses poetbot's scripts ({error}). It must be a single Redis, not a "
            "cluster, that allows Lua scripts to use keys that are not declared in KEYS. "
            "See docs/redis.md."
        ) from None


async def troubles(redis: Redis) -> list[str]:
    """Each thing that this Redis is failing to do now, and how to mend it."""
    client: Any = redis
    memory, found = await client.info("memory"), []
    used, most = memory.get("used_memory", 0), memory.get("maxmemory", 0)
    if most and used > FULL_SHARE * most:
        found.append(
            f"Redis is full ({used / 1e6:.1f} of {most / 1e6:.1f} MB), so new poems are refused. "
            "Raise its maxmemory, or run `poetbot export` and then `poetbot delete` for some poems."
        )
    else:
        try:
            await client.set(ONCE, "", xx=True)  # there is no such key, so it changes nothing
        except ResponseError as error:
            found.append(f"Redis refuses to write: {error}")
    if unerased := await client.get(UNERASED):
        found.append(unerased.decode())
    return found


async def risks(redis: Redis) -> list[str]:
    """Each way in which this Redis could lose data, and how to mend it."""
    client: Any = redis
    info, found = await client.info(), []
    if tuple(map(int, str(info["redis_version"]).split(".")[:2])) < OLDEST_REDIS:
        found.append("Redis is too old for the outbox. Upgrade it to 6.2 or later.")
    if info.get("maxmemory_policy", "noeviction") != "noeviction":
        found.append("Redis can evict poems and votes. Give it `maxmemory-policy noeviction`.")
    if not info.get("aof_enabled"):
        found.append("Redis does not persist each change. Give it `appendonly yes`.")
    with suppress(ResponseError):  # a hosted Redis may have no CONFIG
        if info.get("aof_enabled") and "always" not in str(await client.config_get("appendfsync")):
            found.append("A crash can lose Redis's last changes. Give it `appendfsync always`.")
    return found


async def _is_rewriting(client: Any) -> bool:
    state = await client.info("persistence")
    return bool(state.get("aof_rewrite_in_progress") or state.get("aof_rewrite_scheduled"))


async def _rewrite(client: Any) -> str:
    """Why the append-only file could not be rewritten, or nothing once it has been."""
    before = await client.info()
    if not before.get("aof_enabled"):
        return ""
    try:
        await client.bgrewriteaof()
    except ResponseError as error:
        return f"Redis refuses to rewrite it ({error}). Check its disk, and allow BGREWRITEAOF."
    while await _is_rewriting(client):  # noqa: ASYNC110
        await asyncio.sleep(0.1)
    after = await client.info()
    if after.get("run_id") != before.get("run_id"):
        return "Redis restarted while it rewrote it. See whether its disk is full."
    if after.get("aof_last_bgrewrite_status", "ok") != "ok":
        size = math.ceil(after["used_memory"] / 1e6)
        return f"Redis failed to rewrite it, as on a full disk. It needs over {size} MB free."
    return ""


async def rewrite_if_due(redis: Redis, every_seconds: float) -> None:
    """What is deleted stays in the append-only file until that is rewritten."""
    client: Any = redis
    duties, attempt = Duties(redis), secrets.token_hex(8)
    if await client.ttl(ONCE + "rewrite") > math.ceil(every_seconds):
        await client.delete(ONCE + "rewrite")  # it was put off under a longer setting
    if not await duties.take("rewrite", attempt, min(every_seconds, _RETRY_SECONDS)):
        return
    if await _is_rewriting(client):
        return  # it may have begun before the latest deletions
    if cause := await _rewrite(client):
        log.error(trouble := f"What was erased is still in Redis's append-only file. {cause}")
        await client.eval(_NOTE_UNERASED, 0, trouble)
        every_seconds = min(every_seconds, _FAILED_RETRY_SECONDS)
    else:
        await client.delete(UNERASED)
    await duties.take("rewrite", attempt, every_seconds)
