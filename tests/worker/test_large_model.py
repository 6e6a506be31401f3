"""A worker with a large model: real Redis, and a loopback endpoint that answers when told to."""

import os
import signal

import pytest
from prometheus_client import generate_latest
from redis import Redis

from bot import doctor
from bot.settings import Settings
from bot.web.metrics import Metrics
from poetcore import InputError, Request
from poetcore.llm.caller import Caller
from poetcore.llm.exchange import Exchange
from tests.support.bot_api import eventually
from tests.support.endpoint import GOOD, LINES, Endpoint
from tests.support.jobs import MOON, WEB
from tests.support.server import OURS, Server
from worker.store.calls import Calls
from worker.store.layout import CALLS, CLOCK, DUE, POEM
from worker.studio import Arm, Studio

KEY = "sk-0123456789abcdef"


@pytest.fixture
def endpoint():
    with Endpoint() as running:
        yield running


@pytest.fixture
def studio(poet, endpoint, redis_url, monkeypatch):
    def studio(writes="llm", **given):
        named = {f"POETBOT_LLM_{name.upper()}": value for name, value in given.items()}
        settings = Settings(POETBOT_LLM_URL=endpoint.url, POETBOT_LLM_MODEL="big", **named)
        calls = Calls(redis, settings.llm_daily_calls)
        monkeypatch.setattr(poet, "llm", Caller(settings.llm_server, calls))
        return Studio([Arm(poet, "fast", writes=writes)], None, settings, calls)

    with Redis.from_url(redis_url) as redis:
        yield studio


@pytest.fixture
def hand(queue, claims):
    async def hand(studio, *ids, request=MOON):
        for id_ in ids:
            await queue.submit(id_, request, WEB)
        studio.answer(claims, claims.claim(32).jobs)
        claims.in_hand = set()

    return hand


@pytest.fixture
def ended(queue, claims):
    async def ended(*ids):
        """Each poem's writer, or the cause of its fallback."""
        eventually(lambda: claims.waiting.isdisjoint(ids))
        poems = [(await queue.outcome(id_)).poem for id_ in ids]
        return [poem.notes[-1].about if poem.notes else poem.writer for poem in poems]

    return ended


async def test_twenty_jobs_wait_together_and_hold_up_no_other(
    studio, hand, ended, endpoint, redis, claims
):
    opened, ids = studio(), list(map(str, range(20)))
    endpoint.gate.clear()
    for id_ in ids:
        await hand(opened, id_)
    endpoint.wait_for_calls(20)
    await hand(opened, "mend", request=Request.mending(" ".join(LINES)))
    assert (await ended("mend"), claims.waiting) == (["bundle"], set(ids))

    await redis.zadd(DUE, dict.fromkeys(ids, 0))
    claims.beat("worker")
    assert claims.claim(32).jobs == []
    await redis.zadd(DUE, {"0": 0})  # as if Redis had been away for longer than the lease
    await hand(opened)

    endpoint.gate.set()
    assert (await ended(*ids), len(endpoint.calls)) == (["llm"] * 20, 20)
    assert await redis.hget(POEM + "0", "bundle") == b"llm:big"


async def test_workers_share_the_days_cap_and_the_metrics_count(
    studio, hand, ended, endpoint, queue, redis
):
    endpoint.answers += [GOOD, 500]
    for id_, expected in (("a", "llm"), ("b", "server_error"), ("c", "cap")):
        await hand(studio(daily_calls=2), id_)
        assert await ended(id_) == [expected]
    await redis.hincrby(CALLS, "day", -1)
    await hand(studio(daily_calls=2), "d")
    assert await ended("d") == ["llm"]
    shown = generate_latest(Metrics(await queue.load(), None, await queue.llm_usage())).decode()
    for row in """calls_total 3, calls_today 1, tokens_total{kind="prompt"} 600,
        tokens_total{kind="completion"} 100, fallbacks_total{cause="cap"} 1,
        fallbacks_total{cause="server_error"} 1""".split(","):
        assert f"poetbot_llm_{row.strip()}.0" in shown


async def test_a_job_with_no_time_or_room_to_wait_is_written_at_once(
    studio, hand, ended, endpoint, queue, redis
):
    opened = studio(at_once=1)
    endpoint.gate.clear()
    for id_, field, value in (("last try", "attempts", 2), ("late", "waiting_since", 0)):
        await queue.submit(id_, MOON, WEB)
        await redis.hset(POEM + id_, field, value)
        await redis.hset(CLOCK, "time", 100_000)
        await hand(opened)
    await hand(opened, "waits")
    await hand(opened, "no room")
    assert await ended("last try", "late", "no room") == ["skipped"] * 3
    endpoint.gate.set()
    assert (await ended("waits"), len(endpoint.calls)) == (["llm"], 1)


async def test_the_bundles_arm_makes_no_call(studio, hand, ended, endpoint):
    await hand(studio("bundle"), "a")
    assert (await ended("a"), endpoint.calls) == (["bundle"], [])


async def test_an_unexpected_error_in_an_answer_ends_in_the_bundles_poem(
    studio, hand, ended, endpoint, monkeypatch
):
    endpoint.gate.clear()
    await hand(studio(), "a")
    monkeypatch.setattr(Exchange, "_poem", lambda *_: 1 / 0)
    endpoint.gate.set()
    assert await ended("a") == ["skipped"]


def test_a_killed_or_stopped_worker_loses_no_waiting_job(tmp_path, endpoint, vision_model):
    settings = {"POETBOT_LLM_URL": endpoint.url, "POETBOT_LLM_KEY": KEY, "POETBOT_EFFORT": "fast"}
    arguments = ("--verbose", "serve")
    with Server(tmp_path, None, arguments, **settings) as server:
        endpoint.gate.clear()
        ids = [server.submit(json={"theme": "明月"}) for _ in range(3)]
        endpoint.wait_for_calls(3, seconds=120)
        server.child("pool").kill()
        endpoint.gate.set()
        assert [server.outcome(id_)["lines"] for id_ in ids] == [LINES] * 3

        endpoint.answers.append(401)
        assert server.write(json={"theme": "明月"})["notes"][0]["about"] == "denied"

        endpoint.gate.clear()
        waiting = server.submit(json={"theme": "明月"})
        endpoint.wait_for_calls(8)
        server.child("worker").send_signal(signal.SIGTERM)
        assert server.outcome(waiting)["notes"][0]["about"] == "skipped"
        assert len(endpoint.calls) == 8
    kept = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert (b"poetbot:llm" in kept, KEY.encode() in kept) == (True, False)


async def test_the_doctor_tries_the_endpoint_its_grammar_and_the_cap(endpoint, redis_url, claims):
    async def examined(**given):
        named = {"POETBOT_LLM_URL": endpoint.url, "POETBOT_LLM_KEY": KEY, **given}
        settings = Settings(redis_url=redis_url, **named)
        _, ok, text = await doctor._llm(settings, settings.llm_server)
        assert KEY not in text
        return "" if ok else text

    assert await examined() == ""
    endpoint.answers += [401, GOOD, "诗"]
    assert "HTTP 401. Check POETBOT_LLM_KEY" in await examined()
    assert "ignores a grammar" in await examined(POETBOT_LLM_GRAMMAR="llama.cpp")
    assert await examined(POETBOT_LLM_GRAMMAR="llama.cpp") == ""
    with Redis.from_url(redis_url) as redis:
        assert Calls(redis, 0).admit()
    assert "calls are spent" in await examined(POETBOT_LLM_DAILY_CALLS=1)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", ["bundle"]),
        ("POETBOT_LLM_URL=http://llm/v1", ["llm"]),
        (
            "POETBOT_LLM_URL=http://llm/v1 POETBOT_EXPERIMENT=x POETBOT_WRITER_B=bundle",
            ["llm", "bundle"],
        ),
        ('POETBOT_LLM_URL=http://llm/v1 POETBOT_LLM_OPTIONS={"top_p":1}', ["llm"]),
        ("POETBOT_WRITER=llm", "needs POETBOT_LLM_URL"),
        (f"POETBOT_LLM_URL=http://llm/v1?key={KEY}", "POETBOT_LLM_URL: "),
        (f"POETBOT_LLM_KEY={KEY}…", "POETBOT_LLM_KEY: "),
        ("POETBOT_LLM_OPTIONS=[1]", "POETBOT_LLM_OPTIONS: "),
    ],
)
def test_the_settings_choose_the_writers(text, expected, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith(OURS)]:
        monkeypatch.delenv(name)
    (tmp_path / ".env").write_text("\n".join(text.split()), encoding="utf-8")
    if isinstance(expected, list):
        assert Settings.read().writers == expected
    else:
        with pytest.raises(InputError, match=expected) as caught:
            Settings.read()
        assert KEY not in str(caught.value)
