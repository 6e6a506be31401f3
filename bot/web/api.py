"""The routes under /api. docs/service.md describes them."""

import hmac
import math
import secrets
from dataclasses import asdict
from typing import Annotated, TypeVar

from aiohttp import web
from aiohttp.http_exceptions import HttpProcessingError
from pydantic import BaseModel, Field, StrictInt, ValidationError

from bot.service import Service
from bot.settings import Settings
from poetcore.errors import InputError
from poetcore.prosody.books import DEFAULT_BOOK
from poetcore.reading.pasted import read_poem, read_verse
from poetcore.request import Request
from worker.jobs import WEB_SCOPE, Origin, Outcome
from worker.store.layout import ALL_SCOPES

MAX_WAIT_SECONDS = 60
_MAX_JSON_BYTES = 64 * 1024

Body = TypeVar("Body", bound=BaseModel)
Seed = Annotated[int, Field(lt=2**63)]


class _PoemBody(BaseModel):
    """But for the theme, the fields are named as `Request.of` names them."""

    theme: str | None = None
    form: str | None = None
    seed: Seed | None = None
    acrostic: str | None = None
    first_line: str | None = None
    poem: str | None = None
    rewrite: int | None = None
    book: str | None = None
    rhyme: str | None = None
    script: str | None = None


class _RewriteBody(BaseModel):
    line: StrictInt
    seed: Seed | None = None


class _VoteBody(BaseModel):
    value: Annotated[StrictInt, Field(ge=-1, le=1)]


class _TextBody(BaseModel):
    text: str
    book: str = DEFAULT_BOOK


def _validated(model: type[Body], data: bytes | dict[str, object]) -> Body:
    try:
        if isinstance(data, bytes):
            return model.model_validate_json(data.removeprefix(b"\xef\xbb\xbf"))
        return model.model_validate(data)
    except ValidationError as error:
        wrong = (": ".join([*map(str, found["loc"]), found["msg"]]) for found in error.errors())
        raise InputError("; ".join(wrong) + ".") from error


async def _json_body(request: web.Request, model: type[Body]) -> Body:
    return _validated(model, await request.clone(client_max_size=_MAX_JSON_BYTES).read())


async def _form_body(request: web.Request) -> tuple[_PoemBody, bytes | None]:
    try:
        fields: dict[str, object] = dict(await request.post())
    except (ValueError, LookupError, RuntimeError, HttpProcessingError) as error:
        raise InputError("The form data is malformed, or its text is not UTF-8.") from error
    photo = fields.pop("photo", None)
    body = _validated(_PoemBody, {name: value for name, value in fields.items() if value != ""})
    if isinstance(photo, web.FileField):
        with photo.file:
            return body, photo.file.read()
    if photo and isinstance(photo, str):
        raise InputError("photo must be a file upload, not text.")
    # A form with no file chosen sends an empty part.
    return body, bytes(photo) if photo and isinstance(photo, bytes | bytearray) else None


def _outcome_json(outcome: Outcome) -> dict[str, object]:
    shown: dict[str, object] = {
        "id": outcome.id,
        "status": outcome.status,
        "title": None,
        "lines": [],
    }
    if outcome.poem:
        return shown | outcome.poem.as_dict() | {"votes": asdict(outcome.votes)}
    return shown | ({"error": outcome.error} if outcome.error else {})


class Api:
    def __init__(self, service: Service, settings: Settings) -> None:
        self._service, self._admin_token = service, settings.admin_token

    def routes(self) -> list[web.RouteDef]:
        poem = "/api/poems/{id:[A-Za-z0-9_-]+}"
        return [
            web.post("/api/poems", self._submit),
            web.get(poem, self._poem),
            web.post(f"{poem}/rewrites", self._rewrite),
            web.post(f"{poem}/votes", self._vote),
            web.get("/api/stats", self._stats),
            web.post("/api/check", self._check),
            web.post("/api/segment", self._segment),
        ]

    async def _submit(self, request: web.Request) -> web.Response:
        if request.content_type == "multipart/form-data":
            body, photo = await _form_body(request)
        else:
            body, photo = await _json_body(request, _PoemBody), None
        options = body.model_dump(exclude={"theme"})
        return await self._accept(Request.of(body.theme, photo=photo, **options))

    async def _rewrite(self, request: web.Request) -> web.Response:
        body = await _json_body(request, _RewriteBody)
        outcome = await self._service.queue.outcome(request.match_info["id"])
        if not outcome or outcome.scope != WEB_SCOPE or not outcome.poem:
            raise web.HTTPNotFound(text="There is no such poem.")
        return await self._accept(Request.rewriting(outcome.poem, body.line, seed=body.seed))

    async def _accept(self, wanted: Request) -> web.Response:
        id_ = secrets.token_urlsafe(15)
        await self._service.submit(id_, wanted, Origin(WEB_SCOPE, channel="web"))
        return web.json_response({"id": id_}, status=202, headers={"Location": f"/api/poems/{id_}"})

    async def _poem(self, request: web.Request) -> web.Response:
        try:
            wait = float(request.query.get("wait") or 0)
        except ValueError:
            wait = math.nan
        if not wait >= 0:
            raise InputError("wait must be a number of seconds, from 0 up.")
        outcome = await self._service.wait(request.match_info["id"], min(wait, MAX_WAIT_SECONDS))
        if not outcome or outcome.scope != WEB_SCOPE:
            raise web.HTTPNotFound(text="There is no such poem.")
        return web.json_response(_outcome_json(outcome))

    async def _vote(self, request: web.Request) -> web.Response:
        body = await _json_body(request, _VoteBody)
        # Only whoever asked for a web poem has its id, so it has one voter, however many requests.
        ballot = await self._service.votes.cast(
            request.match_info["id"], WEB_SCOPE, "web", body.value
        )
        if not ballot:
            raise web.HTTPNotFound(text="There is no such poem.")
        return web.json_response({"value": ballot.value, **asdict(ballot.tally)})

    async def _stats(self, request: web.Request) -> web.Response:
        scope = WEB_SCOPE
        if (given := request.headers.get("Authorization", "")).startswith("Bearer "):
            wanted = self._admin_token and f"Bearer {self._admin_token.get_secret_value()}".encode()
            if not wanted or not hmac.compare_digest(given.encode(errors="replace"), wanted):
                raise web.HTTPUnauthorized(text="That is not POETBOT_ADMIN_TOKEN.")
            scope = ALL_SCOPES
        figures = await self._service.votes.statistics(scope)
        return web.json_response({"scope": scope, **figures.as_dict()})

    async def _check(self, request: web.Request) -> web.Response:
        body = await _json_body(request, _TextBody)
        [report] = self._service.reader.check([read_poem(body.text)], body.book)
        return web.json_response(report.as_dict())

    async def _segment(self, request: web.Request) -> web.Response:
        body = await _json_body(request, _TextBody)
        return web.json_response(
            {"words": self._service.reader.segment([read_verse(body.text)])[0]}
        )
