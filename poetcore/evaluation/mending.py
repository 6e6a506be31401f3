"""Measures mending: how much it keeps, how long it takes, and what a judge makes of it."""

import time
from collections.abc import Sequence
from statistics import fmean, median

from poetcore.errors import InputError
from poetcore.evaluation.blind import PeerPoem
from poetcore.evaluation.forwarding import forwarding_items
from poetcore.evaluation.requests import Asked
from poetcore.evaluation.sheets import Item
from poetcore.mending.mender import kept_share
from poetcore.poet import Poet


def faulty_poems(
    poet: Poet, peers: Sequence[PeerPoem], systems: Sequence[str], most_faults: int | None
) -> list[PeerPoem]:
    """Return the irregular poems of these systems, or of any, with at most so many faults."""
    asked = [own for own in peers if not systems or own.system in systems]
    reports = poet.reader.check([own.lines for own in asked], regulated=True) if asked else []
    counts = zip(asked, (len(report.faults) for report in reports), strict=True)
    if not (found := [own for own, count in counts if 0 < count <= (most_faults or count)]):
        raise InputError("None of those poems has such faults.")
    return found


def measure_mending(poet: Poet, poems: Sequence[PeerPoem]) -> tuple[str, list[Item]]:
    """Return the figures, and a sheet with each poem before and after."""
    poet.mend(" ".join(poems[0].lines))  # loads the networks
    mended, seconds = [], []
    for seed, own in enumerate(poems):
        start = time.perf_counter()
        mended.append(poet.mend(" ".join(own.lines), seed=seed).lines)
        seconds.append(time.perf_counter() - start)
    kept = [kept_share(own.lines, lines) for own, lines in zip(poems, mended, strict=True)]
    figures = (
        f"Regular: {sum(report.ok for report in poet.reader.check(mended))} of {len(poems)}\n"
        f"Characters kept: {fmean(kept):.1%} on average; {min(kept):.1%} at least\n"
        f"Seconds: median {median(seconds):.2f}; at most {max(seconds):.2f}"
    )
    versions = {"original": [own.lines for own in poems], "mended": mended}
    writers = {
        name: {at + 1: (poems[at].topic, lines) for at, lines in enumerate(own)}
        for name, own in versions.items()
    }
    return figures, forwarding_items([Asked(p.form, p.form, p.topic) for p in poems], writers)
