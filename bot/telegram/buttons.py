"""Answers button presses. A client can send any data, so each part of it is checked."""

from contextlib import suppress
from dataclasses import replace

from redis.exceptions import RedisError
from telegram import CallbackQuery, InlineKeyboardMarkup, MaybeInaccessibleMessage, Message, Update
from telegram.error import RetryAfter, TelegramError

from bot import texts
from bot.language import translate
from bot.telegram import asking, checking
from bot.telegram.connection import seconds_to_wait
from bot.telegram.keyboards import SETTINGS, Action, offer_in, poem_keyboard, settings_keyboard
from bot.telegram.messages import destination_of
from bot.telegram.turn import Front, Turn
from poetcore.errors import InputError
from poetcore.poem import Poem
from poetcore.text import Text
from worker.jobs import BusyError, Outcome, Reason

_DOUBLE_TAP_SECONDS = 2
_VOTED = {
    1: Text("👍 Thank you!"),
    -1: Text("👎 Noted. What was wrong? Tap a reason."),
    0: Text("Vote taken back."),
}
_WRITING = Text("Writing…")
_UNKNOWN = Text("This button no longer works.")


async def _toast(query: CallbackQuery, text: str) -> None:
    with suppress(TelegramError):  # a late answer is refused, and the press stands regardless
        await query.answer(text)


async def _is_double_tap(turn: Turn, *button: object) -> bool:
    tap = turn.service.queue.keyed_hash("tap", turn.person, *button)
    return not await turn.service.duties.take(tap, turn.key, _DOUBLE_TAP_SECONDS)


class Buttons:
    def __init__(self, front: Front) -> None:
        self._front = front
        # By chat and message.
        self._to_show: dict[tuple[int, int], InlineKeyboardMarkup | None] = {}

    async def press(self, update: Update, _: object) -> None:
        if not (query := update.callback_query) or not (message := query.message):
            return
        key = self._front.service.queue.keyed_hash("press", query.id)
        to = destination_of(message, query.from_user)
        turn = await self._front.turn(key, message.chat, to, query.from_user)
        try:
            said = await self._act(turn, message, (query.data or "").split(":"))
        except (InputError, BusyError) as error:
            said = Text.of(error)
        self._front.background.start(_toast(query, translate(said, turn.language)))

    async def _act(self, turn: Turn, message: MaybeInaccessibleMessage, data: list[str]) -> str:
        match data:
            case [Action.FORGET, person]:
                return await self._forget(turn, person)
            case [Action.SET, name, value] if value in SETTINGS.get(name, ()):
                turn.require_allowed()
                return await self._set(turn, name, value)
            case [Action.MEND, *_]:
                turn.require_allowed()
                return await self._mend(turn, message)
            case [action, id_, *details]:
                turn.require_allowed()
                if (outcome := await asking.shown_here(turn, id_)) and outcome.poem:
                    return await self._on_poem(turn, outcome, outcome.poem, [action, *details])
                return texts.NO_SUCH_POEM
        return _UNKNOWN

    async def _mend(self, turn: Turn, message: MaybeInaccessibleMessage) -> str:
        """The offer is read from the message, which a client cannot change."""
        if not (isinstance(message, Message) and (offer := offer_in(message))):
            return Text("I can no longer read this check. Send /mend with the poem.")
        if await _is_double_tap(turn, message.chat_id, message.message_id):
            return ""
        await checking.mend_checked(turn, message, offer)
        return _WRITING

    async def _on_poem(self, turn: Turn, outcome: Outcome, poem: Poem, data: list[str]) -> str:
        asked = outcome.request
        if data[0] != Action.VOTE and await _is_double_tap(turn, outcome.id, *data):
            return ""
        match data:
            case [Action.VOTE, "1" | "-1" as value]:
                return await self._vote(turn, outcome, int(value), None)
            case [Action.VOTE, "-1", reason] if reason in list(Reason):
                return await self._vote(turn, outcome, -1, Reason(reason))
            case [Action.WHY]:
                [report] = turn.service.reader.check([poem.lines], poem.book)
                await turn.say(*texts.why_rows(outcome, report))
                return ""
            case [Action.AGAIN]:
                request = asked.again(poem)
            case [Action.FORM]:
                request = asked.again(poem, form=asked.next_form())
            case [Action.LINE, line] if line in list("12345678"):
                request = asked.again(poem, line=int(line))
            case _:
                return _UNKNOWN
        await asking.again(turn, outcome, request)
        return _WRITING

    async def _vote(self, turn: Turn, outcome: Outcome, value: int, reason: Reason | None) -> str:
        scope = turn.settings.scope
        ballot = await turn.service.votes.cast(
            outcome.id, scope, turn.person, value, reason, turn.key
        )
        if not ballot:
            return texts.NO_SUCH_POEM
        self._show(turn, poem_keyboard(replace(outcome, votes=ballot.tally)))
        return Text("Noted. Thank you!") if reason else _VOTED[ballot.value]

    async def _set(self, turn: Turn, name: str, value: str) -> str:
        await turn.require_admin()
        await turn.service.chats.set(turn.settings.scope, name, value)
        settings = await turn.service.chats.settings(turn.settings.scope)
        self._show(turn, settings_keyboard(settings, turn.language))
        return Text("Saved.")

    async def _forget(self, turn: Turn, person: str) -> str:
        if person != turn.person:
            # Anonymous admins ask as the group, and press as themselves.
            if person != turn.service.person_key(turn.chat.id):
                return Text("That button is someone else's. Send /forget for your own.")
            await turn.require_admin()
        if await turn.service.outbox.has_answered(turn.key):
            return ""  # delivered again, it would erase what they have asked for since
        await turn.service.archive.forget(person)
        if person == turn.person:  # a private chat has its person's id
            await turn.service.chats.clear(turn.service.chat_key(turn.sender))
        self._show(turn, None)
        await turn.say(Text("Erased: your requests, poems and votes."))
        return ""

    def _show(self, turn: Turn, buttons: InlineKeyboardMarkup | None) -> None:
        place = turn.to.chat_id, turn.to.message_id
        if place not in self._to_show:
            self._front.background.start(self._edit_until_shown(place))
        self._to_show[place] = buttons

    async def _edit_until_shown(self, place: tuple[int, int]) -> None:
        """Edits count against the chat's rate, so a run of presses is merged into few."""
        shown: object = ...
        pace, chat = self._front.service.pace, self._front.service.chat_key(place[0])
        try:
            while self._to_show[place] is not shown:
                await pace.wait_for_turn(chat, is_group=place[0] < 0, kind="edit")
                buttons = self._to_show[place]
                try:
                    await self._front.bot.edit_message_reply_markup(*place, reply_markup=buttons)
                except RetryAfter as error:
                    await pace.pause(chat, seconds_to_wait(error))
                    continue
                except TelegramError:
                    pass  # unchanged, deleted or unreachable: the next press tries again
                shown = buttons
        except RedisError:
            pass  # likewise
        finally:
            del self._to_show[place]
