"""Puts the Telegram bot together: updates come in by polling or a webhook, and replies go out."""

import asyncio
import logging
import time
from contextlib import aclosing, suppress

from aiohttp import web
from redis.exceptions import RedisError

from bot.service import Service, keep_running
from bot.settings import Settings
from bot.telegram.background import Background
from bot.telegram.connection import create_bot, until_answered
from bot.telegram.delivery import Delivery
from bot.telegram.fetching import Fetcher
from bot.telegram.handlers import publish_menus
from bot.telegram.intake import Intake
from bot.telegram.polling import Poller
from bot.telegram.turn import Front
from bot.telegram.webhook import Webhook

_FLUSH_SECONDS = 3

log = logging.getLogger(__name__)


class TelegramBot:
    def __init__(self, service: Service, settings: Settings) -> None:
        bot = create_bot(settings)
        self._front = Front(service, bot, Background(), Fetcher(service, bot), settings.chats)
        self._intake = Intake(self._front)
        self._webhook = Webhook(bot, self._intake, settings) if settings.webhook_url else None
        self._connected = asyncio.Event()

    def routes(self) -> list[web.RouteDef]:
        return [self._webhook.route()] if self._webhook else []

    async def send(self) -> None:
        """Sends replies and downloads pictures, until it is cancelled."""
        application, bot = self._intake.application, self._front.bot
        delivery, fetcher = Delivery(self._front.service, bot), self._front.fetcher
        try:
            await until_answered(application.initialize)
            async with aclosing(self._front.background), aclosing(delivery), aclosing(fetcher):
                self._front.background.start(publish_menus(bot))
                self._connected.set()
                async with asyncio.TaskGroup() as loops:
                    loops.create_task(keep_running(fetcher.step))
                    await keep_running(delivery.step)
        finally:
            await application.shutdown()
            await bot.shutdown()

    async def listen(self) -> None:
        """Takes updates, until it is cancelled."""
        await self._connected.wait()
        if self._webhook:
            await self._webhook.register()
        log.info("The bot @%s is listening.", self._front.bot.username)
        await (asyncio.Event().wait() if self._webhook else Poller(self._front, self._intake).run())

    async def flush(self) -> None:
        """On the way out, give the last poems a moment to be sent."""
        end = time.monotonic() + _FLUSH_SECONDS * self._connected.is_set()
        with suppress(RedisError):
            while time.monotonic() < end and (await self._front.service.queue.load()).unsent:  # noqa: ASYNC110
                await asyncio.sleep(0.05)
