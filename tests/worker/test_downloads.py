from dataclasses import replace

import pytest

from poetcore.request import PHOTO_TOO_LARGE
from tests.support.jobs import CHAT, MOON
from worker.store import layout
from worker.store.admission import MAX_WAITING_PHOTO_BYTES
from worker.store.archive import Archive
from worker.store.downloads import Download, Downloads
from worker.store.queue import BUSY

FIRST, SECOND = Download("job", "first"), Download("job", "second")


@pytest.fixture
def downloads(redis):
    return Downloads(redis)


async def submit(queue, download, hold=0):
    origin = replace(CHAT, file_id=download.file_id, download=True)
    assert await queue.submit(download.job, MOON, origin, hold)


async def test_one_front_end_holds_a_download_and_no_worker_starts_before_it_ends(
    queue, downloads, claims
):
    await submit(queue, FIRST)
    assert await downloads.take(9, []) == await downloads.take(9, [FIRST]) == {FIRST}
    assert (await downloads.take(9, []), claims.claim(9).jobs) == (set(), [])
    await downloads.take(9, [FIRST], lease_seconds=0)
    assert await downloads.take(9, []) == {FIRST}
    for _ in range(2):  # the front end that lost its lease may finish too
        await downloads.succeed(FIRST, b"moon")
    assert [job.request.photo for job in claims.claim(9).jobs] == [b"moon"]
    assert (await queue.load()).photo_bytes == 4


async def test_a_download_that_ends_after_its_sender_is_forgotten_stores_nothing(
    queue, downloads, redis
):
    await submit(queue, FIRST)
    await Archive(redis).forget(CHAT.author)
    await downloads.succeed(FIRST, b"moon")
    await downloads.fail(FIRST, PHOTO_TOO_LARGE, refused=True)
    assert await downloads.take(9, [FIRST]) == set()
    assert not await redis.exists(layout.POEM + "job", layout.PHOTO + "job", layout.OUTBOX)


async def test_an_albums_earlier_picture_never_stands_in_for_the_captioned_one(
    queue, downloads, claims
):
    await submit(queue, FIRST, hold=60)
    assert await downloads.take(9, []) == set()
    await submit(queue, SECOND)
    await downloads.succeed(FIRST, b"first")
    assert await downloads.take(9, [FIRST]) == {SECOND}
    await downloads.succeed(SECOND, b"second")
    assert [job.request.photo for job in claims.claim(9).jobs] == [b"second"]


async def test_a_picture_with_no_room_fails_its_job(queue, downloads, redis):
    await submit(queue, FIRST)
    await redis.set(layout.PHOTO_BYTES, MAX_WAITING_PHOTO_BYTES - 3)
    await downloads.succeed(FIRST, b"moon")
    assert (await queue.outcome("job")).error == BUSY
    assert not await redis.exists(layout.DOWNLOADS, layout.PHOTO + "job")
