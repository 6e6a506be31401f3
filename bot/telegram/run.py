"""Connects to Telegram and polls it.

The library's own polling confirms an update as soon as it is in memory. This loop confirms one
only when what it asked for is in Redis.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from typing import Any, TypeVar

from redis.exceptions import RedisError
from telegram import Chat, Update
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
_PATIENCE_SECONDS = 0.25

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
        self._tasks: dict[int, asyncio.Task[None]] = {}  # by update, until it is confirmed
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

    async def _handle_after(self, earlier: asyncio.Task[None] | None, update: Update) -> None:
        if earlier:
            await earlier
        await self._application.process_update(update)
        if error := self._unstored.pop(update.update_id, None):
            raise error

    async def step(self) -> None:
        """Each chat's updates are handled in order, and a slow one holds up no other chat."""
        updates = await _until_answered(
            lambda: self._application.bot.get_updates(
                self._offset, timeout=_POLL_SECONDS, allowed_updates=["message", "callback_query"]
            )
        )
        latest: dict[Chat | None, asyncio.Task[None]] = {}
        tasks = {}
        for update in updates:
            chat, id_ = update.effective_chat, update.update_id
            tasks[id_] = latest[chat] = self._tasks.get(id_) or asyncio.create_task(
                self._handle_after(latest.get(chat), update)
            )
        self._tasks = tasks
        if tasks:  # Telegram answers at once while any is unconfirmed, so this also sets the pace
            await asyncio.wait(tasks.values(), timeout=_PATIENCE_SECONDS)
        errors = {id_: e for id_, task in tasks.items() if task.done() and (e := task.exception())}
        unfinished = (id_ for id_, task in tasks.items() if id_ in errors or not task.done())
        # With nothing left to confirm, no offset: after an idle week, ids start again at random.
        self._offset = next(unfinished, updates[-1].update_id + 1 if updates else None)
        self._tasks = {id_: task for id_, task in tasks.items() if id_ not in errors}
        for error in errors.values():
            raise error

    def cancel(self) -> None:
        for task in self._tasks.values():
            task.cancel()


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
            poller.cancel()
