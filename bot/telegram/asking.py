"""Messages that ask for a poem."""

from collections.abc import Callable
from contextlib import AsyncExitStack, nullcontext, suppress
from dataclasses import replace
from functools import partial

from telegram import ForceReply, Message

from bot.telegram.keyboards import poem_shown_in
from bot.telegram.messages import (
    Picture,
    argument_of,
    is_addressed,
    picture_of,
    quoted_in,
    split_line_number,
    split_own_text,
)
from bot.telegram.turn import LONG_WAIT_SECONDS, Turn
from poetcore.errors import InputError
from poetcore.request import MAX_PHOTO_BYTES, MAX_THEME_CHARS, PHOTO_TOO_LARGE, Request
from poetcore.text import Text
from poetcore.wording import read_wording
from worker.jobs import Outcome

# A reply to one of these is taken as its command's argument. It arrives in privacy mode too.
PROMPTS = {
    "poem": Text("What shall I write about? Reply with a few words, such as 明月, or a photo."),
    "acrostic": Text("Reply with the 2-8 characters that should head the lines, such as 春夏秋冬."),
    "continue": Text("Reply with a first line of 5 or 7 characters, such as 独坐小窗前."),
}
_UNREADABLE = Text("I can only read photos and words.")
_ALBUM_SECONDS = 1.0  # for the part with the caption to arrive
_DOWNLOAD_SECONDS = 25


async def _prompt(turn: Turn, command: str) -> None:
    await turn.say(PROMPTS[command], markup=ForceReply(selective=True))


def _picture(turn: Turn, message: Message) -> Picture | None:
    """Its own, or else, where it calls on the bot by name, the one that it replies to."""
    quoted = message.reply_to_message
    own = picture_of(message, turn.wants_card)
    if own or not quoted or not is_addressed(message) or poem_shown_in(quoted):
        return own
    return picture_of(quoted, turn.wants_card)


async def _submit(turn: Turn, message: Message, request_with: Callable[..., Request]) -> None:
    picture, hold = _picture(turn, message), 0.0
    known = (picture or message.media_group_id) and await turn.service.queue.outcome(turn.key)
    if message.media_group_id and not message.caption:
        hold = _ALBUM_SECONDS
    if known and (hold or not message.media_group_id):
        return
    if picture and (picture.file_size or 0) > MAX_PHOTO_BYTES:
        raise InputError(PHOTO_TOO_LARGE)
    if known:
        await turn.service.queue.hold_longer(turn.key, _DOWNLOAD_SECONDS)
    elif picture:
        await turn.expect_download()
    async with turn.downloaded(picture.file_id) if picture else nullcontext() as photo:
        request = request_with(photo=photo, habits=turn.settings.habits)
        await turn.submit(request, picture.file_id if picture else "", hold)


async def _refuse_album(turn: Turn) -> None:
    """For a video in an album, unless a picture in it is getting a poem."""
    if not await turn.service.queue.outcome(turn.key):
        await replace(turn, key=f"{turn.key}:video").say(_UNREADABLE)


async def poem(turn: Turn, message: Message) -> None:
    words, picture = argument_of(message), _picture(turn, message)
    if not picture and is_addressed(message) and not read_wording(words[:MAX_THEME_CHARS]).subject:
        # Options may follow the command, and a long post is read from its beginning.
        room = max(0, MAX_THEME_CHARS - len(words) - 1)
        words = f"{quoted_in(message)[:room]} {words}".strip()
    if words or picture:
        await _submit(turn, message, partial(Request.of, words))
    elif is_addressed(message):
        await _prompt(turn, "poem")
    elif message.media_group_id:
        turn.front.background.later(LONG_WAIT_SECONDS, partial(_refuse_album, turn))
    else:
        await turn.say(_UNREADABLE)


async def acrostic(turn: Turn, message: Message) -> None:
    heads, words = split_own_text(argument_of(message) or quoted_in(message))
    if heads:
        await _submit(turn, message, partial(Request.of, words, acrostic=heads))
    else:
        await _prompt(turn, "acrostic")


async def continuation(turn: Turn, message: Message) -> None:
    line, words = split_own_text(argument_of(message) or quoted_in(message))
    if line:
        await _submit(turn, message, partial(Request.of, words, first_line=line))
    else:
        await _prompt(turn, "continue")


async def shown_here(turn: Turn, id_: str | None) -> Outcome | None:
    """A client can send any id, so a poem counts only if this chat has it."""
    outcome = await turn.service.queue.outcome(id_) if id_ else None
    return (
        outcome
        if outcome and outcome.poem and outcome.origin.scope == turn.settings.scope
        else None
    )


async def again(turn: Turn, earlier: Outcome, request: Request) -> None:
    """The photo is fetched only for the card. If Telegram has lost it, the card is on paper."""
    file_id, source = earlier.origin.file_id, earlier.origin.source or earlier.origin.author
    async with AsyncExitStack() as stack:
        if file_id and turn.wants_card:
            await turn.expect_download()
            with suppress(InputError):
                photo = await stack.enter_async_context(turn.downloaded(file_id))
                request = replace(request, photo=photo)
        await turn.submit(request, file_id, source=source)


async def rewrite(turn: Turn, message: Message) -> None:
    """The poem is one of the bot's, or any that is quoted or pasted after the number."""
    line, pasted = split_line_number(argument_of(message))
    text, quoted = pasted or quoted_in(message), None if pasted else message.reply_to_message
    if line is None or not text:
        usage = "Reply to a poem with the number of the line: /rewrite@{bot} 3"
        await turn.say(Text(usage, bot=turn.front.bot.username))
    elif (earlier := await shown_here(turn, poem_shown_in(quoted or message))) and earlier.poem:
        await again(turn, earlier, earlier.request.again(earlier.poem, line=line))
    else:
        await turn.submit(Request.of(poem=text, rewrite=line, habits=turn.settings.habits))
