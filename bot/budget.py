"""Bounds the memory that pictures take on their way to Redis."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from worker.jobs import BusyError
from worker.store.queue import BUSY

_BYTES = 48 * 1024 * 1024
_WAIT_SECONDS = 10


class Budget:
    def __init__(self) -> None:
        self._free, self._changed = _BYTES, asyncio.Event()

    @asynccontextmanager
    async def holding(self, size: int) -> AsyncIterator[None]:
        """A small picture that fits goes ahead of a large one that must wait."""
        try:
            async with asyncio.timeout(_WAIT_SECONDS):
                while self._free < size:
                    self._changed.clear()
                    await self._changed.wait()
        except TimeoutError:
            raise BusyError(BUSY) from None
        self._free -= size
        try:
            yield
        finally:
            self._free += size
            self._changed.set()
