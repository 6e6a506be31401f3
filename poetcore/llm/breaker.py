"""Leaves a failing endpoint alone for a time, so that each request need not wait for it."""

import logging
import threading
import time
from collections.abc import Callable

_FAILURES = 3  # in a row
_SILENT_SHARE = 0.8  # of a call's time. With no answer to any call for so long, one is enough.
_FIRST_PAUSE, _LONGEST_PAUSE = 30.0, 300.0

log = logging.getLogger(__name__)


class Breaker:
    def __init__(self, call_seconds: float, clock: Callable[[], float] = time.monotonic) -> None:
        """`call_seconds` is the longest that a call can take."""
        self._call_seconds, self._clock, self._lock = call_seconds, clock, threading.Lock()
        self._failures, self._pause = 0, 0.0
        self._succeeded_at = self._paused_at = self._paused_until = -float("inf")

    def allows(self) -> bool:
        """Tell whether to make a call. After a pause, one is let through as a trial."""
        with self._lock:
            if self._pause:
                if self._clock() < self._paused_until:
                    return False
                self._paused_until = self._clock() + self._call_seconds
            return True

    def succeeded(self) -> None:
        with self._lock:
            if self._pause:
                log.info("The large model answers again.")
            self._failures, self._pause, self._succeeded_at = 0, 0.0, self._clock()

    def failed(self, started: float, retry_after: float = 0) -> None:
        """Note the failure of a call that began at `started`."""
        with self._lock:
            if started < self._paused_at:  # the failure that caused the pause stands for it
                return
            self._failures += 1
            silence = self._clock() - max(started, self._succeeded_at)
            is_silent = silence >= _SILENT_SHARE * self._call_seconds
            if self._failures >= _FAILURES or is_silent or retry_after or self._pause:
                pause = retry_after or max(_FIRST_PAUSE, 2 * self._pause)
                self._pause, self._paused_at = min(pause, _LONGEST_PAUSE), self._clock()
                self._paused_until = self._paused_at + self._pause
                log.warning("The large model is left alone for %.0f s.", self._pause)
