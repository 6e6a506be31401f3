"""Hands an update to its handler, and tells whether what it asked for is safely stored."""

import logging
from typing import Any

from redis.exceptions import RedisError
from telegram import Update
from telegram.ext import Application, CallbackQueryHandler, ContextTypes

from bot import texts
from bot.telegram.buttons import Buttons
from bot.telegram.handlers import message_handlers, turn_of
from bot.telegram.turn import Front

log = logging.getLogger(__name__)


class Intake:
    def __init__(self, front: Front) -> None:
        self._front = front
        self._errors: dict[int, Exception | None] = {}  # by object, as an update can come twice
        self.application = Application.builder().bot(front.bot).updater(None).build()
        self.application.add_handlers(message_handlers(front))
        self.application.add_handler(CallbackQueryHandler(Buttons(front).press))
        self.application.add_error_handler(self._note_error)

    async def _note_error(self, update: object, context: ContextTypes.DEFAULT_TYPE) -> None:
        """The library hands a handler's exception to this, and then returns as if all were well."""
        self._errors[id(update)] = context.error

    def read(self, fields: Any) -> Update | None:
        """One that cannot be read is passed over: it would only come again, and hold up others."""
        try:
            return Update.de_json(fields, self._front.bot)
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            log.warning("An update could not be read: %r", error)
            return None

    async def take(self, update: Update) -> None:
        """Raises RedisError if the update must not be confirmed to Telegram."""
        await self.application.process_update(update)
        if isinstance(error := self._errors.pop(id(update), None), RedisError):
            raise error
        if error:
            log.error("Update %s could not be handled", update.update_id, exc_info=error)
            if update.message:
                await (await turn_of(self._front, update.message)).say(texts.FAULT)
