"""How the latest front end was started, for a command that may run with other settings."""

import json
from typing import NamedTuple

from redis.asyncio import Redis

from worker.store.scripts import EVEN_IF_FULL

_SITE = "poetbot:site"
# A front end must start on a full Redis, for poems to be deleted.
_RECORD = f"{EVEN_IF_FULL} redis.call('SET', KEYS[1], ARGV[1])"


class Site(NamedTuple):
    url: str
    has_own_token: bool  # POETBOT_ADMIN_TOKEN was set


async def record_site(redis: Redis, site: Site) -> None:
    await redis.register_script(_RECORD)([_SITE], [json.dumps(site)])


async def recorded_site(redis: Redis) -> Site | None:
    stored = await redis.get(_SITE)
    return Site(*json.loads(stored)) if stored else None
