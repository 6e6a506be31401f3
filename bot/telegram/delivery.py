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
from bot.telegram.background import Background
from bot.telegram.connection import REJECTED, is_rejection, seconds_to_wait
from bot.telegram.keyboards import poem_keyboard
from worker.store.layout import DAY_SECONDS
from worker.store.outbox import Letter

_AT_ONCE = 100
_MAX_PAUSE_SECONDS = 30
_SEND_SECONDS = 20  # a send that times out may have arrived, and would then repeat

log = logging.getLogger(__name__)


def _fitted(text: str, limit: int) -> str:
    """Telegram counts UTF-16 units."""
    return text.encode("utf-16-le")[: 2 * limit].decode("utf-16-le", errors="ignore")


class Delivery:
    def __init__(self, service: Service, bot: Bot) -> None:
        self._service, self._bot = service, bot
        self._in_hand: set[str] = set()
        self._turns: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()
        # On the way out, a send under way is seen through, or the next start would repeat it.
        self._waiting, self._sending = Background(grace=0), Background(grace=_SEND_SECONDS)

    async def step(self) -> None:
        for letter in await self._service.outbox.take(_AT_ONCE, self._in_hand):
            if letter.id not in self._in_hand:
                self._in_hand.add(letter.id)
                self._waiting.start(self._deliver(letter))

    async def aclose(self) -> None:
        in_hand = set(self._in_hand)
        await self._waiting.aclose()
        closing = asyncio.create_task(self._sending.aclose())
        while not (await asyncio.wait([closing], timeout=1))[0]:
            with suppress(RedisError):
                await self._service.outbox.touch(in_hand)

    async def _deliver(self, letter: Letter) -> None:
        """One at a time in each chat, so that a throttled chat holds up only itself."""
        turn, pause = self._turns.setdefault(letter.to.chat_id, asyncio.Lock()), 0.5
        try:
            async with turn:
                while True:
                    try:
                        return await self._attempt(letter)
                    except ChatMigrated as error:
                        # The message that asked has another id in the new chat.
                        to = replace(letter.to, chat_id=error.new_chat_id, message_id=0)
                        await self._service.move_chat(letter.to.chat_id, to.chat_id)
                        letter = replace(letter, to=to)
                    except RetryAfter as error:
                        chat = self._service.chat_key(letter.to.chat_id)
                        await self._service.pace.pause(chat, seconds_to_wait(error))
                    except (TelegramError, RedisError) as error:
                        why = REJECTED if is_rejection(error) else error
                        log.warning("Job %s will be sent in %g s: %s", letter.key[:8], pause, why)
                        await asyncio.sleep(pause)
                        pause = min(2 * pause, _MAX_PAUSE_SECONDS)
        except RedisError as error:
            log.warning("Job %s will be taken up again: %s", letter.key[:8], error)
        finally:
            self._in_hand.discard(letter.id)

    async def _attempt(self, letter: Letter) -> None:
        chat = letter.to.chat_id
        await self._service.pace.wait_for_turn(self._service.chat_key(chat), is_group=chat < 0)
        if await self._service.outbox.still_holds(letter):
            sending = self._sending.start(self._send_and_acknowledge(letter))
            if error := await asyncio.shield(sending):
                raise error

    async def _send_and_acknowledge(self, letter: Letter) -> Exception | None:
        """Returns the error, if it is one that another attempt may get past."""
        try:
            if time.time() < letter.posted + DAY_SECONDS:
                await self._send(letter)
                log.info("Job %s answered", letter.key[:8])
            else:
                log.warning("Job %s could not be answered for a day", letter.key[:8])
        except (BadRequest, Forbidden) as error:
            log.warning("Job %s was refused by Telegram for good: %s", letter.key[:8], error)
        except (TelegramError, RedisError) as error:
            return error
        while True:  # giving up here would have it sent again
            with suppress(RedisError):
                await self._service.outbox.acknowledge(letter)
                return None
            await asyncio.sleep(0.5)

    async def _send(self, letter: Letter) -> None:
        to, text, card, spoiler = letter.to, letter.text, None, False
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
            spoiler = outcome.origin.spoiler
        quoted = ReplyParameters(to.message_id, allow_sending_without_reply=True)
        options: dict[str, Any] = {
            "reply_markup": markup,
            "message_thread_id": to.thread_id,
            "direct_messages_topic_id": to.topic_id,
            "reply_parameters": quoted if to.message_id else None,
            "read_timeout": _SEND_SECONDS,
        }
        # A text that is too long for a caption matters more than its card.
        if card and _fitted(text, MessageLimit.CAPTION_LENGTH) == text:
            with suppress(BadRequest):  # a group can forbid photos and allow text
                await self._bot.send_photo(
                    to.chat_id, card, text, filename="poem.jpg", has_spoiler=spoiler, **options
                )
                return
        await self._bot.send_message(
            to.chat_id, _fitted(text, MessageLimit.MAX_TEXT_LENGTH), **options
        )
