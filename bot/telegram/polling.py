"""Polls Telegram for updates.

The library's own polling confirms an update as soon as it is in memory. This loop confirms one
only when what it asked for is in Redis.
"""

import asyncio
import secrets
import warnings
from contextlib import suppress
from typing import Any

from redis.exceptions import RedisError
from telegram import Chat, Update

from bot.service import keep_running
from bot.telegram.connection import UPDATE_KINDS, until_answered
from bot.telegram.intake import Intake
from bot.telegram.keyboards import Action
from bot.telegram.turn import Front

_POLL_SECONDS = 5
_DUTY, _DUTY_SECONDS = "polling", _POLL_SECONDS + 3
# Asked for the same offset any sooner, Telegram gives only the first update, which is the slow one.
_PATIENCE_SECONDS = 0.55


def _erases(update: Update) -> bool:
    query = update.callback_query
    return bool(query and query.data and query.data.startswith(Action.FORGET))


class Poller:
    """Telegram allows one poller for a token, so other front ends stand by."""

    def __init__(self, front: Front, intake: Intake) -> None:
        self._bot, self._duties, self._intake = front.bot, front.service.duties, intake
        self._name = secrets.token_hex(8)
        self._offset: int | None = None
        self._tasks: dict[int, asyncio.Task[None]] = {}  # by update, until it is confirmed

    async def run(self) -> None:
        warnings.filterwarnings("ignore", "Please use 'Bot.getUpdates'")
        await until_answered(self._bot.delete_webhook)  # polling is refused while one is set
        try:
            await keep_running(self._step)
        finally:
            for task in self._tasks.values():
                task.cancel()
            with suppress(RedisError):
                await self._duties.take(_DUTY, self._name, 0)

    async def _handle_after(self, earlier: list[asyncio.Task[None]], update: Update) -> None:
        for task in earlier:
            await task
        await self._intake.take(update)

    async def _fetch(self) -> list[dict[str, Any]]:
        """As JSON, because the library's own method fails a whole batch for one odd update."""
        if not await self._duties.take(_DUTY, self._name, _DUTY_SECONDS):
            await asyncio.sleep(0.5)
            return []
        asked = {"offset": self._offset, "timeout": _POLL_SECONDS, "allowed_updates": UPDATE_KINDS}
        return list(
            await self._bot.do_api_request("getUpdates", asked, read_timeout=3 * _POLL_SECONDS)
        )

    async def _step(self) -> None:
        """Each chat's updates are handled in order, and a slow one holds up no other chat.

        An erasure waits for every chat, so that nothing asked for before it is stored after it.
        """
        updates = await until_answered(self._fetch)
        latest: dict[Chat | None, asyncio.Task[None]] = {}
        tasks = {}
        for update in filter(None, map(self._intake.read, updates)):
            chat, id_ = update.effective_chat, update.update_id
            earlier = [task for other, task in latest.items() if other == chat or _erases(update)]
            tasks[id_] = latest[chat] = self._tasks.get(id_) or asyncio.create_task(
                self._handle_after(earlier, update)
            )
        self._tasks = tasks
        if tasks:  # Telegram answers at once while any is unconfirmed, so this also sets the pace
            await asyncio.wait(tasks.values(), timeout=_PATIENCE_SECONDS)
        failed = {
            id_: error for id_, task in tasks.items() if task.done() and (error := task.exception())
        }
        unfinished = (id_ for id_, task in tasks.items() if id_ in failed or not task.done())
        # With nothing left to confirm, no offset: after an idle week, ids start again at random.
        self._offset = next(unfinished, updates[-1]["update_id"] + 1 if updates else None)
        self._tasks = {id_: task for id_, task in tasks.items() if id_ not in failed}
        for error in failed.values():
            raise error
