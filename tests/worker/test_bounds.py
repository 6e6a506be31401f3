"""What a request leaves behind when it fails or is answered with an error."""

import asyncio
from dataclasses import replace

import psutil
import pytest
from redis import exceptions

from poetcore.text import Text
from tests.support.jobs import CHAT, MOON, WEB, WRITER, WRITTEN
from tests.support.server import frozen
from worker.jobs import BusyError
from worker.store import layout
from worker.store.archive import Archive
from worker.store.queue import Queue
from worker.store.statistics import Statistics


async def lasting_keys(redis):
    return {key.decode() for key in await redis.keys() if await redis.ttl(key) == -1}


async def test_failed_jobs_of_ever_new_visitors_add_no_lasting_key(redis, queue, claims):
    lasting = []
    for name in "abc":
        await queue.submit(name, MOON, replace(WEB, author=name, address=name))
        await queue.submit(f"{name}2", MOON, replace(CHAT, author=name, source=f"{name}'s friend"))
        claims.fail(name, WRITER, Text("bad input"), refused=True)
        await queue.sweep(deadline_seconds=0)
        lasting.append(await lasting_keys(redis))
    assert lasting[0] == lasting[2]


async def test_a_failure_leaves_a_persons_poems_listed_and_is_forgotten_with_them(
    redis, queue, claims
):
    await queue.submit("poem", MOON, CHAT)
    claims.succeed("poem", WRITER, WRITTEN)
    await queue.submit("own", MOON, CHAT)
    await queue.submit("from mine", MOON, replace(CHAT, author="other", source=CHAT.author))
    await queue.sweep(deadline_seconds=0)
    listed = layout.ASKED + CHAT.author
    assert (await redis.zcard(listed), await redis.ttl(listed)) == (1, -1)
    assert await Archive(redis).forget(CHAT.author) == 3
    for prefix in (layout.POEM, layout.ASKED, layout.FAILED):
        assert await redis.keys(prefix + "*") == []


async def test_the_webs_bound_counts_failed_jobs_until_they_expire_and_evicts_nothing(
    redis, claims
):
    queue = await Queue.open(redis, web_poems=2)
    await queue.submit("poem", MOON, WEB)
    await queue.submit("failure", MOON, WEB)
    with pytest.raises(BusyError, match="in a minute"):
        await queue.submit("third", MOON, WEB)
    claims.succeed("poem", WRITER, WRITTEN)
    await queue.sweep(deadline_seconds=0)
    with pytest.raises(BusyError, match="POETBOT_WEB_POEMS"):
        await queue.submit("third", MOON, WEB)
    await redis.zadd(layout.FAILED + "web", {"failure": 0})
    assert await queue.submit("third", MOON, WEB)
    assert await queue.submit("chat", MOON, CHAT)
    assert (await queue.outcome("poem")).poem


async def test_a_job_sent_to_a_frozen_redis_is_not_stored_when_it_wakes(redis, queue, monkeypatch):
    await queue.submit("first", MOON, WEB)  # so that Redis has the script
    server, time = psutil.Process((await redis.info())["process_id"]), await redis.time()
    calls = (await redis.info("commandstats"))["cmdstat_evalsha"]["calls"]
    with monkeypatch.context() as patch, frozen(server):
        patch.setattr(redis, "time", lambda: asyncio.sleep(0, time))  # it froze just after that
        with pytest.raises(exceptions.TimeoutError):
            await queue.submit("late", MOON, WEB)
    assert (await redis.info("commandstats"))["cmdstat_evalsha"]["calls"] == calls + 1
    assert await queue.outcome("late") is None


async def test_a_web_job_whose_acceptance_was_lost_is_withdrawn(
    redis, queue, claims, service, monkeypatch
):
    submit = queue.submit

    async def loses_the_answer(*arguments):
        await submit(*arguments)
        raise exceptions.TimeoutError

    monkeypatch.setattr(queue, "submit", loses_the_answer)
    for id_, origin in (("web", WEB), ("chat", CHAT)):
        with pytest.raises(exceptions.TimeoutError):
            await service.submit(id_, MOON, origin)
    claims.succeed("web", WRITER, WRITTEN)
    await service._withdraw()
    assert (await Statistics(redis).of()).poems == 0
    assert not await submit("web", MOON, WEB)
    assert [job.id for job in claims.claim(8).jobs] == ["chat"]  # Telegram sends that one again
