"""Sends what is in the outbox, and acknowledges each entry only once Telegram has it."""

import asyncio
import logging
import time
from dataclasses import replace
from weakref import WeakValueDictionary

from redis.exceptions import RedisError
from telegram import Bot, ReplyParameters
from telegram.error import BadRequest, ChatMigrated, Forbidden, RetryAfter, TelegramError

from bot import texts
from bot.service import Service
from bot.telegram.background import Background, seconds_to_wait
from bot.telegram.voting import vote_buttons
from worker.store.layout import DAY_SECONDS
from worker.store.outbox import Letter

_MAX_IN_HAND = 1000
_MAX_PAUSE_SECONDS = 30

log = logging.getLogger(__name__)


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
                letter = replace(letter, to=to)
                await self._service.votes.move(letter.poem, self._service.chat_scope(to.chat_id))
            except (BadRequest, Forbidden) as error:
                return log.warning("Telegram refused a reply for good: %s", error)
            except (TelegramError, RedisError) as error:
                log.warning("A reply will be tried again in %g s: %s", pause, error)
                await asyncio.sleep(pause)
                pause = min(2 * pause, _MAX_PAUSE_SECONDS)
        log.warning("Gave up on a reply that could not be sent for a day.")

    async def _send(self, letter: Letter) -> None:
        text, buttons, to = letter.text or texts.FAULT, None, letter.to
        if letter.poem and (outcome := await self._service.queue.outcome(letter.poem)):
            text = texts.outcome_text(outcome)
            buttons = vote_buttons(outcome.id, outcome.votes) if outcome.poem else None
        quoted = ReplyParameters(to.message_id, allow_sending_without_reply=True)
        await self._bot.send_message(
            to.chat_id,
            text,
            reply_markup=buttons,
            message_thread_id=to.thread_id,
            reply_parameters=quoted if to.message_id else None,
            read_timeout=20,  # a send that times out may have arrived, and would then repeat
        )
