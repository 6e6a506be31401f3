import asyncio
import random
from dataclasses import replace

import numpy as np
import pytest

from poetcore.text import Text
from tests.support.jobs import MOON, WEB, WRITER, WRITTEN
from tests.support.recount import counters, recount, voter_sums
from worker.figures import Figures, compare, wilson_interval
from worker.jobs import Reason, Writer
from worker.store import layout
from worker.store.archive import Archive
from worker.store.statistics import Statistics
from worker.store.votes import Votes
from worker.studio import is_in_arm_b

PEOPLE, SCOPES = [f"person{number}" for number in range(8)], ["chat", "web"]


@pytest.mark.parametrize("seed", range(4))
async def test_counters_equal_a_recount_after_any_concurrent_changes(redis, queue, claims, seed):
    rng, votes, archive = random.Random(seed), Votes(redis), Archive(redis)

    async def write(id_, scope):
        await queue.submit(id_, MOON, replace(WEB, scope=scope, author=rng.choice(PEOPLE)))
        poem = replace(WRITTEN.poem, themes=[rng.choice("雪雨")])
        writer = Writer("bundle", rng.choice(["", "test/A", "test/B"]))
        if rng.random() < 0.15:
            await asyncio.to_thread(claims.fail, id_, writer, Text("no"), rng.random() < 0.5)
        elif rng.random() < 0.9:
            await asyncio.to_thread(claims.succeed, id_, writer, WRITTEN._replace(poem=poem))

    def change():
        number, kind = rng.randrange(60), rng.random()
        id_, scope = str(number), SCOPES[number % 2]
        if kind < 0.15:
            return write(id_, scope)
        if kind < 0.17:
            return archive.forget(rng.choice(PEOPLE)) if kind < 0.158 else archive.erase(id_)
        value, reason = rng.choice([1, 1, -1, 0]), rng.choice([None, *Reason])
        press = rng.choice(["", str(rng.randrange(300))])
        return votes.cast(id_, scope, rng.choice(PEOPLE), value, reason, press if value else "")

    most_votes = 0
    for _ in range(6):
        await asyncio.gather(*(change() for _ in range(200)))
        wanted = await recount(redis)
        assert await counters(redis) == wanted
        most_votes = max(most_votes, wanted["all"]["up"])
    assert most_votes > 20

    await asyncio.gather(*map(archive.forget, PEOPLE))
    left = {key.decode().split(":")[1] for key in await redis.keys()}
    assert left <= {"layout", "secret", "once", "finished", "photo-bytes", "totals"}


async def test_forgetting_covers_a_long_history_and_a_job_in_hand(redis, queue, claims):
    for number in range(130):
        await queue.submit(str(number), MOON, WEB)
        claims.succeed(str(number), WRITER, WRITTEN)
    await queue.submit("late", replace(MOON, photo=b"photo"), WEB)
    claims.claim(1)
    assert await Archive(redis).forget(WEB.author) == 131
    assert not claims.succeed("late", WRITER, WRITTEN._replace(card=b"card"))
    assert not [
        key for kind in ("poem", "photo", "card") for key in await redis.keys(f"*:{kind}:*")
    ]
    assert await redis.get(layout.PHOTO_BYTES) == b"0"


async def test_the_report_breaks_the_figures_down(redis, queue, claims):
    for id_, form in (("a", "五绝"), ("b", "七绝"), ("c", "七绝"), ("d", "七绝")):
        await queue.submit(id_, replace(MOON, form=form), WEB)
    claims.succeed("a", WRITER, WRITTEN)
    claims.succeed("b", WRITER, WRITTEN)
    claims.fail("c", WRITER, Text("broken"))
    claims.fail("d", WRITER, Text("not a picture"), refused=True)
    await Votes(redis).cast("a", WEB.scope, "me", -1, Reason.DULL)
    report = await Statistics(redis).report(rows=3)
    forms = [
        (row["value"], row["failure_rate"], row["reasons"]["dull"]) for row in report["by"]["form"]
    ]
    assert forms == [("七绝", 0.5, 0), ("五绝", 0, 1)]
    assert [row["poems"] for row in report["by"]["day"]] == [0, 0, 2]
    assert (report["rated_share"], report["voters"], report["refused"]) == (0.5, 1, 1)


def test_the_wilson_interval_matches_published_values():
    # Newcombe (1998), table II.
    assert wilson_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert wilson_interval(0, 20) == pytest.approx((0, 0.1611), abs=1e-4)


def test_a_percentile_is_its_buckets_upper_edge():
    figures = Figures({"poems": 100, "ms:64": 60, "ms:80": 39, "ms:104": 1})
    assert [figures.latency(share) for share in (0.5, 0.9, 0.99, 1)] == [256, 1024, 1024, 8192]
    assert Figures({}).latency(0.5) is None


def test_one_persons_many_votes_do_not_make_a_difference_real():
    rng = np.random.default_rng(0)

    def arm(liking):
        tastes, counts = rng.beta(2 * liking, 2 * (1 - liking), 60), rng.geometric(0.08, 60)
        return [
            list(rng.random(count) < taste) for taste, count in zip(tastes, counts, strict=True)
        ]

    def found(a, b, as_separate_voters=False):
        arms = (
            [[[v] for own in side for v in own] for side in (a, b)]
            if as_separate_voters
            else (a, b)
        )
        return compare(*(Figures(voter_sums(side)) for side in arms)).verdict

    alike = [(arm(0.6), arm(0.6)) for _ in range(300)]
    assert np.mean([found(*pair) != "chance" for pair in alike]) < 0.09
    assert np.mean([found(*pair, as_separate_voters=True) != "chance" for pair in alike]) > 0.3
    assert np.mean([found(arm(0.45), arm(0.75)) == "b_better" for _ in range(50)]) > 0.9
    assert found(arm(0.1)[:5], arm(0.9)) == "too_few"


def test_people_are_shared_between_the_arms_afresh_for_each_experiment():
    first, second = (
        np.array([is_in_arm_b(name, str(person), 0.2) for person in range(4000)]) for name in "xy"
    )
    assert (first.mean(), (first & second).mean()) == pytest.approx((0.2, 0.04), abs=0.02)
