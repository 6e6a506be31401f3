import pytest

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
def claims(redis_url):
    opened = Claims(redis_url)
    yield opened
    opened.close()
