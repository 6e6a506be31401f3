"""Tells who is asking for a poem, and holds each address to its limits."""

import hmac
import logging
import math
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cache
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import NamedTuple
from urllib.parse import urlsplit

from aiohttp import web

from bot.settings import Settings
from poetcore.text import Text
from worker.jobs import BusyError, TooManyError
from worker.store.addresses import Addresses
from worker.store.queue import Queue

_COOKIE = "visitor"
_YEAR = 365 * 24 * 3600
_PREFIX_BYTES = 7  # of IPv6, a provider commonly gives one customer a /56

Address = IPv4Address | IPv6Address

log = logging.getLogger(__name__)


class Visitor(NamedTuple):
    """Both are keyed hashes."""

    author: str
    address: str


class TooFastError(TooManyError):
    """An address has used its allowance of poems."""

    def __init__(self, seconds: float) -> None:
        message = "This address has asked for too many poems. Please try again in {minutes} min."
        super().__init__(Text(message, minutes=math.ceil(seconds / 60)))
        self.seconds = math.ceil(seconds)


def _parsed(text: str) -> Address | None:
    """Some proxies add the client's port."""
    with suppress(ValueError):
        is_bare = text.count(":") > 1 and not text.startswith("[")
        address = ip_address(text if is_bare else urlsplit(f"//{text}").hostname or "")
        return getattr(address, "ipv4_mapped", None) or address
    return None


@cache
def _warn_once_of_a_proxy() -> None:
    log.warning(
        "X-Forwarded-For was ignored. If a proxy of yours sent it, all its visitors share one "
        "address's limits until you set POETBOT_BEHIND_PROXY=true or POETBOT_PROXIES."
    )


def client_address(peer: str, forwarded: str, settings: Settings) -> Address:
    """Each proxy appends whom it heard from. The client may have made up what stands before."""

    def is_listed(address: Address) -> bool:
        return any(address in network for network in settings.proxies)

    address = _parsed(peer) or ip_address("::1")
    if settings.behind_proxy is None:
        is_near_proxy = address.is_loopback and bool(settings.public_hosts)
    else:
        is_near_proxy = settings.behind_proxy and not address.is_global
    if not (is_near_proxy or is_listed(address)):
        if forwarded:
            _warn_once_of_a_proxy()
        return address
    for hop in reversed(forwarded.split(",")):
        if not (sender := _parsed(hop.strip())):
            break
        if not is_listed(address := sender):
            break
    return address


class Visitors:
    def __init__(self, queue: Queue, addresses: Addresses, settings: Settings) -> None:
        self._hash, self._addresses, self._settings = queue.keyed_hash, addresses, settings

    def _signed(self, name: str) -> str:
        return f"{name}.{self._hash('cookie', name)}"

    def _cookie(self, request: web.Request) -> str | None:
        """Only if we signed it."""
        cookie = request.cookies.get(_COOKIE, "")
        name = cookie.partition(".")[0]
        is_ours = cookie.isascii() and hmac.compare_digest(cookie, self._signed(name))
        return cookie if is_ours else None

    def give_cookie(self, request: web.Request, response: web.StreamResponse) -> None:
        """It is not stored, and counts for nothing until its holder asks for a poem."""
        if not self._cookie(request):
            cookie = self._signed(secrets.token_urlsafe(15))
            response.set_cookie(_COOKIE, cookie, max_age=_YEAR, httponly=True, samesite="Lax")

    async def _author(self, request: web.Request, address: str) -> str:
        """Cookies are free, so beyond an address's first few, all count as the address itself."""
        if cookie := self._cookie(request):
            author = self._hash("visitor", ascii(cookie))
            if await self._addresses.admit(address, author):
                return author
        return self._hash("visitor", ascii(address))

    @asynccontextmanager
    async def asking(self, request: web.Request) -> AsyncIterator[Visitor]:
        """Takes one poem from the address's allowance, unless the queue then refuses it."""
        forwarded = ",".join(request.headers.getall("X-Forwarded-For", []))
        client = client_address(request.remote or "", forwarded, self._settings)
        address = self._hash("address", client.packed[:_PREFIX_BYTES].hex())
        if seconds := await self._addresses.spend(address):
            raise TooFastError(seconds)
        try:
            yield Visitor(await self._author(request, address), address)
        except BusyError:
            await self._addresses.spend(address, -1)
            raise
