"""Commands that the front end answers by itself."""

from telegram import Message

from bot import texts
from bot.telegram.keyboards import forget_keyboard, settings_keyboard
from bot.telegram.turn import Turn
from poetcore.text import Text

_LISTED = 10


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
    name, shared = turn.front.bot.username, await turn.service.shared()
    await turn.say(*texts.help_rows(name, in_group=not turn.is_private, shared=shared))
