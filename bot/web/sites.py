"""Refuses what another site makes a visitor's browser send."""

from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import urlsplit

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from bot.settings import WEBHOOK_PATH, Settings
from poetcore.text import Text

# A probe calls these by any name, and the webhook has a secret of its own.
_OPEN_PATHS = {"/healthz", "/readyz", WEBHOOK_PATH}
_LOCAL_DOMAINS = (".local", ".internal", ".home.arpa")
_FOREIGN_HOST = Text(
    "This service does not answer to that host name. "
    "Its operator can add the name to POETBOT_HOSTS."
)


def _host_of(url: str) -> str:
    with suppress(ValueError):
        return (urlsplit(url).hostname or "").removesuffix(".")
    return ""


def _is_our_host(name: str, settings: Settings) -> bool:
    """A site can point its own name at us, and so pass for our page. It cannot own any of these."""
    with suppress(ValueError):
        return bool(ip_address(name))
    if name in {*settings.public_hosts, settings.host.lower()} or _is_localhost(name):
        return True
    is_local = "." not in name or name.endswith(_LOCAL_DOMAINS)
    return is_local and not _is_localhost(settings.host)


def _is_localhost(name: str) -> bool:
    with suppress(ValueError):
        return ip_address(name).is_loopback
    return f".{name}".endswith(".localhost")


def _is_cross_site(request: web.Request, settings: Settings) -> bool:
    """A program sends neither header. Over plain HTTP, a browser may send only Origin."""
    headers = request.headers
    if site := headers.get("Sec-Fetch-Site"):
        is_link = request.method == "GET" and headers.get("Sec-Fetch-Mode") == "navigate"
        return site not in ("same-origin", "none") and not is_link
    if (origin := headers.get("Origin")) is None:
        return False
    is_same = origin.partition("://")[2].lower() == request.host.lower()
    return not is_same and _host_of(origin) not in settings.public_hosts  # a proxy may change Host


def own_site_only(settings: Settings) -> Middleware:
    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        if request.path not in _OPEN_PATHS:
            host = request.headers.get("Host")
            if host and not _is_our_host(_host_of(f"//{host}"), settings):
                raise web.HTTPForbidden(text=_FOREIGN_HOST)
            if _is_cross_site(request, settings):
                raise web.HTTPForbidden(text=Text("Requests from other sites are refused."))
        return await handler(request)

    return check
