"""The connection to Telegram's Bot API."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import TypeVar

from telegram import Bot
from telegram.error import Conflict, EndPointNotFound, InvalidToken, RetryAfter, TelegramError
from telegram.request import HTTPXRequest

from bot.settings import Settings
from poetcore.errors import InputError

UPDATE_KINDS = ["message", "callback_query"]
REJECTED = "Telegram rejected TELEGRAM_BOT_TOKEN. Ask @BotFather for it."
_RETRY_SECONDS = 2

T = TypeVar("T")
log = logging.getLogger(__name__)


def create_bot(settings: Settings) -> Bot:
    url = str(settings.telegram_api_url).rstrip("/")
    return Bot(settings.bot_token, f"{url}/bot", f"{url}/file/bot", HTTPXRequest(), HTTPXRequest())


def seconds_to_wait(error: RetryAfter) -> float:
    wait = error.retry_after
    return wait.total_seconds() if isinstance(wait, timedelta) else wait


def is_rejection(error: Exception) -> bool:
    """Whether Telegram refused the token."""
    if isinstance(error, EndPointNotFound):  # what `do_api_request` makes of both a 401 and a 404
        return "Unauthorized" in str(error.__cause__)
    return isinstance(error, InvalidToken)


async def until_answered(call: Callable[[], Awaitable[T]]) -> T:
    while True:
        try:
            return await call()
        except RetryAfter as error:
            await asyncio.sleep(seconds_to_wait(error))
        except TelegramError as error:
            if is_rejection(error):
                raise InputError(REJECTED) from None
            hint = " Is another program using this token?" if isinstance(error, Conflict) else ""
            log.warning("Waiting for Telegram: %s%s", error, hint)
            await asyncio.sleep(_RETRY_SECONDS)
