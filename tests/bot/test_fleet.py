"""Several processes on one Redis, and what happens when some are slow or missing."""

import os
import re
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import psutil
import pytest
import redis

from tests.support.bot_api import eventually
from tests.support.server import Server, frozen
from worker.store import layout
from worker.store.queue import DEADLINE_SECONDS

pytestmark = pytest.mark.usefixtures("vision_model")


@pytest.fixture
def telegram(own_telegram):
    return own_telegram


@pytest.fixture
def start(tmp_path, telegram, redis_url):
    with ExitStack() as stack:

        def start(name, **settings):
            arguments = ["worker"] if "worker" in name else ["serve", "--no-worker"]
            settings = {"REDIS_URL": redis_url, "OMP_NUM_THREADS": "1"} | settings
            return stack.enter_context(Server(tmp_path / name, telegram, arguments, **settings))

        yield start


def jobs(step, server):
    return re.findall(rf"Job (\w+) {step}", server.log)


def test_two_front_ends_and_two_workers_answer_each_request_once(start, telegram, redis_url):
    workers = [start(f"worker{n}", POETBOT_EFFORT="fast") for n in range(2)]
    fronts = [start(f"front{n}", POETBOT_WEBHOOK_URL="https://poems.example") for n in range(2)]
    eventually(lambda: all("listening" in front.log for front in fronts))
    eventually(
        lambda: "poetbot_workers 2" in fronts[0].http.get("/metrics").text or time.sleep(0.2)
    )
    asked = [telegram.message(chat, text="七律 雪") for chat in range(1, 41)]
    for at, message in enumerate(asked):
        for front in (fronts[at % 2], fronts[1 - at % 2]):
            assert telegram.post(front, {"update_id": at, "message": message}) == 200
    assert all("《" in telegram.reply_to(message).text for message in asked)
    assert fronts[1].outcome(fronts[0].submit(json={"theme": "雪"}))["status"] == "done"
    assert all(jobs("written", w) for w in workers) and all(jobs("answered", f) for f in fronts)

    # A job that outlasts its lease is written twice, and stored and sent once.
    pools = [psutil.Process(worker.process.pid).children()[0] for worker in workers]
    with redis.Redis.from_url(redis_url) as store, ExitStack() as stalled:
        with frozen(psutil.Process(workers[1].process.pid)), frozen(pools[1]):
            while True:
                asked.append(telegram.message(len(asked) + 1, text="七律 秋风"))
                telegram.post(fronts[0], {"update_id": len(asked), "message": asked[-1]})
                [job] = eventually(lambda: store.zrange(layout.OPEN, 0, -1))
                key = layout.POEM.encode() + job
                eventually(lambda key=key: store.hget(key, "bundle"))
                stalled.enter_context(frozen(pools[0]))
                if store.hget(key, "status") == b"queued":
                    break
                stalled.close()
        telegram.reply_to(asked[-1])
        stalled.close()
        eventually(lambda: all(job[:8].decode() in jobs("written", worker) for worker in workers))
        eventually(lambda: not store.xlen(layout.OUTBOX))
        assert int(store.hget(layout.STATS + "all", "poems")) == len(asked) + 1
    assert [len(telegram.replies_to(message)) for message in asked] == [1] * len(asked)


def test_one_front_end_polls_and_another_takes_over_when_it_is_killed(start, telegram):
    first = start("first")
    telegram.ask(1, text="/help")
    second = start("second")
    eventually(lambda: "listening" in second.log)
    assert "Redis does not persist" in second.log
    for chat in range(2, 8):
        telegram.say(chat, text="雪")
        eventually(lambda: not telegram.updates)
    assert (len(jobs("accepted", first)), jobs("accepted", second)) == (6, [])
    first.process.kill()
    assert "/acrostic" in telegram.ask(9, text="/help").text


def test_with_no_worker_users_are_told_so_and_a_full_queue_refuses_at_once(start, telegram):
    front = start("front", POETBOT_QUEUE_LIMIT="4")

    def submit(address):
        headers = {"X-Forwarded-For": f"198.51.100.1, {address}"}
        return front.http.post("/api/poems", json={"theme": "雪"}, headers=headers)

    waiting = telegram.say(1, text="明月")
    eventually(lambda: jobs("accepted", front))
    addresses = ["2001:db8::1", "2001:db8::2", "2001:db8::3", "192.0.2.1", "192.0.2.2"]
    answers = [submit(address) for address in addresses]
    assert [answer.status_code for answer in answers] == [202, 202, 429, 202, 503]
    assert answers[-1].headers["Retry-After"]
    assert "try again in a minute" in telegram.ask(2, text="明月").text
    assert "No poet is at work" in front.outcome(answers[0].json()["id"])["error"]
    assert "No poet is at work" in telegram.reply_to(waiting).text


def test_a_job_that_kills_its_process_is_given_up_and_slow_replacements_go_on(
    start, telegram, tmp_path
):
    (tmp_path / "sitecustomize.py").write_text(
        """
import os, time
from worker.store.claims import Claims

claim = Claims.claim

def deadly(self, most):
    claimed = claim(self, most, lease_seconds=0.5)
    if any(job.request.words == "毒" for job in claimed.jobs):
        os.kill(os.getpid(), 9)
    return claimed

Claims.claim = deadly
os.register_at_fork(after_in_child=lambda: time.sleep(4.5))  # longer than Celery waits by default
""",
        encoding="utf-8",
    )
    start("worker", PYTHONPATH=os.fspath(tmp_path))
    start("front").wait_for_worker()
    deadly = telegram.say(1, text="毒")
    [reply] = eventually(lambda: telegram.replies_to(deadly), DEADLINE_SECONDS)  # three model loads
    assert "stopped the poet each time" in reply.text
    assert "《" in telegram.ask(1, text="明月").text


@pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's")
def test_a_front_end_with_capped_memory_takes_many_large_bodies_at_once(start):
    front = start("front", MALLOC_ARENA_MAX="1")
    front.submit(files={"photo": bytes(2 << 20)})
    process = psutil.Process(front.process.pid)
    process.rlimit(psutil.RLIMIT_AS, (process.memory_info().vms + (300 << 20),) * 2)

    def endless():
        yield b'--x\r\nContent-Disposition: form-data; name="photo"; filename="a"\r\n\r\n'
        yield from [bytes(1 << 20)] * 400

    def status(request):
        return front.http.post("/api/poems", **request).status_code

    with ThreadPoolExecutor(24) as pool:
        statuses = Counter(pool.map(status, [{"files": {"photo": bytes(20 << 20)}}] * 24))
    assert set(statuses) <= {202, 429, 503}
    assert 0 < statuses[202] <= 12
    form = {"Content-Type": "multipart/form-data; boundary=x"}
    assert status({"content": endless(), "headers": form}) == 413
    assert status({"content": endless()}) == 413
    assert "Traceback" not in front.log
