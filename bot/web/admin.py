"""The routes under /api that reach across chats, and so need the admin token."""

import hmac

from aiohttp import web

from bot import texts
from bot.service import Service
from bot.web.api import POEM_PATH
from poetcore.errors import InputError
from poetcore.text import Text
from worker.jobs import WEB_SCOPE
from worker.store.statistics import DEFAULT_ROWS, MOST_ROWS


class AdminApi:
    def __init__(self, service: Service, token: str) -> None:
        self._service, self._token = service, token.encode()

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/api/stats", self._stats), web.delete(POEM_PATH, self._delete)]

    def _require_token(self, request: web.Request) -> None:
        given = request.headers.get("Authorization", "").removeprefix("Bearer ").strip()
        if not given or not hmac.compare_digest(given.encode(errors="replace"), self._token):
            raise web.HTTPUnauthorized(text=Text("That is not the admin token."))

    def is_admin(self, request: web.Request) -> bool:
        """False with no token, and an error with a wrong one. A proxy's Basic login is none."""
        if offered := request.headers.get("Authorization", "").startswith("Bearer"):
            self._require_token(request)
        return offered

    async def _stats(self, request: web.Request) -> web.Response:
        """Without a token, the web's own totals."""
        if not self.is_admin(request):
            figures = await self._service.statistics.of(WEB_SCOPE)
            return web.json_response({"scope": WEB_SCOPE} | figures.as_dict())
        rows = request.query.get("rows") or str(DEFAULT_ROWS)
        if not (rows.isdecimal() and len(rows) < 5 and 1 <= int(rows) <= MOST_ROWS):
            raise InputError(Text("rows must be a number from 1 to {most}.", most=MOST_ROWS))
        return web.json_response(
            {"scope": "all"} | await self._service.statistics.report(int(rows))
        )

    async def _delete(self, request: web.Request) -> web.Response:
        self._require_token(request)
        if not await self._service.archive.erase(request.match_info["id"]):
            raise web.HTTPNotFound(text=texts.NO_SUCH_POEM)
        return web.Response(status=204)
