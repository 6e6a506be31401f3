"""Which time counts against a job."""

import asyncio

import pytest

from bot import service as front
from tests.support.bot_api import eventually
from tests.support.jobs import MOON, WEB
from tests.support.server import Server
from worker.jobs import Status
from worker.store import layout
from worker.store.queue import MAX_FAILED_LOADS


@pytest.fixture
def impatient(monkeypatch):
    """A front end that fails a job at the first sweep that finds no worker."""
    for name in ("_UNSTAFFED_SECONDS", "_UNSTAFFED_DEADLINE_SECONDS", "_SWEEP_SECONDS"):
        monkeypatch.setattr(front, name, 0)


async def test_a_job_waits_for_a_loading_worker_and_no_longer(
    redis, queue, claims, service, impatient
):
    await queue.submit("early", MOON, WEB)
    with claims.loading():
        eventually(lambda: claims._redis.exists(layout.LOADING))
        await service._sweep()
        assert (await queue.outcome("early")).status == Status.QUEUED
        assert (await queue.load()).workers == 0
    await service._sweep()
    assert "No poet is at work" in (await queue.outcome("early")).error


def test_a_worker_says_that_it_is_loading_and_then_its_pool_child_does(tmp_path, redis_url, claims):
    def both_have():
        loads.update(claims._redis.zrange(layout.LOADING, 0, -1))
        return len(loads) == 2

    worker, loads = Server(tmp_path, arguments=["worker"], REDIS_URL=redis_url), set()
    worker.launch()
    try:
        eventually(both_have)
        assert not claims._redis.exists(layout.WORKERS)
    finally:
        for process in (worker.process, *worker.descendants()):
            process.kill()
        worker.process.wait()


async def test_no_job_waits_for_a_worker_whose_loads_keep_failing(
    redis, queue, claims, service, impatient
):
    await queue.submit("early", MOON, WEB)
    await redis.zadd(layout.LOADING, dict.fromkeys(range(MAX_FAILED_LOADS), 0))
    with claims.loading():
        eventually(lambda: claims._redis.zcard(layout.LOADING) > MAX_FAILED_LOADS)
        await service._sweep()
    assert "No poet is at work" in (await queue.outcome("early")).error
    claims.beat("mended")
    assert (await queue.load()).failed_loads == 0


async def test_time_spent_stopped_does_not_count_and_time_spent_running_does(redis, queue):
    ids = [str(number) for number in range(150)]
    for id_ in ids:
        await queue.submit(id_, MOON, WEB)
    await queue.sweep()
    for key, field in [(layout.CLOCK, "swept"), *((layout.POEM + id_, "created") for id_ in ids)]:
        await redis.hincrby(key, field, -125_000)
    await queue.sweep()
    assert (await queue.load()).open_jobs == len(ids)

    await queue.submit("later", MOON, WEB)
    await queue.sweep()
    async with asyncio.timeout(60):
        while (await queue.load()).open_jobs:
            await queue.sweep(deadline_seconds=0.1)
    assert "No poet was free" in (await queue.outcome("later")).error
