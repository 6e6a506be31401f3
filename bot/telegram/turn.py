"""One message or button press: who it is from, where, and the ways to answer it."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

from telegram import Bot, Chat, ChatMember, ForceReply, InlineKeyboardMarkup, User
from telegram.constants import ChatAction, ChatType
from telegram.error import BadRequest, TelegramError

from bot.language import CHINESE, language_of, translate_rows
from bot.service import Service
from bot.telegram.background import Background
from poetcore.errors import InputError
from poetcore.request import PHOTO_TOO_LARGE, Request
from poetcore.text import Text
from worker.jobs import Destination, Origin
from worker.store.chats import ChatSettings

LONG_WAIT_SECONDS = 4  # a typing indicator lasts five


@dataclass(frozen=True)
class Front:
    """What all turns share."""

    service: Service
    bot: Bot
    background: Background
    allowed_chats: Collection[int]  # none means any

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
        await self.service.outbox.post(self.key, self.to, text, markup.to_json() if markup else "")

    def show_typing(self) -> None:
        async def show() -> None:
            with suppress(TelegramError):
                await self.front.bot.send_chat_action(
                    self.chat.id, ChatAction.TYPING, self.to.thread_id
                )

        self.front.background.start(show())

    async def download(self, file_id: str) -> bytes:
        try:
            file = await self.front.bot.get_file(file_id)
            return bytes(await file.download_as_bytearray(read_timeout=20))
        except TelegramError as error:
            if isinstance(error, BadRequest) and "too big" in error.message:
                raise InputError(PHOTO_TOO_LARGE) from error
            raise InputError("I could not download the picture. Please send it again.") from error

    async def submit(
        self, request: Request, file_id: str = "", hold: float = 0, source: str = ""
    ) -> None:
        origin = Origin(
            scope=self.settings.scope,
            channel=self.chat.type,
            author=self.person,
            language=self.language,
            card=self.wants_card,
            from_photo=bool(file_id),
            file_id=file_id,
            reply_to=self.to,
            source="" if source == self.person else source,
        )
        if await self.service.submit(self.key, request, origin, hold):
            self.front.background.later(LONG_WAIT_SECONDS, self._tell_place)

    async def _tell_place(self) -> None:
        if place := await self.service.queue.place(self.key):
            waiting = Text(
                "You are number {place} in the queue. Your poem will follow.", place=place
            )
            text = translate_rows([waiting], self.language)
            await self.service.outbox.post(f"{self.key}:place", self.to, text, while_open=self.key)
