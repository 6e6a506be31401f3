"""Receives updates that Telegram posts. It posts one again until the answer is 200."""

import hmac

from aiohttp import web
from telegram import Bot
from telegram.error import BadRequest

from bot.settings import WEBHOOK_PATH, Settings
from bot.telegram.connection import UPDATE_KINDS, until_answered
from bot.telegram.intake import Intake
from poetcore.errors import InputError

_MAX_UPDATE_BYTES = 1024 * 1024
_CONNECTIONS = 100  # the most that Telegram will open


class Webhook:
    def __init__(self, bot: Bot, intake: Intake, settings: Settings) -> None:
        self._bot, self._intake = bot, intake
        self._url, self._secret = settings.webhook_address, settings.webhook_secret
        self.is_open = False

    def route(self) -> web.RouteDef:
        return web.post(WEBHOOK_PATH, self._receive)

    async def register(self) -> None:
        async def ask() -> None:
            try:
                await self._bot.set_webhook(
                    self._url, None, _CONNECTIONS, UPDATE_KINDS, secret_token=self._secret
                )
            except BadRequest as error:
                raise InputError(f"Telegram refused POETBOT_WEBHOOK_URL: {error}") from None

        self.is_open = True
        await until_answered(ask)

    async def _receive(self, request: web.Request) -> web.Response:
        """The application turns a RedisError into 503."""
        given = request.headers.get("X-Telegram-Bot-Api-Secret-Token", "")
        if not hmac.compare_digest(given.encode(errors="replace"), self._secret.encode()):
            raise web.HTTPForbidden
        if not self.is_open:
            return web.Response(status=503)
        try:
            fields = await request.clone(client_max_size=_MAX_UPDATE_BYTES).json()
        except (ValueError, LookupError, web.HTTPRequestEntityTooLarge):
            fields = None
        if update := self._intake.read(fields):
            await self._intake.take(update)
        return web.Response()
