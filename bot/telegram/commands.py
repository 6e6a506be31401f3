"""Commands that the front end answers by itself."""

from telegram import Message

from bot import texts
from bot.telegram.asking import shown_here
from bot.telegram.keyboards import forget_keyboard, poem_shown_in, settings_keyboard
from bot.telegram.messages import argument_of, quoted_in
from bot.telegram.turn import Turn
from poetcore.prosody.books import book_named
from poetcore.reading.pasted import read_poem, read_verse
from poetcore.text import Text

_LISTED = 10
_NO_POEM = Text("Paste the poem after the command, or reply to one.")


async def check(turn: Turn, message: Message) -> None:
    text = argument_of(message)
    first, *rest = text.split(maxsplit=1) or [""]
    if book := book_named(first):
        text = "".join(rest)
    if not text and not book and message.reply_to_message:
        shown = await shown_here(turn, poem_shown_in(message.reply_to_message))
        book = shown.request.book if shown else None
    if text := text or quoted_in(message):
        [report] = turn.service.reader.check([read_poem(text)], book or turn.settings.habits.book)
        await turn.say(*report.rows())
    else:
        await turn.say(_NO_POEM)


async def segment(turn: Turn, message: Message) -> None:
    if text := argument_of(message) or quoted_in(message):
        await turn.say(*map("/".join, turn.service.reader.segment([read_verse(text)])[0]))
    else:
        await turn.say(_NO_POEM)


async def settings(turn: Turn, _: Message) -> None:
    await turn.require_admin()
    await turn.say(
        Text(
            "Settings for this chat. A form, script or rhyme book named in a request comes first."
        ),
        markup=settings_keyboard(turn.settings, turn.language),
    )


async def history(turn: Turn, _: Message) -> None:
    found = await turn.service.archive.history(turn.settings.scope, turn.person, _LISTED)
    heading = (
        Text("Your latest poems in this chat:") if found else Text("You have no poems here yet.")
    )
    await turn.say(*texts.listing_rows(heading, found))


async def top(turn: Turn, _: Message) -> None:
    found = await turn.service.archive.top(turn.settings.scope, _LISTED)
    heading = Text("This chat's best-liked poems:") if found else Text("No poem here is liked yet.")
    await turn.say(*texts.listing_rows(heading, found))


async def stats(turn: Turn, _: Message) -> None:
    await turn.say(*texts.statistics_rows(await turn.service.statistics.of(turn.settings.scope)))


async def forget(turn: Turn, _: Message) -> None:
    """A tap in the command menu is too easy a way to lose everything, so it asks first."""
    question = Text("Erase your requests, poems and votes in every chat? It cannot be undone.")
    await turn.say(question, markup=forget_keyboard(turn.person, turn.language))


async def show_help(turn: Turn, _: Message) -> None:
    await turn.say(*texts.help_rows(turn.front.bot.username, in_group=not turn.is_private))
