"""Answers messages. Every reply goes through the outbox, so none is lost or sent twice."""

from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

from telegram import Message, Update
from telegram.constants import ChatAction, MessageLimit
from telegram.error import BadRequest, TelegramError
from telegram.ext import ContextTypes, MessageHandler, filters

from bot import texts
from bot.service import Service
from bot.telegram.background import Background
from bot.telegram.messages import (
    Commands,
    Picture,
    command_of,
    destination_of,
    picture_of,
    split_line_number,
    split_own_text,
    text_of,
)
from bot.telegram.voting import poem_shown_in
from poetcore.errors import InputError
from poetcore.prosody.books import DEFAULT_BOOK, book_named
from poetcore.reading.pasted import read_poem, read_verse
from poetcore.request import MAX_PHOTO_BYTES, PHOTO_TOO_LARGE, Request
from worker.jobs import BusyError, Origin

Answer = Callable[[Message], Coroutine[Any, Any, str | None]]


async def _download(picture: Picture) -> bytes:
    if (picture.file_size or 0) > MAX_PHOTO_BYTES:
        raise InputError(PHOTO_TOO_LARGE)
    try:
        file = await picture.get_file()
        return bytes(await file.download_as_bytearray(read_timeout=20))
    except TelegramError as error:
        too_big = isinstance(error, BadRequest) and "too big" in error.message
        raise InputError(PHOTO_TOO_LARGE if too_big else texts.DOWNLOAD_FAILED) from error


async def _show_typing(message: Message) -> None:
    with suppress(TelegramError):
        thread = destination_of(message).thread_id
        await message.get_bot().send_chat_action(message.chat_id, ChatAction.TYPING, thread)


def _argument(message: Message) -> str:
    command = command_of(message)
    return command.argument if command else text_of(message)


def _quoted(message: Message) -> str:
    return _argument(message.reply_to_message) if message.reply_to_message else ""


class Conversation:
    def __init__(self, service: Service, background: Background) -> None:
        self._service, self._background = service, background

    def handlers(self) -> list[MessageHandler[ContextTypes.DEFAULT_TYPE, None]]:
        """The first that matches answers. In a group, only this bot's commands match."""
        private = filters.ChatType.PRIVATE & ~filters.StatusUpdate.ALL
        routes: list[tuple[filters.BaseFilter, Answer]] = [
            (Commands("poem"), self._poem),
            (Commands("acrostic"), self._acrostic),
            (Commands("continue"), self._continue),
            (Commands("rewrite"), self._rewrite),
            (Commands("check"), self._check),
            (Commands("segment"), self._segment),
            (Commands("stats"), self._stats),
            (Commands("start", "help") | (private & Commands()), self._help),
            (private, self._poem),
        ]
        # An edit is not a new request, and a channel's post reaches its group as a forward.
        fresh = filters.UpdateType.MESSAGE & ~filters.IS_AUTOMATIC_FORWARD
        return [MessageHandler(fresh & wanted, self._replying(answer)) for wanted, answer in routes]

    def _key(self, message: Message) -> str:
        """The same for a message delivered twice, and for every part of an album."""
        part = message.media_group_id or message.message_id
        return self._service.queue.keyed_hash(
            "message", message.get_bot().id, message.chat_id, part
        )

    async def reply(self, message: Message, text: str) -> None:
        # Telegram counts UTF-16 units.
        fitted = text.encode("utf-16-le")[: 2 * MessageLimit.MAX_TEXT_LENGTH]
        text = fitted.decode("utf-16-le", errors="ignore")
        await self._service.outbox.post(self._key(message), destination_of(message), text)

    def _replying(self, answer: Answer) -> Callable[[Update, Any], Coroutine[Any, Any, None]]:
        async def handle(update: Update, _: object) -> None:
            if message := update.message:
                try:
                    text = await answer(message)
                except (InputError, BusyError) as error:
                    text = str(error)
                if text:
                    await self.reply(message, text)

        return handle

    async def _poem(self, message: Message) -> str | None:
        words, picture, commanded = _argument(message), picture_of(message), command_of(message)
        if commanded and not picture and message.reply_to_message:
            picture = picture_of(message.reply_to_message)
            words = words if picture else words or _quoted(message)
        if not words and not picture:
            bot = message.get_bot().username
            return texts.NO_THEME.format(bot=bot) if commanded else texts.UNREADABLE
        await self._submit(message, partial(Request.of, words), picture)
        return None

    async def _acrostic(self, message: Message) -> str | None:
        heads, words = split_own_text(_argument(message) or _quoted(message))
        if not heads:
            return texts.NO_ACROSTIC.format(bot=message.get_bot().username)
        await self._submit(message, partial(Request.of, words, acrostic=heads), picture_of(message))
        return None

    async def _continue(self, message: Message) -> str | None:
        line, words = split_own_text(_argument(message) or _quoted(message))
        if not line:
            return texts.NO_FIRST_LINE.format(bot=message.get_bot().username)
        await self._submit(
            message, partial(Request.of, words, first_line=line), picture_of(message)
        )
        return None

    async def _rewrite(self, message: Message) -> str | None:
        """The poem is one of the bot's, or any that is quoted or pasted after the number."""
        line, pasted = split_line_number(_argument(message))
        text, quoted = pasted or _quoted(message), None if pasted else message.reply_to_message
        if line is None or not text:
            return texts.NO_REWRITE.format(bot=message.get_bot().username)
        id_ = poem_shown_in(quoted) if quoted else None
        shown = await self._service.queue.outcome(id_) if id_ else None
        if shown and shown.poem and shown.scope == self._service.chat_scope(message.chat_id):
            request = Request.rewriting(shown.poem, line)
        else:
            request = Request.of(poem=text, rewrite=line)
        await self._submit(message, lambda photo: request)
        return None

    async def _submit(
        self, message: Message, request_with: Callable[..., Request], picture: Picture | None = None
    ) -> None:
        if await self._service.queue.outcome(key := self._key(message)):
            return
        request = request_with(photo=await _download(picture) if picture else None)
        # Anonymous admins of every group share one stand-in user.
        sender = message.sender_chat or message.from_user
        origin = Origin(
            scope=self._service.chat_scope(message.chat_id),
            channel=message.chat.type,
            author=self._service.queue.keyed_hash("person", sender.id) if sender else "",
            file_id=picture.file_id if picture else "",
            reply_to=destination_of(message),
        )
        if await self._service.submit(key, request, origin):
            self._background.start(_show_typing(message))

    async def _check(self, message: Message) -> str:
        text = _argument(message)
        first, *rest = text.split(maxsplit=1) or [""]
        if book := book_named(first):
            text = "".join(rest)
        if text := text or _quoted(message):
            return str(self._service.reader.check([read_poem(text)], book or DEFAULT_BOOK)[0])
        return texts.NO_POEM

    async def _segment(self, message: Message) -> str:
        if text := _argument(message) or _quoted(message):
            return "\n".join(map("/".join, self._service.reader.segment([read_verse(text)])[0]))
        return texts.NO_POEM

    async def _stats(self, message: Message) -> str:
        scope = self._service.chat_scope(message.chat_id)
        return texts.statistics_text(await self._service.votes.statistics(scope))

    async def _help(self, message: Message) -> str:
        return texts.HELP.format(bot=message.get_bot().username)
