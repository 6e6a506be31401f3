"""Shares the processor between workers, and with whatever else runs on their machine.

torch's threads wait for one another thousands of times in a poem. If one of them has no core to
run on, the rest wait out its turn each time, and the poem takes tens of times as long.
"""

import os
import time
from typing import NamedTuple

import psutil

_SPINS = 2000  # GNU OpenMP's default is 300,000; a few hundred would slow a lone worker
_SHORTEST_SECONDS = 0.2  # the kernel counts processor time in steps of 10 ms


def shorten_spinning() -> None:
    """Make a waiting thread give up its core soon. It must be called before torch is imported."""
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", str(_SPINS))


class _Usage(NamedTuple):
    at: float
    spare: float  # seconds that our cores have spent idle or on this process


def _usage() -> _Usage:
    cores = psutil.cpu_times(percpu=True)
    if hasattr(os, "sched_getaffinity") and len(allowed := os.sched_getaffinity(0)) < len(cores):
        cores = [core for number, core in enumerate(cores) if number in allowed]
    idle = sum(core.idle + getattr(core, "iowait", 0) for core in cores)
    return _Usage(time.monotonic(), idle + time.process_time())


class FreeCores:
    """Counts the cores that other processes leave to this one, from one up to `most`."""

    def __init__(self, most: int) -> None:
        self._most = self._count = most
        self._last = _usage()

    def count(self) -> int:
        """The average since the last count."""
        now = _usage()
        if (elapsed := now.at - self._last.at) >= _SHORTEST_SECONDS:
            free = round((now.spare - self._last.spare) / elapsed)
            self._count, self._last = max(1, min(self._most, free)), now
        return self._count
