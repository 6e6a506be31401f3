"""The aiohttp application: the page, the probes, and errors as JSON."""

from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler
from redis.exceptions import RedisError

from bot.service import Service
from bot.settings import Settings
from bot.web.api import Api
from poetcore.errors import InputError
from poetcore.request import MAX_PHOTO_BYTES, PHOTO_TOO_LARGE
from worker.jobs import BusyError

_STATIC = Path(__file__).parent / "static"
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src blob: data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
}


@web.middleware
async def _errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except InputError as error:
        status, message = 400, str(error)
    except BusyError as error:
        status, message = 503, str(error)
    except RedisError:
        status, message = 503, "The store is not answering. Please try again shortly."
    except web.HTTPRequestEntityTooLarge:
        is_upload = request.content_type == "multipart/form-data"
        status, message = 413, PHOTO_TOO_LARGE if is_upload else "The text is too long."
    except web.HTTPClientError as error:
        status, message = error.status, error.text or error.reason
    return web.json_response({"error": message}, status=status)


async def _add_headers(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


def create_web_app(service: Service, settings: Settings) -> web.Application:
    async def page(_: web.Request) -> web.FileResponse:
        return web.FileResponse(_STATIC / "index.html")

    async def healthy(_: web.Request) -> web.Response:
        return web.json_response({"status": "ok"})

    async def ready(_: web.Request) -> web.Response:
        if (await service.queue.load()).workers:
            return web.json_response({"status": "ready"})
        return web.json_response({"error": "No worker has its model yet."}, status=503)

    async def metrics(_: web.Request) -> web.Response:
        load, totals = await service.queue.load(), await service.votes.statistics()
        rows = [
            ("poetbot_workers", "gauge", load.workers),
            ("poetbot_open_jobs", "gauge", load.open_jobs),
            ("poetbot_poems_total", "counter", totals.poems),
            ("poetbot_failures_total", "counter", totals.failed),
        ]
        text = "".join(f"# TYPE {name} {kind}\n{name} {value}\n" for name, kind, value in rows)
        return web.Response(text=text)

    app = web.Application(
        middlewares=[_errors_as_json], client_max_size=MAX_PHOTO_BYTES + 64 * 1024
    )
    app.on_response_prepare.append(_add_headers)
    app.add_routes(
        [
            web.get("/", page),
            web.static("/static", _STATIC),
            web.get("/healthz", healthy),
            web.get("/readyz", ready),
            web.get("/metrics", metrics),
            *Api(service, settings).routes(),
        ]
    )
    return app
