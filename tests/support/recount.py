"""The counters in Redis, and what they should be."""

from collections import Counter, defaultdict

import numpy as np

from worker.store import layout


async def stored(redis, prefix):
    return {
        key.decode().removeprefix(prefix): {
            name.decode(): value.decode() for name, value in (await redis.hgetall(key)).items()
        }
        for key in await redis.keys(prefix + "*")
    }


def voter_sums(ballots):
    """`ballots` is each voter's votes, as true for a 👍."""
    ups, counts = np.array([(sum(own), len(own)) for own in ballots]).reshape(-1, 2).T
    sums = {"up": ups.sum(), "down": (counts - ups).sum(), "voters": len(ups)}
    sums |= {"uu": ups @ ups, "un": ups @ counts, "nn": counts @ counts}
    return {name: int(total) for name, total in sums.items()}


async def recount(redis):
    """Every counter, from the jobs and votes alone."""
    votes, cells = await stored(redis, layout.VOTES), defaultdict(Counter)
    ballots = defaultdict(lambda: defaultdict(list))
    for id_, job in (await stored(redis, layout.POEM)).items():
        own, named = votes.pop(id_, {}), ("scope", *layout.DIMENSIONS)
        assert (int(job.get("up", 0)) + int(job.get("down", 0))) == len(own)
        for cell in ["all", *(f"{name}:{job[name]}" for name in named if name in job)]:
            if job["status"] == "failed":
                cells[cell]["refused" if "refused" in job else "failed"] += 1
            elif job["status"] == "done":
                cells[cell].update(poems=1, timed=1, rated=bool(own))
            for voter, vote in own.items():
                ballots[cell][voter].append(vote == "1")
                cells[cell][f"reason:{vote[3:]}"] += len(vote) > 2
    assert not votes
    for cell, by_voter in ballots.items():
        cells[cell].update(voter_sums(by_voter.values()))
    return {cell: +counters for cell, counters in cells.items()}


async def counters(redis):
    found = defaultdict(Counter)
    for cell, fields in (await stored(redis, layout.STATS)).items():
        for name, value in fields.items():
            found[cell]["timed" if name.startswith("ms:") else name] += int(value)
    return found
