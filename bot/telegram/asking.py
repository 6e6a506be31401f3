"""Messages that ask for a poem."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from telegram import ForceReply, Message

from bot.telegram.keyboards import poem_shown_in
from bot.telegram.messages import (
    Picture,
    argument_of,
    is_addressed,
    is_card,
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
    "mend": Text("Reply with the poem to mend: 4 or 8 lines of 5 or 7 characters."),
}
_UNREADABLE = Text("I can only read photos and words.")
_ALBUM_SECONDS = 1.0  # for the part with the caption to arrive
_TO_COME = b"?"  # in place of a picture not yet downloaded, while its request is checked


async def prompt(turn: Turn, command: str) -> None:
    await turn.say(PROMPTS[command], markup=ForceReply(selective=True))


def _picture(turn: Turn, message: Message) -> Picture | None:
    """Its own, or else, where it calls on the bot by name, the one that it replies to."""
    quoted = message.reply_to_message or message.external_reply
    own = picture_of(message, turn.wants_card)
    if own or not quoted or not is_addressed(message) or is_card(quoted, turn.front.bot):
        return own
    return picture_of(quoted, turn.wants_card)


async def _submit(turn: Turn, message: Message, request_with: Callable[..., Request]) -> None:
    hold = _ALBUM_SECONDS if message.media_group_id and not message.caption else 0
    if hold and await turn.service.queue.outcome(turn.key):
        return  # another part stands for the album, so nothing wrong with this one matters
    if picture := _picture(turn, message):
        if picture.size > MAX_PHOTO_BYTES:
            raise InputError(PHOTO_TOO_LARGE)
        request = replace(request_with(photo=_TO_COME, habits=turn.settings.habits), photo=None)
        await turn.submit(request, picture.file_id, spoiler=picture.spoiler, hold=hold)
    else:
        await turn.submit(request_with(habits=turn.settings.habits), hold=hold)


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
        await prompt(turn, "poem")
    elif message.media_group_id:
        turn.front.background.later(LONG_WAIT_SECONDS, partial(_refuse_album, turn))
    else:
        await turn.say(_UNREADABLE)


async def acrostic(turn: Turn, message: Message) -> None:
    heads, words = split_own_text(argument_of(message) or quoted_in(message))
    if heads:
        await _submit(turn, message, partial(Request.of, words, acrostic=heads))
    else:
        await prompt(turn, "acrostic")


async def continuation(turn: Turn, message: Message) -> None:
    line, words = split_own_text(argument_of(message) or quoted_in(message))
    if line:
        await _submit(turn, message, partial(Request.of, words, first_line=line))
    else:
        await prompt(turn, "continue")


async def shown_here(turn: Turn, id_: str | None) -> Outcome | None:
    """A client can send any id, so a poem counts only if this chat has it."""
    outcome = await turn.service.queue.outcome(id_) if id_ else None
    return (
        outcome
        if outcome and outcome.poem and outcome.origin.scope == turn.settings.scope
        else None
    )


async def again(turn: Turn, earlier: Outcome, request: Request) -> None:
    """Submit a request made from an earlier poem, with that poem's picture."""
    was = earlier.origin
    await turn.submit(request, was.file_id, spoiler=was.spoiler, source=was.source or was.author)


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
