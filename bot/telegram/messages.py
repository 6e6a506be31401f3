"""Reads what a Telegram message asks for."""

import re
import unicodedata
from itertools import takewhile
from typing import NamedTuple

from telegram import Document, Message, PhotoSize, Sticker
from telegram.ext.filters import MessageFilter

from worker.jobs import Destination

Picture = PhotoSize | Document | Sticker

_MIN_SIDE = 224  # what the vision model reads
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


def picture_of(message: Message) -> Picture | None:
    """The smallest size that serves. A file may be anything: the worker finds out by decoding."""
    if message.photo:
        sizes = sorted(message.photo, key=lambda size: size.width * size.height)
        return next((s for s in sizes if min(s.width, s.height) >= _MIN_SIDE), sizes[-1])
    if message.sticker:
        moves = message.sticker.is_animated or message.sticker.is_video
        return message.sticker.thumbnail if moves else message.sticker
    return message.animation.thumbnail if message.animation else message.document


def destination_of(message: Message) -> Destination:
    # An ordinary chain of replies has a thread id too, and sending that back fails.
    thread = message.message_thread_id if message.is_topic_message else None
    return Destination(message.chat_id, message.message_id, thread)
