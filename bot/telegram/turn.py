"""One message or button press: who it is from, where, and the ways to answer it."""

import time
from collections import deque
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace

from telegram import Bot, Chat, ChatMember, ForceReply, InlineKeyboardMarkup, User
from telegram.constants import ChatAction, ChatType
from telegram.error import TelegramError

from bot.language import CHINESE, language_of, translate_rows
from bot.service import Service
from bot.telegram.background import Background
from bot.telegram.fetching import Fetcher
from poetcore.errors import InputError
from poetcore.request import Request
from poetcore.text import Text
from worker.jobs import Destination, Origin
from worker.store.chats import ChatSettings

LONG_WAIT_SECONDS = 4  # a typing indicator lasts five
_TYPING_A_SECOND = 20  # in all chats


@dataclass(frozen=True)
class Front:
    """What all turns share."""

    service: Service
    bot: Bot
    background: Background
    fetcher: Fetcher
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
        place = self.service.chat_key(chat.id)
        if to.topic_id:  # subscribers share a channel's direct messages, but see only their own
            place = self.service.queue.keyed_hash("topic", chat.id, to.topic_id)
        settings = await self.service.chats.settings(place)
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
        # A private chat, an admin speaking as the group, or a subscriber's own direct messages.
        if self.sender == self.chat.id or self.to.topic_id:
            return
        try:
            member = await self.front.bot.get_chat_member(self.chat.id, self.sender)
        except TelegramError as error:
            message = "Telegram did not tell me whether you are an admin. Please try again."
            raise InputError(Text(message)) from error
        if member.status not in (ChatMember.ADMINISTRATOR, ChatMember.OWNER):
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
        has_room = len(shown) < _TYPING_A_SECOND or now > shown[0] + 1  # it too can draw a 429
        if has_room and not self.to.topic_id:  # the call cannot name a topic of direct messages
            shown.append(now)
            self.front.background.start(show())

    async def submit(
        self,
        request: Request,
        file_id: str = "",
        *,
        spoiler: bool = False,
        hold: float = 0,
        source: str = "",
    ) -> None:
        """Store the job. Its picture is downloaded afterwards, unless nothing needs it."""
        origin = replace(
            self.origin,
            from_photo=bool(file_id),
            file_id=file_id,
            spoiler=spoiler,
            download=bool(file_id) and (self.wants_card or not request.themes),
            source="" if source == self.person else source,
        )
        if await self.service.submit(self.key, request, origin, hold):
            if origin.download:
                self.front.fetcher.wake(hold)
            self._show_work()

    def _show_work(self) -> None:
        self._show_typing()
        self.front.background.later(LONG_WAIT_SECONDS, self._explain_wait)

    async def _explain_wait(self) -> None:
        if await self.service.queue.is_being_written(self.key):  # a large model can take a minute
            self._show_work()
        elif place := await self.service.queue.place(self.key):
            waiting = Text(
                "You are number {place} in the queue. Your poem will follow.", place=place
            )
            text = translate_rows([waiting], self.language)
            await self.service.outbox.post(f"{self.key}:place", self.origin, text, about=self.key)
