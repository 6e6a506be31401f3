"""The aiohttp application: the page, the probes, and errors as JSON."""

from functools import cache
from pathlib import Path

import yaml
from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from redis.exceptions import RedisError

from bot.language import translate
from bot.service import Service
from bot.settings import Settings
from bot.web.admin import AdminApi
from bot.web.api import Api, language_in
from bot.web.bodies import MAX_UPLOAD_BYTES
from bot.web.metrics import Metrics
from bot.web.sites import own_site_only
from bot.web.visitors import TooFastError, Visitors
from poetcore.errors import InputError
from poetcore.request import PHOTO_TOO_LARGE
from poetcore.text import Text
from worker.jobs import BusyError, TooManyError

_STATIC = Path(__file__).parent / "static"
_DAMAGED = Text("The body is damaged: it does not match its Content-Encoding or its length.")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src blob: data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",  # with no-referrer, a browser may hide our own Origin
}


@cache
def _openapi() -> object:
    return yaml.safe_load(Path(__file__).with_name("openapi.yaml").read_bytes())


@web.middleware
async def _errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    wait = 5
    try:
        return await handler(request)
    except InputError as error:
        status, message = 400, Text.of(error)
    except TooFastError as error:
        status, message, wait = 429, Text.of(error), error.seconds
    except BusyError as error:
        status, message = 429 if isinstance(error, TooManyError) else 503, Text.of(error)
    except RedisError:
        status, message = 503, Text("The store is not answering. Please try again shortly.")
    except web.RequestPayloadError:
        status, message = 400, _DAMAGED
    except web.HTTPRequestEntityTooLarge:
        is_upload = request.content_type == "multipart/form-data"
        status, message = 413, PHOTO_TOO_LARGE if is_upload else Text("The text is too long.")
    except web.HTTPClientError as error:
        status, message = error.status, Text(error.text or error.reason)
    headers = {"Retry-After": str(wait)} if status in (429, 503) else None
    body = {"error": translate(message, language_in(request))}
    response = web.json_response(body, status=status, headers=headers)
    if request.content.exception():  # aiohttp would read on, log a fault and drop the connection
        request.content.feed_eof()
        response.force_close()
    return response


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


def create_web_app(
    service: Service, visitors: Visitors, admin_token: str, settings: Settings
) -> web.Application:
    admin = AdminApi(service, admin_token)

    async def page(request: web.Request) -> web.FileResponse:
        response = web.FileResponse(_STATIC / "index.html")
        visitors.give_cookie(request, response)
        return response

    async def dashboard(_: web.Request) -> web.FileResponse:
        return web.FileResponse(_STATIC / "dashboard.html")

    async def description(_: web.Request) -> web.Response:
        return web.json_response(_openapi())

    async def healthy(_: web.Request) -> web.Response:
        return web.json_response({"status": "ok"})

    async def ready(_: web.Request) -> web.Response:
        if (await service.queue.load()).workers:
            return web.json_response({"status": "ready"})
        return web.json_response({"error": "No worker has its model yet."}, status=503)

    async def metrics(request: web.Request) -> web.Response:
        figures = usage = None
        if admin.is_admin(request):
            figures = await service.statistics.totals(), await service.statistics.of()
            usage = await service.queue.llm_usage()
        body = generate_latest(Metrics(await service.queue.load(), figures, usage))
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    app = web.Application(
        middlewares=[_errors_as_json, own_site_only(settings)], client_max_size=MAX_UPLOAD_BYTES
    )
    app.on_response_prepare.append(_add_headers)
    app.add_routes(
        [
            web.get("/", page),
            web.get("/dashboard", dashboard),
            web.get("/openapi.json", description),
            web.static("/static", _STATIC),
            web.get("/healthz", healthy),
            web.get("/readyz", ready),
            web.get("/metrics", metrics),
            *Api(service, visitors).routes(),
            *admin.routes(),
        ]
    )
    return app
