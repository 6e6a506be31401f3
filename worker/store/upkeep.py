"""Whether Redis is set up to keep what it is given, and making it really forget."""

import logging
import secrets
from contextlib import suppress
from typing import Any

from redis.asyncio import Redis
from redis.exceptions import ResponseError

from worker.store.duties import Duties

OLDEST_REDIS = (6, 2)
_RETRY_SECONDS = 60

log = logging.getLogger(__name__)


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


async def rewrite_if_due(redis: Redis, every_seconds: float) -> None:
    """What is deleted stays in the append-only file until that is rewritten."""
    client: Any = redis
    duties, attempt = Duties(redis), secrets.token_hex(8)
    if not await duties.take("rewrite", attempt, min(every_seconds, _RETRY_SECONDS)):
        return
    state = await client.info("persistence")
    if state.get("aof_rewrite_in_progress"):
        return  # it may have begun before the latest deletions
    if state.get("aof_enabled"):
        try:
            await client.bgrewriteaof()
        except ResponseError as error:
            log.warning("Erased data stays on Redis's disk, as it refuses to rewrite: %s", error)
    await duties.take("rewrite", attempt, every_seconds)
