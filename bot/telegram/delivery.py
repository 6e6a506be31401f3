"""Sends what is in the outbox, and acknowledges each entry only once Telegram has it."""

import asyncio
import json
import logging
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any
from weakref import WeakValueDictionary

from redis.exceptions import RedisError
from telegram import Bot, ForceReply, InlineKeyboardMarkup, ReplyParameters
from telegram.constants import MessageLimit
from telegram.error import BadRequest, ChatMigrated, Forbidden, RetryAfter, TelegramError

from bot import texts
from bot.language import translate_rows
from bot.service import Service
from bot.telegram.background import Background, seconds_to_wait
from bot.telegram.keyboards import poem_keyboard
from worker.store.layout import DAY_SECONDS
from worker.store.outbox import Letter

_MAX_IN_HAND = 1000
_MAX_PAUSE_SECONDS = 30

log = logging.getLogger(__name__)


def _fitted(text: str, limit: int) -> str:
    """Telegram counts UTF-16 units."""
    return text.encode("utf-16-le")[: 2 * limit].decode("utf-16-le", errors="ignore")


class Delivery:
    def __init__(self, service: Service, bot: Bot, background: Background) -> None:
        self._service, self._bot, self._background = service, bot, background
        self._in_hand: set[str] = set()
        self._turns: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

    async def step(self) -> None:
        room = min(100, _MAX_IN_HAND - len(self._in_hand))
        for letter in await self._service.outbox.take(room, self._in_hand):
            if letter.id not in self._in_hand:
                self._in_hand.add(letter.id)
                self._background.start(self._deliver(letter))
        if not room:
            await asyncio.sleep(0.1)

    async def _deliver(self, letter: Letter) -> None:
        """One at a time in each chat, so that a throttled chat holds up only itself."""
        turn = self._turns.setdefault(letter.to.chat_id, asyncio.Lock())
        try:
            async with turn:
                await self._send_patiently(letter)
            while True:  # giving up here would have it sent again
                try:
                    return await self._service.outbox.acknowledge(letter)
                except RedisError:
                    await asyncio.sleep(1)
        finally:
            self._in_hand.discard(letter.id)

    async def _send_patiently(self, letter: Letter) -> None:
        pause = 0.5
        while time.time() < letter.posted + DAY_SECONDS:
            try:
                return await self._send(letter)
            except RetryAfter as error:
                await asyncio.sleep(seconds_to_wait(error))
            except ChatMigrated as error:
                # The message that asked has another id in the new chat, so it is not quoted.
                to = replace(letter.to, chat_id=error.new_chat_id, message_id=0)
                await self._service.move_chat(letter.to.chat_id, to.chat_id)
                letter = replace(letter, to=to)
            except (BadRequest, Forbidden) as error:
                return log.warning("Telegram refused a reply for good: %s", error)
            except (TelegramError, RedisError) as error:
                log.warning("A reply will be tried again in %g s: %s", pause, error)
                await asyncio.sleep(pause)
                pause = min(2 * pause, _MAX_PAUSE_SECONDS)
        log.warning("Gave up on a reply that could not be sent for a day.")

    async def _send(self, letter: Letter) -> None:
        to, text, card = letter.to, letter.text, None
        markup: InlineKeyboardMarkup | ForceReply | None = None
        if letter.markup:
            fields = json.loads(letter.markup)
            is_prompt = "force_reply" in fields
            markup = (
                ForceReply(selective=True) if is_prompt else InlineKeyboardMarkup.de_json(fields)
            )
        if letter.poem:
            if not (outcome := await self._service.queue.outcome(letter.poem)):
                return  # it was erased while it waited
            text = translate_rows(texts.outcome_rows(outcome), outcome.origin.language)
            markup, card = poem_keyboard(outcome), await self._service.queue.card(outcome.id)
        quoted = ReplyParameters(to.message_id, allow_sending_without_reply=True)
        options: dict[str, Any] = {
            "reply_markup": markup,
            "message_thread_id": to.thread_id,
            "reply_parameters": quoted if to.message_id else None,
            "read_timeout": 20,  # a send that times out may have arrived, and would then repeat
        }
        if card:
            with suppress(BadRequest):  # a group can forbid photos and allow text
                caption = _fitted(text, MessageLimit.CAPTION_LENGTH)
                await self._bot.send_photo(
                    to.chat_id, card, caption, filename="poem.jpg", **options
                )
                return
        await self._bot.send_message(
            to.chat_id, _fitted(text, MessageLimit.MAX_TEXT_LENGTH), **options
        )
