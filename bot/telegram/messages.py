"""Reads what a Telegram message asks for."""

import re
import unicodedata
from itertools import takewhile
from typing import NamedTuple

from telegram import (
    Bot,
    Document,
    ExternalReplyInfo,
    MaybeInaccessibleMessage,
    Message,
    MessageOriginUser,
    PhotoSize,
    Sticker,
    User,
)
from telegram.ext.filters import MessageFilter

from bot.language import CHINESE, translate
from bot.telegram.keyboards import poem_shown_in
from bot.texts import checked_poem
from poetcore.cards import PHOTO_SIDE
from worker.jobs import Destination

_VISION_SIDE = 224
# Not the library's CommandHandler, which misses captions and the words in "/poem明月".
_COMMAND = re.compile(r"\s*[/／]([A-Za-z0-9_]+)(?:@([A-Za-z0-9_]+))?(.*)", re.DOTALL)
_LINE_NUMBER = re.compile(r"第?(\d(?!\d)|[一二三四五六七八](?=[句行\s]|$))[句行]?(.*)", re.DOTALL)


class Picture(NamedTuple):
    file_id: str
    size: int  # 0 if Telegram does not say
    spoiler: bool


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


def _is_from(quoted: ExternalReplyInfo | None, bot: Bot) -> bool:
    origin = quoted.origin if quoted else None
    return isinstance(origin, MessageOriginUser) and origin.sender_user.id == bot.id


def is_card(quoted: Message | ExternalReplyInfo, bot: Bot) -> bool:
    """Whether any picture in it is one that the bot drew."""
    return bool(poem_shown_in(quoted)) if isinstance(quoted, Message) else _is_from(quoted, bot)


def _verse_of(reply: str) -> str:
    """The poem in one of the bot's checks or poems, without what is said about it."""
    return checked_poem(reply) or reply.partition("\n\n")[0]


def quoted_in(message: Message) -> str:
    """The text that it replies to. Of a message in another chat, there is only ever a quote."""
    if quote := message.quote:
        is_whole_poem = not quote.is_manual and _is_from(message.external_reply, message.get_bot())
        return _verse_of(quote.text) if is_whole_poem else quote.text
    if not (quoted := message.reply_to_message):
        return ""
    if poem_shown_in(quoted):
        return _verse_of(text_of(quoted))
    is_ours = quoted.from_user and quoted.from_user.id == message.get_bot().id
    return checked_poem(text_of(quoted)) if is_ours else argument_of(quoted)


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


def _file_of(
    message: Message | ExternalReplyInfo, for_card: bool
) -> PhotoSize | Document | Sticker | None:
    """The smallest size that serves. A file may be anything: the worker finds out by decoding."""
    if message.photo:
        side = PHOTO_SIDE if for_card else _VISION_SIDE
        sizes = sorted(message.photo, key=lambda size: size.width * size.height)
        return next((size for size in sizes if min(size.width, size.height) >= side), sizes[-1])
    if message.sticker:
        moves = message.sticker.is_animated or message.sticker.is_video
        return message.sticker.thumbnail if moves else message.sticker
    return message.animation.thumbnail if message.animation else message.document


def picture_of(message: Message | ExternalReplyInfo, for_card: bool) -> Picture | None:
    if not (file := _file_of(message, for_card)):
        return None
    return Picture(file.file_id, file.file_size or 0, bool(message.has_media_spoiler))


def destination_of(message: MaybeInaccessibleMessage, user: User | None) -> Destination:
    """Where to answer `user`, who sent the message or pressed one of its buttons."""
    thread, topic = None, None
    if isinstance(message, Message) and message.direct_messages_topic:
        topic = message.direct_messages_topic.topic_id
    elif message.chat.is_direct_messages and user:
        topic = user.id  # an old message comes without its topic, which has its subscriber's id
    elif isinstance(message, Message) and message.is_topic_message:
        # An ordinary chain of replies has a thread id too, and sending that back fails.
        thread = message.message_thread_id
    return Destination(message.chat.id, message.message_id, thread, topic)
