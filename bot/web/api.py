"""The routes under /api that anyone may use. openapi.yaml describes them."""

import math
import secrets
from dataclasses import asdict, replace

from aiohttp import web

from bot import texts
from bot.language import language_of, translate
from bot.service import Service
from bot.web.bodies import AgainBody, MendBody, PoemBody, TextBody, Uploads, VoteBody, json_body
from bot.web.visitors import Visitors
from poetcore.errors import InputError
from poetcore.reading.pasted import read_poem, read_verse
from poetcore.request import Request, read_photo
from poetcore.text import Text
from worker.jobs import WEB_SCOPE, Origin, Outcome

MAX_WAIT_SECONDS = 60
POEM_PATH = "/api/poems/{id:[A-Za-z0-9_-]+}"


def language_in(request: web.Request) -> str:
    return language_of(request.headers.get("Accept-Language", ""))


def _outcome_json(outcome: Outcome, language: str) -> dict[str, object]:
    shown: dict[str, object] = {"id": outcome.id, "status": outcome.status}
    if not (poem := outcome.poem):
        error = {"error": translate(outcome.error, language)} if outcome.error else {}
        return shown | {"title": None, "lines": []} | error
    notes = [asdict(note) | {"text": translate(note.text, language)} for note in poem.notes]
    changes = [asdict(own) | {"text": translate(own.text, language)} for own in poem.changes]
    extras = {
        "notes": notes,
        "changes": changes,
        "mended": outcome.request.mend,
        "pinyin": outcome.pinyin,
        "votes": asdict(outcome.votes),
    }
    # Anyone with the id can read this, and the intent holds the words that were typed.
    return shown | {k: v for k, v in poem.as_dict().items() if k != "intent"} | extras


def _on_the_web(outcome: Outcome | None) -> Outcome:
    if not outcome or outcome.origin.scope != WEB_SCOPE:
        raise web.HTTPNotFound(text=texts.NO_SUCH_POEM)
    return outcome


class Api:
    def __init__(self, service: Service, visitors: Visitors) -> None:
        self._service, self._visitors = service, visitors
        self._uploads = Uploads(service.memory)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/api/poems", self._submit),
            web.get(POEM_PATH, self._poem),
            web.get(f"{POEM_PATH}/card", self._card),
            web.post(f"{POEM_PATH}/again", self._again),
            web.post(f"{POEM_PATH}/votes", self._vote),
            web.post("/api/mend", self._mend),
            web.post("/api/check", self._check),
            web.post("/api/segment", self._segment),
            web.get("/api/privacy", self._privacy),
        ]

    async def _outcome(self, request: web.Request) -> Outcome:
        return _on_the_web(await self._service.queue.outcome(request.match_info["id"]))

    async def _accept(
        self, request: web.Request, wanted: Request, card: bool, from_photo: bool
    ) -> web.Response:
        language = language_in(request)
        async with self._visitors.asking(request) as (author, address):
            origin = Origin(WEB_SCOPE, "web", author, language, card, from_photo, address=address)
            await self._service.submit(id_ := secrets.token_hex(15), wanted, origin)
        return web.json_response({"id": id_}, status=202, headers={"Location": f"/api/poems/{id_}"})

    async def _submit(self, request: web.Request) -> web.Response:
        async with self._uploads.read(request, PoemBody) as (body, photo):
            options = body.model_dump(exclude={"theme", "card"})
            wanted = Request.of(body.theme, photo=photo, **options)
            return await self._accept(request, wanted, body.card, photo is not None)

    async def _again(self, request: web.Request) -> web.Response:
        async with self._uploads.read(request, AgainBody) as (body, photo):
            earlier = await self._outcome(request)
            if not earlier.poem:
                raise web.HTTPNotFound(text=texts.NO_SUCH_POEM)
            wanted = earlier.request.again(earlier.poem, **body.model_dump(exclude={"card"}))
            wanted = replace(wanted, photo=read_photo(photo) if photo and body.card else None)
            return await self._accept(request, wanted, body.card, earlier.origin.from_photo)

    async def _mend(self, request: web.Request) -> web.Response:
        body = await json_body(request, MendBody)
        wanted = Request.mending(**body.model_dump(exclude={"card"}))
        return await self._accept(request, wanted, body.card, from_photo=False)

    async def _poem(self, request: web.Request) -> web.Response:
        try:
            wait = float(request.query.get("wait") or 0)
        except ValueError:
            wait = math.nan
        if not wait >= 0:
            raise InputError("wait must be a number of seconds, from 0 up.")
        outcome = await self._service.wait(request.match_info["id"], min(wait, MAX_WAIT_SECONDS))
        shown = _outcome_json(found := _on_the_web(outcome), language_in(request))
        if place := not found.poem and await self._service.queue.place(found.id):
            is_taken = await self._service.queue.is_being_written(found.id)
            shown |= {"place": place, "writing": is_taken}
        return web.json_response(shown)

    async def _card(self, request: web.Request) -> web.Response:
        if not (card := await self._service.queue.card((await self._outcome(request)).id)):
            raise web.HTTPNotFound(text=Text("This poem has no card, or its card has expired."))
        return web.Response(
            body=card, content_type="image/jpeg", headers={"Cache-Control": "no-store"}
        )

    async def _vote(self, request: web.Request) -> web.Response:
        body, outcome = await json_body(request, VoteBody), await self._outcome(request)
        if body.reason and body.value != -1:
            raise InputError("Only a vote of -1 has a reason.")
        # Only whoever asked for a web poem has its id, so it has one voter, however many requests.
        voter = outcome.origin.author
        ballot = await self._service.votes.cast(
            outcome.id, WEB_SCOPE, voter, body.value, body.reason
        )
        if not ballot:
            raise web.HTTPNotFound(text=texts.NO_SUCH_POEM)
        return web.json_response({"value": ballot.value, **asdict(ballot.tally)})

    async def _check(self, request: web.Request) -> web.Response:
        body = await json_body(request, TextBody)
        [report] = self._service.reader.check([read_poem(body.text)], body.book)
        shown = report.as_dict()
        for fields, found in zip(shown["findings"], report.findings, strict=True):
            fields["explanation"] = translate(found.explanation, language_in(request))
        return web.json_response(shown)

    async def _segment(self, request: web.Request) -> web.Response:
        body = await json_body(request, TextBody)
        [words] = self._service.reader.segment([read_verse(body.text)])
        return web.json_response({"words": words})

    async def _privacy(self, request: web.Request) -> web.Response:
        shared = await self._service.shared()
        notice = translate(texts.NOTICES[shared], language_in(request))
        return web.json_response({"shared": shared, "notice": notice})
