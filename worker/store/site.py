"""How the latest front end was started, for a command that may run with other settings."""

import json
from contextlib import suppress
from typing import NamedTuple

from redis.asyncio import Redis
from redis.exceptions import OutOfMemoryError

_SITE = "poetbot:site"


class Site(NamedTuple):
    url: str
    has_own_token: bool  # POETBOT_ADMIN_TOKEN was set


async def record_site(redis: Redis, site: Site) -> None:
    with suppress(OutOfMemoryError):  # a front end must start, for poems to be deleted
        await redis.set(_SITE, json.dumps(site))


async def recorded_site(redis: Redis) -> Site | None:
    stored = await redis.get(_SITE)
    return Site(*json.loads(stored)) if stored else None
