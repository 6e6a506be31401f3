"""Keeps the jobs that wait for the large model, so that the pool child can take others."""

import logging
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from redis.exceptions import RedisError

from worker.jobs import Job
from worker.store.claims import Claims

if TYPE_CHECKING:
    from poetcore.llm.exchange import Exchange

log = logging.getLogger(__name__)


class Waiter(NamedTuple):
    job: Job
    exchange: "Exchange"
    started: float  # by the monotonic clock


class Waiting:
    """New batches and answered jobs take turns on one thread, since a poet serves one at a time.

    The heartbeat renews a waiting job's lease, so it is claimed again if this process dies.
    """

    def __init__(self, resume: Callable[[Claims, list[Waiter]], None], at_once: int) -> None:
        """`resume` goes on with up to `at_once` answered jobs, and may `add` any of them again."""
        self._resume, self._at_once = resume, at_once
        self._thread = ThreadPoolExecutor(1, "studio")
        self._waiters: dict[str, Waiter] = {}
        self._has_turn = False  # whether a look for answered jobs is queued

    def __len__(self) -> int:
        return len(self._waiters)

    def __contains__(self, job: Job) -> bool:
        return job.id in self._waiters

    def run(self, work: Callable[[], object]) -> None:
        """Do some work in its turn. `add` and `take_all` may be called only from such work."""
        self._thread.submit(work).result()

    def add(self, claims: Claims, waiter: Waiter) -> None:
        self._waiters[waiter.job.id] = waiter
        claims.waiting |= {waiter.job.id}
        waiter.exchange.reply.add_done_callback(lambda _: self._ask_turn(claims))

    def take_all(self) -> list[Waiter]:
        taken, self._waiters = list(self._waiters.values()), {}
        return taken

    def _ask_turn(self, claims: Claims) -> None:
        if not self._has_turn:
            self._has_turn = True
            self._thread.submit(self._take_turn, claims)

    def _take_turn(self, claims: Claims) -> None:
        self._has_turn = False
        answered = (own for own in self._waiters.values() if own.exchange.reply.done())
        if not (ready := list(islice(answered, self._at_once))):
            return
        for own in ready:
            del self._waiters[own.job.id]
        try:
            self._resume(claims, ready)
        except RedisError as error:
            log.warning("Redis is away, so answered jobs will be claimed again: %s", error)
        except Exception:
            log.exception("Jobs %s will be claimed again", [own.job.id[:8] for own in ready])
        claims.waiting = frozenset(self._waiters)
        self._ask_turn(claims)
