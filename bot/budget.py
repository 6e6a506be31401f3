"""Bounds what pictures take up on their way to Redis."""

import asyncio
import ctypes
import gc
import platform
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from worker.jobs import BusyError
from worker.store.queue import BUSY

_WAIT_SECONDS = 20
_LARGE = 1 << 20  # Telegram's own photos are smaller
_M_MMAP_THRESHOLD = -3


class Budget:
    def __init__(self, size: int) -> None:
        self._size = self._free = size
        self._changed = asyncio.Event()

    @asynccontextmanager
    async def holding(self, size: int) -> AsyncIterator[None]:
        """What is larger than the whole budget goes alone."""
        size = min(size, self._size)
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


class PictureMemory:
    """Each is copied about three times. Large ones queue apart, so that none holds up a small."""

    def __init__(self) -> None:
        self._small, self._large = Budget(4 * _LARGE), Budget(6 * _LARGE)
        if platform.libc_ver()[0] == "glibc":  # which would otherwise keep all that they ever took
            ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, _LARGE // 2)

    @asynccontextmanager
    async def holding(self, size: int) -> AsyncIterator[None]:
        async with (self._large if size > _LARGE else self._small).holding(size):
            yield
        if size > _LARGE:
            gc.collect()  # the HTTP client keeps what it has read in a cycle
