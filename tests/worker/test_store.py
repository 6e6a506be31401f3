import asyncio
import random
from collections import Counter

import pytest

from poetcore import InputError, Poem, Request
from worker.jobs import BusyError, Destination, Origin, Statistics, Status
from worker.store import layout, outbox
from worker.store.claims import MAX_ATTEMPTS, Claims
from worker.store.outbox import Outbox
from worker.store.queue import MAX_OPEN_JOBS, MAX_WAITING_PHOTO_BYTES, Queue, connect
from worker.store.votes import Votes
from worker.task import write_jobs

MOON = Request.of("明月")
CHAT = Origin("chat", "group", reply_to=Destination(-1, 7))
POEM = Poem("月", ["一", "二", "三", "四"], ["明月"], "明月", "五绝", 1)


@pytest.fixture
async def redis(redis_url):
    async with connect(redis_url) as client:
        yield client


@pytest.fixture
async def queue(redis):
    return await Queue.open(redis)


@pytest.fixture
def claims(redis_url):
    opened = Claims(redis_url)
    yield opened
    opened.close()


def ids(jobs):
    return [job.id for job in jobs]


async def test_a_job_is_stored_once_and_its_first_result_wins(redis, queue, claims):
    assert [await queue.submit("a", MOON, CHAT) for _ in range(2)] == [True, False]
    assert ids(claims.claim(8)) == ["a"]
    assert claims.claim(8) == []
    assert claims.succeed("a", POEM, "bundle", 1)
    assert not claims.fail("a", "too late")
    assert (await queue.outcome("a")).poem == POEM
    assert await redis.xlen(layout.OUTBOX) == 1
    assert await Votes(redis).statistics() == Statistics(poems=1)


async def test_jobs_whose_lease_ran_out_are_retried_alone_and_then_failed(queue, claims):
    for id_ in "ab":
        await queue.submit(id_, MOON, CHAT)
    assert ids(claims.claim(8, lease_seconds=0)) == ["a", "b"]
    retries = Counter()
    while jobs := claims.claim(8, lease_seconds=0):
        [job] = jobs
        retries[job.id] += 1
    assert retries == {"a": MAX_ATTEMPTS - 1, "b": MAX_ATTEMPTS - 1}
    assert "stopped the poet" in (await queue.outcome("b")).error


async def test_the_sweep_finds_a_job_with_no_task_and_fails_it_at_its_deadline(queue, claims):
    await queue.submit("lost", MOON, CHAT)
    await asyncio.sleep(0.6)
    assert await queue.sweep() == 1
    claims.claim(1)
    claims.postpone("lost", "still downloading")
    await queue.submit("unserved", MOON, CHAT)
    await queue.sweep(deadline_seconds=0)
    assert (await queue.outcome("lost")).error == "still downloading"
    assert "No poet was free" in (await queue.outcome("unserved")).error
    assert (await queue.load()).open_jobs == 0


async def test_a_full_queue_refuses_until_there_is_room(redis, queue):
    photo = Request.of(photo=b"12345")
    await redis.set(layout.PHOTO_BYTES, MAX_WAITING_PHOTO_BYTES - 9)
    await queue.submit("first", photo, CHAT)
    with pytest.raises(BusyError):
        await queue.submit("second", photo, CHAT)
    for number in range(MAX_OPEN_JOBS - 1):
        await queue.submit(str(number), MOON, CHAT)
    with pytest.raises(BusyError):
        await queue.submit("one more", MOON, CHAT)
    await queue.sweep(deadline_seconds=0)
    assert await queue.submit("second", photo, CHAT)


async def test_an_unexpected_error_fails_only_the_job_that_caused_it(
    queue, claims, poet, monkeypatch
):
    write_all = poet.write_all

    def fails_on_snow(requests):
        if any(request.words == "雪" for request in requests):
            raise ZeroDivisionError
        return write_all(requests)

    monkeypatch.setattr(poet, "write_all", fails_on_snow)
    await queue.submit("bad", Request.of("雪"), CHAT)
    await queue.submit("good", MOON, CHAT)
    write_jobs(poet, claims, claims.claim(8))
    assert [(await queue.outcome(id_)).status for id_ in ("bad", "good")] == [
        Status.FAILED,
        Status.DONE,
    ]


async def test_a_letter_comes_back_until_it_is_acknowledged(redis, monkeypatch):
    box = Outbox(redis)
    for _ in range(2):
        await box.post("key", CHAT.reply_to, "hello")
    [letter] = await box.take(10, [])
    assert (letter.to, letter.text) == (CHAT.reply_to, "hello")

    monkeypatch.setattr(outbox, "ABANDONED_MS", 500)
    await asyncio.sleep(0.6)
    assert await box.take(10, [letter.id]) == []  # it waits a second, untouched
    assert await box.take(10, []) == [letter]
    await box.acknowledge(letter)
    assert await redis.xlen(layout.OUTBOX) == 0


async def test_counters_equal_a_recount_after_concurrent_votes(redis, queue, claims):
    votes, rng = Votes(redis), random.Random(0)
    for id_ in "abc":
        await queue.submit(id_, MOON, CHAT)
        claims.succeed(id_, POEM, "bundle", 1)
    await asyncio.gather(
        *(
            votes.cast(rng.choice("abc"), "chat", str(rng.randrange(20)), rng.choice([1, -1, 0]))
            for _ in range(600)
        )
    )
    recount = Counter([value for id_ in "abc" for value in await redis.hvals(layout.VOTES + id_)])
    assert recount.total() > 20
    wanted = Statistics(poems=3, up=recount[b"1"], down=recount[b"-1"])
    assert await votes.statistics() == await votes.statistics("chat") == wanted


async def test_a_press_delivered_twice_does_not_take_the_vote_back(redis, queue, claims):
    await queue.submit("a", MOON, CHAT)
    assert await Votes(redis).cast("a", "chat", "me", 1) is None  # not written yet
    claims.succeed("a", POEM, "bundle", 1)
    await Votes(redis).cast("a", "chat", "me", 1, press="p")
    await redis.delete(layout.ONCE + "ame")  # as if the time for a double tap had passed
    assert (await Votes(redis).cast("a", "chat", "me", 1, press="p")).value == 1
    assert (await Votes(redis).cast("a", "chat", "me", 1, press="q")).value == 0


async def test_a_newer_layout_is_refused(redis, claims):
    await redis.set(layout.LAYOUT, layout.VERSION + 1)
    with pytest.raises(InputError, match="Upgrade poetbot"):
        await Queue.open(redis)
    with pytest.raises(InputError, match="Upgrade poetbot"):
        claims.check_layout()
