"""What workers send to a large model, for a front end that does not have their settings."""

from enum import StrEnum
from typing import cast

from redis.asyncio import Redis

from worker.store.layout import SHARED

_TOGETHER_MS = 20_000  # heartbeats this close are of workers that run side by side


class Shared(StrEnum):
    """Which part of a request leaves the machine. Each includes those before it."""

    NOTHING = "nothing"
    WORDS = "words"
    PHOTOS = "photos"


async def most_shared(redis: Redis, own: Shared) -> Shared:
    """Return the most that `own` or a worker sends. While none runs, the last ones count."""
    beats = dict(
        cast(list[tuple[bytes, float]], await redis.zrange(SHARED, 0, -1, withscores=True))
    )
    since = max(beats.values(), default=0) - _TOGETHER_MS
    current = [Shared(name.decode()) for name, beat in beats.items() if beat > since]
    return max([own, *current], key=list(Shared).index)
