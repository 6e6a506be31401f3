"""Decides whether a call to the large model is made at all, and keeps account of those that are."""

import asyncio
import logging
import threading
import time
from concurrent.futures import Future
from typing import Protocol

from poetcore.llm.breaker import Breaker
from poetcore.llm.server import Call, Cause, Reply, Server

MOST_AT_ONCE = 32
# The endpoint was at work, whatever became of the request. One user must not pause it for all.
_SIGNS_OF_LIFE = (None, Cause.REFUSED, Cause.REJECTED)

log = logging.getLogger(__name__)


class Meter(Protocol):
    def admit(self) -> bool:
        """Count a call, or return False if no more may be made."""

    def record(self, reply: Reply) -> None:
        """Count its tokens. This runs on the call's own thread."""


def _not_made(cause: Cause) -> Future[Reply]:
    future = Future[Reply]()
    future.set_result(Reply(failure=cause))
    return future


class Caller:
    def __init__(self, server: Server, meter: Meter | None = None) -> None:
        from poetcore.llm.endpoint import Endpoint

        self.server, self.meter = server, meter
        self._endpoint, self._breaker = Endpoint(server), Breaker(server.seconds)

    def start(self, call: Call, seconds: float) -> Future[Reply]:
        """Make the call on a thread of its own. The future always gets a reply."""
        if seconds <= 0:
            return _not_made(Cause.SKIPPED)
        if not self._breaker.allows():
            return _not_made(Cause.PAUSED)
        if self.meter and not self.meter.admit():
            return _not_made(Cause.CAP)
        future = Future[Reply]()

        async def run() -> None:
            started, reply = time.monotonic(), await self._endpoint.ask(call, seconds)
            try:
                self._note(reply, started)
            finally:
                future.set_result(reply)

        threading.Thread(target=asyncio.run, args=[run()], name="llm", daemon=True).start()
        return future

    def _note(self, reply: Reply, started: float) -> None:
        if reply.detail:
            log.warning("A call to the large model failed: %s (%s)", reply.failure, reply.detail)
        if reply.failure in _SIGNS_OF_LIFE:
            self._breaker.succeeded()
        else:
            self._breaker.failed(started, reply.retry_after)
        if self.meter:
            self.meter.record(reply)
