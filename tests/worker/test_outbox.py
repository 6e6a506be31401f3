import asyncio
import time

import pytest

from tests.support.jobs import CHAT
from worker.store import layout, outbox
from worker.store.outbox import Outbox
from worker.store.pace import Pace

ABANDONED = 3


@pytest.fixture
async def taken(redis, monkeypatch):
    """A front end, and the letter that it has taken."""
    monkeypatch.setattr(outbox, "ABANDONED_SECONDS", ABANDONED)
    box = Outbox(redis)
    for _ in range(2):
        await box.post("key", CHAT, "hello")
    [letter] = await take_for(box, 5)
    assert (letter.to, letter.text) == (CHAT.reply_to, "hello")
    return box, letter


async def take_for(box, seconds, in_hand=()):
    end, found = time.monotonic() + seconds, []
    while not found and time.monotonic() < end:
        found = await box.take(10, in_hand)
    return found


async def test_a_letter_passes_to_another_front_end_only_when_it_is_left(redis, taken):
    (first, letter), second = taken, Outbox(redis)
    both = take_for(first, ABANDONED + 1, [letter.id]), take_for(second, ABANDONED + 1)
    assert await asyncio.gather(*both) == [[], []]
    assert await first.still_holds(letter)

    [adopted] = await take_for(second, 10 * ABANDONED)
    assert (await first.still_holds(letter), await second.still_holds(adopted)) == (False, True)
    await second.acknowledge(adopted)
    assert (await redis.xlen(layout.OUTBOX), await redis.keys(layout.OWED + "*")) == (0, [])


async def test_after_an_outage_the_holder_has_time_to_acknowledge(redis, taken):
    await asyncio.sleep(ABANDONED + 0.1)
    assert await Outbox(redis).take(10, []) == []


@pytest.mark.parametrize(
    ("chats", "is_group", "most", "seconds"),
    [(["a"] * 7, False, 3, 3), (["a"] * 22, True, 20, 60), (map(str, range(70)), False, 30, 1)],
)
async def test_front_ends_together_keep_to_each_of_telegrams_rates(
    redis, chats, is_group, most, seconds
):
    speed = max(2, seconds / 2)
    paces, started = [Pace(redis, speed), Pace(redis, speed)], time.monotonic()

    async def send(number, chat):
        await paces[number % 2].wait_for_turn(chat, is_group)
        return (time.monotonic() - started) * speed

    times = sorted(await asyncio.gather(*map(send, range(100), chats)))
    assert all(sent >= number // most * seconds for number, sent in enumerate(times))


async def test_a_paused_chat_waits_and_no_other_does(redis):
    pace = Pace(redis)
    await pace.pause("throttled", 60)
    waiting = asyncio.create_task(pace.wait_for_turn("throttled", is_group=False))
    await pace.wait_for_turn("other", is_group=False)
    assert not (await asyncio.wait([waiting], timeout=0.2))[0]
    waiting.cancel()
