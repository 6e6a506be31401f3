import pytest

from bot.service import Service
from bot.settings import Settings
from worker.store.claims import Claims
from worker.store.queue import Queue, connect


@pytest.fixture
async def redis(redis_url):
    async with connect(redis_url) as client:
        yield client


@pytest.fixture
async def queue(redis):
    return await Queue.open(redis)


@pytest.fixture
async def service(redis, redis_url, queue):
    return Service(redis, queue, None, Settings(redis_url=redis_url))


@pytest.fixture
def claims(redis_url):
    opened = Claims(redis_url)
    yield opened
    opened.close()
