"""One message or button press: who it is from, where, and the ways to answer it."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import TypeVar

from telegram import Bot, Chat, ChatMember, ForceReply, InlineKeyboardMarkup, User
from telegram.constants import ChatAction, ChatType
from telegram.error import BadRequest, RetryAfter, TelegramError

from bot.language import CHINESE, language_of, translate_rows
from bot.service import Service
from bot.telegram.background import Background
from bot.telegram.connection import seconds_to_wait
from poetcore.errors import InputError
from poetcore.request import MAX_PHOTO_BYTES, PHOTO_TOO_LARGE, Request
from poetcore.text import Text
from worker.jobs import Destination, Origin
from worker.store.chats import ChatSettings

LONG_WAIT_SECONDS = 4  # a typing indicator lasts five
_TYPING_A_SECOND = 20  # in all chats
_FETCH_ATTEMPTS, _FETCH_PATIENCE_SECONDS = 3, 5

T = TypeVar("T")


async def _fetched(call: Callable[[], Awaitable[T]]) -> T:
    for attempt in range(_FETCH_ATTEMPTS):
        try:
            return await call()
        except BadRequest as error:
            if "too big" in error.message:
                raise InputError(PHOTO_TOO_LARGE) from error
            break
        except RetryAfter as error:
            if seconds_to_wait(error) > _FETCH_PATIENCE_SECONDS:
                break
            await asyncio.sleep(seconds_to_wait(error))
        except TelegramError:
            await asyncio.sleep(0.3 * attempt)
    raise InputError("I could not download the picture. Please send it again.")


@dataclass(frozen=True)
class Front:
    """What all turns share."""

    service: Service
    bot: Bot
    background: Background
    allowed_chats: Collection[int]  # none means any
    typing_times: deque[float] = field(default_factory=lambda: deque(maxlen=_TYPING_A_SECOND))

    async def turn(
        self,
        key: str,
        chat: Chat,
        to: Destination,
        user: User | None,
        sender_chat: Chat | None = None,
    ) -> "Turn":
        settings = await self.service.chats.settings(self.service.chat_key(chat.id))
        # Anonymous admins of every group share one stand-in user, whose language is not given.
        sender, tag = sender_chat or user or chat, user and user.language_code
        return Turn(self, key, chat, to, sender.id, language_of(tag) if tag else CHINESE, settings)


@dataclass(frozen=True)
class Turn:
    front: Front
    key: str  # the same if Telegram delivers it again
    chat: Chat
    to: Destination
    sender: int
    language: str
    settings: ChatSettings

    @property
    def service(self) -> Service:
        return self.front.service

    @property
    def person(self) -> str:
        return self.service.person_key(self.sender)

    @property
    def is_private(self) -> bool:
        return self.chat.type == ChatType.PRIVATE

    @property
    def wants_card(self) -> bool:
        return self.settings.reply == "card"

    @property
    def origin(self) -> Origin:
        scope, kind = self.settings.scope, self.chat.type
        return Origin(scope, kind, self.person, self.language, self.wants_card, reply_to=self.to)

    def require_allowed(self) -> None:
        """A listed group stays allowed when it becomes a supergroup, as its scope stays."""
        listed = self.front.allowed_chats
        scopes = map(self.service.chat_key, listed)
        if listed and self.chat.id not in listed and self.settings.scope not in scopes:
            message = "This bot is not open to this chat. Its operator can add the id {id}."
            raise InputError(Text(message, id=self.chat.id))

    async def require_admin(self) -> None:
        if self.sender == self.chat.id:  # a private chat, or an admin speaking as the group
            return
        with suppress(TelegramError):
            member = await self.front.bot.get_chat_member(self.chat.id, self.sender)
            if member.status in (ChatMember.ADMINISTRATOR, ChatMember.OWNER):
                return
        raise InputError("Only the group's admins can do that.")

    async def say(
        self, *rows: str, markup: InlineKeyboardMarkup | ForceReply | None = None
    ) -> None:
        text = translate_rows(list(rows), self.language)
        buttons = markup.to_json() if markup else ""
        await self.service.outbox.post(self.key, self.origin, text, buttons)

    def _show_typing(self) -> None:
        async def show() -> None:
            with suppress(TelegramError):
                await self.front.bot.send_chat_action(
                    self.chat.id, ChatAction.TYPING, self.to.thread_id
                )

        shown, now = self.front.typing_times, time.monotonic()
        if len(shown) < _TYPING_A_SECOND or now > shown[0] + 1:  # it too can draw a 429
            shown.append(now)
            self.front.background.start(show())

    async def expect_download(self) -> None:
        """A request that would be refused is refused before its picture is fetched."""
        await self.service.queue.require_room(self.origin)
        self._show_typing()

    @asynccontextmanager
    async def downloaded(self, file_id: str) -> AsyncIterator[bytes]:
        """The bytes count against the budget until the block ends."""
        file = await _fetched(lambda: self.front.bot.get_file(file_id))
        if (size := file.file_size or MAX_PHOTO_BYTES) > MAX_PHOTO_BYTES:
            raise InputError(PHOTO_TOO_LARGE)
        async with self.service.memory.holding(size):
            yield bytes(await _fetched(lambda: file.download_as_bytearray(read_timeout=20)))

    async def submit(
        self, request: Request, file_id: str = "", hold: float = 0, source: str = ""
    ) -> None:
        origin = replace(
            self.origin,
            from_photo=bool(file_id),
            file_id=file_id,
            source="" if source == self.person else source,
        )
        if await self.service.submit(self.key, request, origin, hold):
            if not request.photo:
                self._show_typing()
            self.front.background.later(LONG_WAIT_SECONDS, self._tell_place)

    async def _tell_place(self) -> None:
        if place := await self.service.queue.place(self.key):
            waiting = Text(
                "You are number {place} in the queue. Your poem will follow.", place=place
            )
            text = translate_rows([waiting], self.language)
            await self.service.outbox.post(f"{self.key}:place", self.origin, text, about=self.key)
