"""What a set of poems' counters say: satisfaction, latency, and whether two sets differ."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import accumulate
from statistics import NormalDist
from typing import Any

from worker.jobs import Reason

BUCKETS_AN_OCTAVE = 8  # of latency, so a percentile is at most 9% too high
MIN_VOTERS = 20  # in each arm, for the normal approximation to hold
_Z = NormalDist().inv_cdf(0.975)


def wilson_interval(up: int, votes: int) -> tuple[float, float]:
    """At 95%."""
    centre = (up + _Z**2 / 2) / (votes + _Z**2)
    half = _Z * math.sqrt(up * (votes - up) / votes + _Z**2 / 4) / (votes + _Z**2)
    return max(0.0, centre - half), min(1.0, centre + half)


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


class Figures:
    def __init__(self, counters: Mapping[str, int]) -> None:
        """docs/redis.md lists the counters."""
        self._counters = Counter(counters)
        self.poems, self.failed = self._counters["poems"], self._counters["failed"]
        self.refused, self.total_ms = self._counters["refused"], self._counters["ms"]
        self.up, self.down, self.voters = (
            self._counters[name] for name in ("up", "down", "voters")
        )
        self.votes = self.up + self.down
        self.satisfaction = _share(self.up, self.votes)

    def latency(self, share: float) -> int | None:
        """The milliseconds within which that share of the poems were written."""
        buckets = sorted(int(name[3:]) for name in self._counters if name.startswith("ms:"))
        totals = accumulate(self._counters[f"ms:{bucket}"] for bucket in buckets)
        reached = (
            b for b, total in zip(buckets, totals, strict=True) if total >= share * self.poems
        )
        return next((math.ceil(2 ** (bucket / BUCKETS_AN_OCTAVE)) for bucket in reached), None)

    def written_within(self, octave: int) -> int:
        """How many poems took at most 2**octave milliseconds."""
        return sum(self._counters[f"ms:{at}"] for at in range(octave * BUCKETS_AN_OCTAVE + 1))

    def variance(self) -> float:
        """Of the satisfaction, where each voter is one sample, however often they voted.

        It is never taken for less than that of independent votes, which it would be if all agreed.
        """
        share, sums = self.up / self.votes, self._counters
        spread = sums["uu"] - 2 * share * sums["un"] + share**2 * sums["nn"]
        clustered = spread / self.votes**2 * self.voters / (self.voters - 1)
        smoothed = (self.up + 1) / (self.votes + 2)
        return max(clustered, smoothed * (1 - smoothed) / self.votes)

    def as_dict(self) -> dict[str, Any]:
        return {
            "poems": self.poems,
            "failed": self.failed,
            "refused": self.refused,
            "failure_rate": _share(self.failed, self.poems + self.failed),
            "votes": self.votes,
            "up": self.up,
            "down": self.down,
            "voters": self.voters,
            "rated_share": _share(self._counters["rated"], self.poems),
            "satisfaction": self.satisfaction,
            "interval": wilson_interval(self.up, self.votes) if self.votes else None,
            "reasons": {reason.value: self._counters[f"reason:{reason}"] for reason in Reason},
            "latency_ms": {f"p{share}": self.latency(share / 100) for share in (50, 90, 99)},
        }


@dataclass(frozen=True)
class Comparison:
    """B's satisfaction less A's. The figures are None while there are too few voters."""

    verdict: str  # "too_few", "chance", "a_better" or "b_better"
    difference: float | None = None
    interval: tuple[float, float] | None = None
    p_value: float | None = None


def compare(a: Figures, b: Figures) -> Comparison:
    if min(a.voters, b.voters) < MIN_VOTERS:
        return Comparison("too_few")
    difference, error = b.up / b.votes - a.up / a.votes, math.sqrt(a.variance() + b.variance())
    p_value = 2 * NormalDist().cdf(-abs(difference) / error)
    verdict = "chance" if p_value >= 0.05 else "b_better" if difference > 0 else "a_better"
    interval = difference - _Z * error, difference + _Z * error
    return Comparison(verdict, difference, interval, p_value)
