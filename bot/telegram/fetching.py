"""Downloads the pictures that stored jobs are waiting for."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from redis.exceptions import RedisError
from telegram import Bot, File
from telegram.error import BadRequest, InvalidToken, RetryAfter, TelegramError

from bot.service import Service
from bot.telegram.background import Background
from bot.telegram.connection import seconds_to_wait
from poetcore.errors import InputError
from poetcore.request import MAX_PHOTO_BYTES, PHOTO_TOO_LARGE, read_photo
from poetcore.text import Text
from worker.jobs import BusyError
from worker.store.downloads import Download

_AT_ONCE = 100
_LOOK_SECONDS = 0.5  # between renewing leases and looking for other front ends' downloads
_ATTEMPTS, _READ_SECONDS, _PATIENCE_SECONDS = 3, 20, 5
_TOTAL_SECONDS = 90  # within a job's deadline, so that its sender is told the true cause
_FAILED = Text("I could not download the picture. Please send it again.")
_NOT_SERVED = (
    "The Bot API server named a file that cannot be read. A self-hosted server must run with "
    "--local, and its --dir must be readable here under the same path."
)

T = TypeVar("T")
log = logging.getLogger(__name__)


async def _retried(call: Callable[[], Awaitable[T]]) -> T:
    for attempt in range(_ATTEMPTS - 1):
        try:
            return await call()
        except (BadRequest, InvalidToken):
            raise
        except RetryAfter as error:
            if seconds_to_wait(error) > _PATIENCE_SECONDS:
                raise
            await asyncio.sleep(seconds_to_wait(error))
        except TelegramError:
            await asyncio.sleep(0.3 * attempt)
    return await call()


async def _contents(file: File) -> bytes:
    try:
        data = await _retried(lambda: file.download_as_bytearray(read_timeout=_READ_SECONDS))
    except (InvalidToken, OSError):  # the library takes every 404 for an invalid token
        log.error(_NOT_SERVED)
        raise
    return read_photo(bytes(data))


class Fetcher:
    def __init__(self, service: Service, bot: Bot) -> None:
        self._service, self._bot = service, bot
        self._in_hand: dict[Download, asyncio.Task[None]] = {}
        self._running, self._woken = Background(grace=0), asyncio.Event()

    def wake(self, after: float = 0) -> None:
        """Look for downloads in so many seconds, without waiting for the next regular look."""
        asyncio.get_running_loop().call_later(after, self._woken.set)

    async def step(self) -> None:
        """Start the downloads that are due, and cancel those whose job has ended or been erased."""
        self._woken.clear()
        held = {download: task for download, task in self._in_hand.items() if not task.done()}
        wanted = await self._service.downloads.take(_AT_ONCE, held)
        for download in held.keys() - wanted:
            held[download].cancel()
        self._in_hand = {
            download: held.get(download) or self._running.start(self._attempt(download))
            for download in wanted
        }
        with suppress(TimeoutError):
            await asyncio.wait_for(self._woken.wait(), _LOOK_SECONDS)

    async def aclose(self) -> None:
        await self._running.aclose()

    async def _attempt(self, download: Download) -> None:
        """Without Redis or memory, it lets the lease run out, so that it is tried again."""
        with suppress(RedisError, BusyError):
            try:
                async with asyncio.timeout(_TOTAL_SECONDS):
                    await self._fetch(download)
            except InputError as error:
                await self._give_up(download, Text.of(error))
            except (TelegramError, OSError) as error:  # TimeoutError is an OSError
                log.warning("Job %s got no picture: %r", download.job[:8], error)
                too_large = "too big" in str(error)
                await self._give_up(download, PHOTO_TOO_LARGE if too_large else _FAILED)
            finally:  # `step` may cancel it just after its picture is stored
                self._service.call_worker()

    async def _fetch(self, download: Download) -> None:
        # Telegram answers this only once its own server has the whole file.
        file = await _retried(
            lambda: self._bot.get_file(download.file_id, read_timeout=_READ_SECONDS)
        )
        if (size := file.file_size or MAX_PHOTO_BYTES) > MAX_PHOTO_BYTES:
            raise InputError(PHOTO_TOO_LARGE)
        async with self._service.memory.holding(size):
            await self._service.downloads.succeed(download, await _contents(file))

    async def _give_up(self, download: Download, why: Text) -> None:
        """A job that has its themes wants the picture only for its card, and goes on without."""
        outcome = await self._service.queue.outcome(download.job)
        if outcome and outcome.request.themes:
            await self._service.downloads.succeed(download, b"")
        else:
            await self._service.downloads.fail(download, why, refused=why is not _FAILED)
