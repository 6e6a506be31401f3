import asyncio
import pickle
from collections import Counter

import pytest
from kombu import Message
from kombu.exceptions import ContentDisallowed
from kombu.serialization import prepare_accept_content

from poetcore import InputError, Request
from poetcore.text import Text
from tests.support.jobs import CHAT, MOON, WRITER, WRITTEN
from worker.broker import create_app
from worker.jobs import Status
from worker.settings import WorkerSettings
from worker.store import layout
from worker.store.claims import MAX_ATTEMPTS
from worker.store.queue import Queue
from worker.store.statistics import Statistics
from worker.store.votes import Votes
from worker.studio import Arm, Studio


def ids(jobs):
    return [job.id for job in jobs]


async def test_a_job_is_stored_once_and_its_first_result_wins(redis, queue, claims):
    assert [bool(await queue.submit("a", MOON, CHAT)) for _ in range(2)] == [True, False]
    assert ids(claims.claim(8).jobs) == ["a"]
    assert claims.claim(8).jobs == []
    assert claims.succeed("a", WRITER, WRITTEN)
    assert not claims.fail("a", WRITER, Text("too late"))
    assert (await queue.outcome("a")).poem == WRITTEN.poem
    assert await redis.xlen(layout.OUTBOX) == 1
    assert (await Statistics(redis).of()).poems == 1


async def test_jobs_whose_lease_ran_out_are_retried_alone_and_then_failed(queue, claims):
    for id_ in "ab":
        await queue.submit(id_, MOON, CHAT)
    assert ids(claims.claim(8, lease_seconds=0).jobs) == ["a", "b"]
    retries = Counter()
    while jobs := claims.claim(8, lease_seconds=0).jobs:
        [job] = jobs
        retries[job.id] += 1
    assert retries == {"a": MAX_ATTEMPTS - 1, "b": MAX_ATTEMPTS - 1}
    assert "stopped the poet" in (await queue.outcome("b")).error


async def test_a_heartbeat_renews_the_leases_of_the_jobs_in_hand(queue, claims):
    await queue.submit("slow", MOON, CHAT)
    claims.claim(1, lease_seconds=0)
    claims.beat("worker")
    assert claims.claim(1).jobs == []


async def test_a_worker_learns_when_it_leaves_jobs_that_have_no_task(redis, queue, claims):
    for id_ in "abc":
        await queue.submit(id_, MOON, CHAT)
    assert claims.claim(1).left == 2
    await redis.lpush(layout.TASKS, "task")
    assert claims.claim(1).left == 0


def test_celery_takes_json_alone():
    app = create_app(WorkerSettings(), publishing=False)
    pickled = Message(pickle.dumps([[], {}, {}]), content_type="application/x-python-serialize")
    pickled.accept = prepare_accept_content(app.conf.accept_content)
    with pytest.raises(ContentDisallowed):
        pickled.decode()


async def test_a_job_that_is_never_finished_counts_against_its_bundle(redis, queue, claims):
    await queue.submit("a", MOON, CHAT)
    claims.begin(["a"], WRITER)
    await queue.sweep(deadline_seconds=0)
    [row] = (await Statistics(redis).report())["by"]["bundle"]
    assert (row["value"], row["failure_rate"]) == (WRITER.bundle, 1)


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


async def test_an_unexpected_error_fails_only_the_job_that_caused_it(
    queue, claims, poet, monkeypatch
):
    begin_all = poet.begin_all

    def fails_on_snow(requests, seconds):
        if any(request.words == "雪" for request in requests):
            raise ZeroDivisionError
        return begin_all(requests, seconds)

    monkeypatch.setattr(poet, "begin_all", fails_on_snow)
    await queue.submit("bad", Request.of("雪"), CHAT)
    await queue.submit("good", MOON, CHAT)
    Studio([Arm(poet, "fast")], None, WorkerSettings()).answer(claims, claims.claim(8).jobs)
    assert [(await queue.outcome(id_)).status for id_ in ("bad", "good")] == [
        Status.FAILED,
        Status.DONE,
    ]


async def test_a_held_job_waits_and_gives_way_to_a_whole_one(queue, claims):
    assert await queue.submit("album", Request.of(photo=b"1"), CHAT, hold=60)
    assert not await queue.submit("album", Request.of(photo=b"2"), CHAT, hold=60)
    assert claims.claim(8).jobs == []
    assert await queue.submit("album", Request.of("雪", photo=b"3"), CHAT)
    assert not await queue.submit("album", MOON, CHAT)
    assert [(job.request.words, job.request.photo) for job in claims.claim(8).jobs] == [
        ("雪", b"3")
    ]


async def test_a_press_delivered_twice_does_not_take_the_vote_back(redis, queue, claims):
    await queue.submit("a", MOON, CHAT)
    assert await Votes(redis).cast("a", "chat", "me", 1) is None  # not written yet
    claims.succeed("a", WRITER, WRITTEN)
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
