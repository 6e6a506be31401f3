"""Connects to Telegram and polls it.

The library's own polling confirms an update as soon as it is in memory. This loop confirms one
only when what it asked for is in Redis.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from typing import Any, TypeVar

from redis.exceptions import RedisError
from telegram import Update
from telegram.error import Conflict, InvalidToken, RetryAfter, TelegramError
from telegram.ext import Application, CallbackQueryHandler, ContextTypes

from bot import texts
from bot.service import Service, keep_running
from bot.settings import Settings
from bot.telegram.background import Background, seconds_to_wait
from bot.telegram.buttons import Buttons
from bot.telegram.delivery import Delivery
from bot.telegram.handlers import message_handlers, publish_menus, turn_of
from bot.telegram.turn import Front
from poetcore.errors import InputError

_POLL_SECONDS = 25
_RETRY_SECONDS = 2

T = TypeVar("T")
log = logging.getLogger(__name__)


async def _until_answered(call: Callable[[], Awaitable[T]]) -> T:
    while True:
        try:
            return await call()
        except InvalidToken:
            raise InputError(
                "Telegram rejected TELEGRAM_BOT_TOKEN. Ask @BotFather for it."
            ) from None
        except RetryAfter as error:
            await asyncio.sleep(seconds_to_wait(error))
        except TelegramError as error:
            hint = " Is another program using this token?" if isinstance(error, Conflict) else ""
            log.warning("Waiting for Telegram: %s%s", error, hint)
            await asyncio.sleep(_RETRY_SECONDS)


class _Poller:
    def __init__(self, application: Application[Any, Any, Any, Any, Any, Any], front: Front):
        self._application, self._front = application, front
        self._offset: int | None = None
        self._handled: set[int] = set()  # but not yet confirmed
        self._unstored: dict[int, RedisError] = {}

    async def on_error(self, update: object, context: ContextTypes.DEFAULT_TYPE) -> None:
        """The library hands a handler's exception to this, and then returns as if all were well."""
        if not isinstance(error := context.error, RedisError):
            log.error("An update could not be handled", exc_info=error)
        if isinstance(update, Update):
            if isinstance(error, RedisError):
                self._unstored[update.update_id] = error
            elif update.message:
                await (await turn_of(self._front, update.message)).say(texts.FAULT)

    async def _handle_in_order(self, updates: list[Update]) -> None:
        for update in updates:
            await self._application.process_update(update)
            if error := self._unstored.pop(update.update_id, None):
                raise error
            self._handled.add(update.update_id)

    async def step(self) -> None:
        updates = await _until_answered(
            lambda: self._application.bot.get_updates(
                self._offset, timeout=_POLL_SECONDS, allowed_updates=["message", "callback_query"]
            )
        )
        by_chat = defaultdict(list)
        for update in updates:
            if update.update_id not in self._handled:
                by_chat[update.effective_chat].append(update)
        handling = map(self._handle_in_order, by_chat.values())
        for error in filter(None, await asyncio.gather(*handling, return_exceptions=True)):
            raise error
        # With nothing left to confirm, no offset: after an idle week, ids start again at random.
        self._offset = updates[-1].update_id + 1 if updates else None
        self._handled.clear()


async def run_telegram(service: Service, settings: Settings) -> None:
    url = str(settings.telegram_api_url).rstrip("/")
    application = (
        Application.builder()
        .token(settings.bot_token)
        .base_url(f"{url}/bot")
        .base_file_url(f"{url}/file/bot")
        .updater(None)
        .build()
    )
    bot, background = application.bot, Background()
    front = Front(service, bot, background, settings.chats)
    poller = _Poller(application, front)
    application.add_handlers(message_handlers(front))
    application.add_handler(CallbackQueryHandler(Buttons(front).press))
    application.add_error_handler(poller.on_error)

    await _until_answered(application.initialize)
    async with application, aclosing(background):
        await _until_answered(bot.delete_webhook)  # polling is refused while one is set
        background.start(publish_menus(bot))
        log.info("The bot @%s is listening.", bot.username)
        delivery = asyncio.create_task(keep_running(Delivery(service, bot, background).step))
        try:
            await asyncio.gather(keep_running(poller.step), delivery)
        finally:
            delivery.cancel()
