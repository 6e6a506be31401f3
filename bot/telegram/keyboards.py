"""The buttons under messages. Each holds an action and an id, so none needs the bot's memory."""

from collections.abc import Iterator
from enum import StrEnum
from typing import NamedTuple

from telegram import InlineKeyboardButton, InlineKeyboardMarkup, Message

from bot import texts
from bot.language import translate
from poetcore.prosody.books import PINGSHUI, XINYUN
from poetcore.prosody.forms import FORMS
from poetcore.text import Text
from worker.jobs import Outcome
from worker.store.chats import ChatSettings

SETTINGS: dict[str, dict[str, str]] = {
    "form": {name: name for name in FORMS},
    "script": {"simplified": "简体", "traditional": "繁體"},
    "book": {PINGSHUI: PINGSHUI, XINYUN: XINYUN},
    "reply": {"card": Text("Card"), "text": Text("Text only")},
}


class Action(StrEnum):
    VOTE = "vote"
    AGAIN = "again"
    FORM = "form"
    LINE = "line"
    WHY = "why"
    MEND = "mend"
    SET = "set"
    FORGET = "forget"


class Offer(NamedTuple):
    """What the button under a faulty check holds."""

    book: str
    person: str  # who asked for the check


Key = tuple[str, Action, str]  # its label, and what pressing it sends


def _keyboard(rows: list[list[Key]], language: str) -> InlineKeyboardMarkup:
    return InlineKeyboardMarkup(
        [
            [
                InlineKeyboardButton(translate(label, language), callback_data=f"{action}:{data}")
                for label, action, data in row
            ]
            for row in rows
            if row
        ]
    )


def poem_keyboard(outcome: Outcome) -> InlineKeyboardMarkup | None:
    if not outcome.poem:
        return None
    id_, votes, form = outcome.id, outcome.votes, outcome.request.next_form()
    reasons = [(label, Action.VOTE, f"{id_}:-1:{name}") for name, label in texts.REASONS.items()]
    thumbs = [
        (f"{face} {count or ''}".strip(), Action.VOTE, f"{id_}:{value}")
        for face, count, value in (("👍", votes.up, 1), ("👎", votes.down, -1))
    ]
    is_mended = outcome.request.mend  # mending it again would seldom give another poem
    another = [] if is_mended else [(Text("Another"), Action.AGAIN, id_)]
    rows: list[list[Key]] = [
        [] if is_mended and not outcome.poem.changes else list(thumbs),
        list(reasons) if votes.down else [],
        [*another, (Text("Why this?"), Action.WHY, id_)],
        [(f"✎{n}", Action.LINE, f"{id_}:{n}") for n in range(1, len(outcome.poem.lines) + 1)],
    ]
    if form != outcome.poem.form:
        rows[2].insert(1, (Text("As {form}", form=form), Action.FORM, id_))
    return _keyboard(rows, outcome.origin.language)


def settings_keyboard(settings: ChatSettings, language: str) -> InlineKeyboardMarkup:
    chosen = settings.habits._asdict() | {"reply": settings.reply}
    rows = [
        [
            (
                ("✓ " if value == chosen[name] else "") + translate(label, language),
                Action.SET,
                f"{name}:{value}",
            )
            for value, label in options.items()
        ]
        for name, options in SETTINGS.items()
    ]
    return _keyboard(rows, language)


def forget_keyboard(person: str, language: str) -> InlineKeyboardMarkup:
    return _keyboard([[(Text("Yes, erase them"), Action.FORGET, person)]], language)


def mend_keyboard(offer: Offer, language: str) -> InlineKeyboardMarkup:
    return _keyboard([[(Text("Mend it"), Action.MEND, ":".join(offer))]], language)


def _data_in(message: Message, wanted: Action) -> Iterator[str]:
    rows = message.reply_markup.inline_keyboard if message.reply_markup else ()
    sent = (str(button.callback_data).partition(":") for row in rows for button in row)
    return (data for action, _, data in sent if action == wanted)


def poem_shown_in(message: Message) -> str | None:
    """The id of the poem in one of the bot's messages."""
    return next(_data_in(message, Action.WHY), None)


def offer_in(message: Message) -> Offer | None:
    """The offer to mend in one of the bot's checks."""
    is_ours = message.from_user and message.from_user.id == message.get_bot().id
    data = next(_data_in(message, Action.MEND), None)
    return Offer(*data.split(":")) if is_ours and data else None
