"""Reads what a Telegram message asks for."""

import re
import unicodedata
from itertools import takewhile
from typing import NamedTuple

from telegram import Document, MaybeInaccessibleMessage, Message, PhotoSize, Sticker
from telegram.ext.filters import MessageFilter

from bot.language import CHINESE, translate
from bot.telegram.keyboards import poem_shown_in
from poetcore.cards import PHOTO_SIDE
from worker.jobs import Destination

Picture = PhotoSize | Document | Sticker

_VISION_SIDE = 224
# Not the library's CommandHandler, which misses captions and the words in "/poem明月".
_COMMAND = re.compile(r"\s*[/／]([A-Za-z0-9_]+)(?:@([A-Za-z0-9_]+))?(.*)", re.DOTALL)
_LINE_NUMBER = re.compile(r"第?(\d(?!\d)|[一二三四五六七八](?=[句行\s]|$))[句行]?(.*)", re.DOTALL)


class Command(NamedTuple):
    name: str
    addressee: str
    argument: str


def text_of(message: Message) -> str:
    return message.text or message.caption or ""


def command_of(message: Message) -> Command | None:
    match = _COMMAND.match(text_of(message))
    return Command(match[1].lower(), (match[2] or "").lower(), match[3].strip()) if match else None


class Commands(MessageFilter):
    """Commands meant for this bot: those named, or with no names, any."""

    def __init__(self, *names: str) -> None:
        super().__init__()
        self._names = names

    def filter(self, message: Message) -> bool:
        command = command_of(message)
        return (
            command is not None
            and command.addressee in ("", message.get_bot().username.lower())
            and (command.name in self._names or not self._names)
        )


def _mention(message: Message) -> re.Pattern[str]:
    return re.compile(f"(?<![A-Za-z0-9_])@{message.get_bot().username}(?![A-Za-z0-9_])", re.I)


class Mentions(MessageFilter):
    """The bot's name in a message that is no command, and not one forwarded from elsewhere."""

    def filter(self, message: Message) -> bool:
        named = _mention(message).search(text_of(message))
        return bool(named) and not command_of(message) and not message.forward_origin


class RepliesTo(MessageFilter):
    """Replies to one of the bot's own prompts."""

    def __init__(self, prompt: str) -> None:
        super().__init__()
        self._texts = {prompt, translate(prompt, CHINESE)}

    def filter(self, message: Message) -> bool:
        quoted = message.reply_to_message
        ours = quoted and quoted.from_user and quoted.from_user.id == message.get_bot().id
        return bool(quoted and ours and quoted.text in self._texts) and not command_of(message)


def is_addressed(message: Message) -> bool:
    return bool(command_of(message) or _mention(message).search(text_of(message)))


def argument_of(message: Message) -> str:
    """The text, without the command or the bot's name."""
    command = command_of(message)
    return _mention(message).sub(" ", command.argument if command else text_of(message)).strip()


def quoted_in(message: Message) -> str:
    """The text that it replies to, or the part of it that the user picked out."""
    if not (quoted := message.reply_to_message):
        return ""
    if message.quote:
        return message.quote.text
    if poem_shown_in(quoted):
        return text_of(quoted).partition("\n\n")[0]
    is_ours = quoted.from_user and quoted.from_user.id == message.get_bot().id
    return "" if is_ours else argument_of(quoted)


def split_own_text(argument: str) -> tuple[str, str]:
    """The characters to keep, and the theme and options after them: 春夏秋冬 五绝.

    Single characters typed apart, as in 春 夏 秋 冬, are one text.
    """
    parts = argument.split()
    count = max(1, len(list(takewhile(lambda part: len(part.strip("，、,")) == 1, parts))))
    return "".join(parts[:count]), " ".join(parts[count:])


def split_line_number(argument: str) -> tuple[int | None, str]:
    match = _LINE_NUMBER.match(argument)
    return (int(unicodedata.numeric(match[1])), match[2].strip()) if match else (None, argument)


def picture_of(message: Message, for_card: bool) -> Picture | None:
    """The smallest size that serves. A file may be anything: the worker finds out by decoding."""
    if message.photo:
        side = PHOTO_SIDE if for_card else _VISION_SIDE
        sizes = sorted(message.photo, key=lambda size: size.width * size.height)
        return next((size for size in sizes if min(size.width, size.height) >= side), sizes[-1])
    if message.sticker:
        moves = message.sticker.is_animated or message.sticker.is_video
        return message.sticker.thumbnail if moves else message.sticker
    return message.animation.thumbnail if message.animation else message.document


def destination_of(message: MaybeInaccessibleMessage) -> Destination:
    # An ordinary chain of replies has a thread id too, and sending that back fails.
    thread = None
    if isinstance(message, Message) and message.is_topic_message:
        thread = message.message_thread_id
    return Destination(message.chat.id, message.message_id, thread)
