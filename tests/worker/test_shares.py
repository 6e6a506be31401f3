"""The queue's limits, and each sender's share of it."""

from dataclasses import replace
from itertools import count

import pytest

from poetcore import Request
from tests.support.jobs import CHAT, MOON, WEB, WRITER, WRITTEN
from worker.jobs import BusyError, TooManyError
from worker.store import layout
from worker.store.admission import MAX_UNSENT, MAX_WAITING_PHOTO_BYTES
from worker.store.outbox import Outbox
from worker.store.queue import Queue

IDS = map(str, count())


async def flood(queue, origin, request=MOON):
    """How many it takes."""
    for taken in count():
        try:
            await queue.submit(next(IDS), request, origin)
        except BusyError:
            return taken


async def test_a_full_queue_refuses_until_there_is_room(redis):
    queue = await Queue.open(redis, places=3)
    for address in "abc":
        await queue.submit(address, MOON, replace(WEB, address=address))
    with pytest.raises(BusyError, match="try again in a minute"):
        await queue.submit("more", MOON, CHAT)
    await queue.sweep(deadline_seconds=0)
    assert await queue.submit("more", MOON, CHAT)
    assert await redis.keys(layout.OWED + "[abc]") == []


async def test_waiting_photos_have_a_budget_of_which_one_address_cannot_take_all(queue):
    photo = Request.of(photo=bytes(20 << 20))
    taken = [await flood(queue, replace(WEB, address=address), photo) for address in "abcde"]
    assert taken == [6, 3, 2, 1, 0]
    assert await flood(queue, CHAT, photo) == 0
    assert (await queue.load()).photo_bytes <= MAX_WAITING_PHOTO_BYTES
    assert await queue.submit("words", MOON, CHAT)


async def test_floods_leave_room_for_a_newcomer_who_is_served_among_the_first(queue, claims):
    assert [await flood(queue, replace(WEB, address=address)) for address in "abc"] == [
        250,
        125,
        63,
    ]
    with pytest.raises(TooManyError):
        await queue.submit("new cookie", MOON, replace(WEB, author="other", address="a"))
    await queue.submit("quiet", MOON, CHAT)
    assert "quiet" in [job.id for job in claims.claim(40).jobs]


async def test_a_person_and_a_chat_each_have_a_share_until_their_answers_are_sent(
    redis, queue, claims
):
    taken = [await flood(queue, replace(CHAT, author=person)) for person in "abcd"]
    assert taken == [layout.PERSON_SHARE] * 3 + [0]
    assert await flood(queue, replace(CHAT, author="a", scope="elsewhere")) == 0
    assert await flood(queue, replace(CHAT, author="d", scope="elsewhere")) == layout.PERSON_SHARE

    claims.succeed(claims.claim(1).jobs[0].id, WRITER, WRITTEN)
    assert await flood(queue, replace(CHAT, author="a")) == 0
    outbox = Outbox(redis)
    [letter] = await outbox.take(1, []) or await outbox.take(1, [])
    await outbox.acknowledge(letter)
    assert await flood(queue, replace(CHAT, author="a")) == 1


async def test_a_flood_of_commands_cannot_fill_the_outbox(redis):
    for number in range(200):
        await Outbox(redis).post(str(number), replace(CHAT, author=str(number // 40)), "help")
    assert await redis.xlen(layout.OUTBOX) == 2 * layout.CHAT_SHARE


async def test_when_telegram_lags_its_requests_are_refused_and_the_webs_are_not(redis, queue):
    async with redis.pipeline() as pipeline:
        for _ in range(MAX_UNSENT):
            pipeline.xadd(layout.OUTBOX, {"to": ""})
        await pipeline.execute()
    assert (await flood(queue, CHAT), await flood(queue, WEB)) == (0, 250)


async def test_a_message_that_was_refused_gets_no_poem_if_it_comes_again(redis, queue):
    await Outbox(redis).post("refused", CHAT, "try again")
    assert not await queue.submit("refused", MOON, CHAT)
    await queue.submit("accepted", MOON, CHAT)
    await Outbox(redis).post("accepted", CHAT, "try again")
    assert await redis.xlen(layout.OUTBOX) == 1


async def test_the_oldest_cards_give_way(redis, queue, claims):
    for number in range(layout.MOST_CARDS + 5):
        await queue.submit(f"{number:04}", MOON, WEB)
        claims.succeed(f"{number:04}", WRITER, WRITTEN._replace(card=b"card"))
    assert len(await redis.keys(layout.CARD + "*")) == layout.MOST_CARDS
    assert (await queue.card("0004"), await queue.card("0005")) == (None, b"card")
    assert 0 < await redis.ttl(layout.CARD + "0005") <= layout.CARD_SECONDS
