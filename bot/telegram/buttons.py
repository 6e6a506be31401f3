"""The 👍 and 👎 buttons."""

import asyncio
import re
from contextlib import suppress

from telegram import Bot, CallbackQuery, InlineKeyboardButton, InlineKeyboardMarkup, Message, Update
from telegram.error import RetryAfter, TelegramError

from bot import texts
from bot.service import Service
from bot.telegram.background import Background, seconds_to_wait
from worker.jobs import Tally

_VOTE = re.compile(r"vote:([\w-]+):(1|-1)", re.ASCII)
_EDIT_SECONDS = 1


def vote_buttons(poem: str, tally: Tally) -> InlineKeyboardMarkup:
    return InlineKeyboardMarkup.from_row(
        [
            InlineKeyboardButton(
                f"{face} {count or ''}".strip(), callback_data=f"vote:{poem}:{value}"
            )
            for face, count, value in (("👍", tally.up, 1), ("👎", tally.down, -1))
        ]
    )


def poem_shown_in(message: Message) -> str | None:
    """The id of the poem in one of the bot's messages, which its buttons carry."""
    rows = message.reply_markup.inline_keyboard if message.reply_markup else ()
    matches = (_VOTE.fullmatch(str(button.callback_data)) for row in rows for button in row)
    return next((match[1] for match in matches if match), None)


async def _toast(query: CallbackQuery, text: str) -> None:
    with suppress(TelegramError):  # a late answer is refused, and the vote stands regardless
        await query.answer(text)


class Voting:
    def __init__(self, service: Service, background: Background) -> None:
        self._service, self._background = service, background
        self._to_show: dict[tuple[int, int], InlineKeyboardMarkup] = {}  # by chat and message

    async def press(self, update: Update, _: object) -> None:
        query, queue = update.callback_query, self._service.queue
        if not query:
            return
        # A client can send any data, so the vote counts only if this chat has that poem.
        match, message, ballot = _VOTE.fullmatch(query.data or ""), query.message, None
        if match and message:
            ballot = await self._service.votes.cast(
                match[1],
                self._service.chat_scope(message.chat.id),
                queue.keyed_hash("person", query.from_user.id),
                int(match[2]),
                press=queue.keyed_hash("press", query.id),
            )
            if ballot:
                place = message.chat.id, message.message_id
                if place not in self._to_show:
                    self._background.start(self._show_counts(query.get_bot(), place))
                self._to_show[place] = vote_buttons(match[1], ballot.tally)
        text = texts.VOTED[ballot.value] if ballot else texts.NO_SUCH_POEM
        self._background.start(_toast(query, text))

    async def _show_counts(self, bot: Bot, place: tuple[int, int]) -> None:
        """Edits count against the chat's rate, so a run of votes is merged into few."""
        shown = None
        try:
            while (buttons := self._to_show[place]) != shown:
                try:
                    await bot.edit_message_reply_markup(*place, reply_markup=buttons)
                except RetryAfter as error:
                    await asyncio.sleep(seconds_to_wait(error))
                    continue
                except TelegramError:
                    pass  # unchanged, deleted or unreachable: the next vote tries again
                shown = buttons
                await asyncio.sleep(_EDIT_SECONDS)
        finally:
            del self._to_show[place]
