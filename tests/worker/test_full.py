"""A Redis that is out of memory or of disk, is damaged, or refuses the scripts; and `doctor`."""

import io
import json
import os
import re
import resource
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from itertools import count

import psutil
import pytest
from redis import Redis

from bot import doctor
from bot.export import export
from bot.settings import Settings
from poetcore import InputError, Request
from poetcore.themes import hub
from tests.support.bot_api import eventually
from tests.support.jobs import CHAT, MOON, WEB, WRITER, WRITTEN
from tests.support.server import bare_redis
from worker.jobs import BusyError
from worker.store import layout
from worker.store.archive import Archive
from worker.store.chats import Chats
from worker.store.duties import Duties
from worker.store.folder import why_redis_stopped
from worker.store.outbox import Outbox
from worker.store.pace import Pace
from worker.store.queue import Queue, connect
from worker.store.upkeep import rewrite_if_due
from worker.store.votes import Votes

DURABLE = ("--appendonly", "yes", "--appendfsync", "always")


@pytest.fixture
def redis_url():
    with bare_redis(*DURABLE) as url:
        yield url


async def examined(url, **settings):
    finding, _ = await doctor._store(Settings(redis_url=url, **settings))
    return "" if finding.ok else finding.text


async def test_a_redis_over_its_maxmemory_refuses_new_jobs_and_nothing_else(
    redis, redis_url, queue, claims
):
    for id_ in ("kept", "deleted", "forgotten", "waiting", "late"):
        await queue.submit(id_, MOON, replace(CHAT, author=id_))
    for id_ in ("kept", "deleted", "forgotten"):
        claims.succeed(id_, WRITER, WRITTEN)
    assert await examined(redis_url) == ""
    await redis.config_set("maxmemory", 1)

    assert "Raise its maxmemory" in await examined(redis_url)
    with pytest.raises(BusyError, match="store is full"):
        await (await Queue.open(redis)).submit("new", MOON, WEB)
    assert await queue.admin_token()
    assert await Duties(redis).take("polling", "me", 1)
    await Chats(redis).set("chat", "form", "五绝")
    await Pace(redis).wait_for_turn("chat", is_group=False)
    await Pace(redis).pause("chat", 1)
    await Outbox(redis).post("question", CHAT, "Erase?")
    assert len(await Outbox(redis).take(9, []) or await Outbox(redis).take(9, [])) == 4
    for voter in ("forgotten", "other"):
        assert await Votes(redis).cast("kept", "chat", voter, 1)

    claims.begin([job.id for job in claims.claim(1).jobs], WRITER)
    assert claims.succeed("waiting", WRITER, WRITTEN)
    await queue.sweep(deadline_seconds=0)
    assert (await queue.outcome("late")).error
    assert await Archive(redis).erase("deleted")
    assert await Archive(redis).forget("forgotten") == 1
    await rewrite_if_due(redis, 60)
    assert (await redis.info())["aof_rewrites"] == 1
    await export(Archive(redis), out := io.StringIO(), as_csv=False, votes=False)
    rows = map(json.loads, out.getvalue().splitlines())
    assert {row["id"]: row["up"] for row in rows} == {"kept": 1, "waiting": 0}


async def test_new_jobs_are_refused_while_there_is_still_room_to_write_the_others(redis, queue):
    await redis.config_set("maxmemory", 8 << 20)
    with pytest.raises(BusyError, match="store is full"):
        for number in count():
            await queue.submit(str(number), Request.of(photo=bytes(50_000)), WEB)
    assert await redis.lpush(layout.TASKS, bytes(100_000))


async def test_the_doctor_says_when_the_web_has_reached_its_bound(redis_url, queue, claims):
    await queue.submit("poem", MOON, WEB)
    claims.succeed("poem", WRITER, WRITTEN)
    assert await examined(redis_url, POETBOT_WEB_POEMS=2) == ""
    assert "Raise POETBOT_WEB_POEMS" in await examined(redis_url, POETBOT_WEB_POEMS=1)


WORKER = """
import logging, sys
from celery import signals
from worker.broker import WRITE_TASK, create_app
from worker.settings import WorkerSettings

logging.basicConfig(level="INFO")
signals.setup_logging.connect(lambda **_: None, weak=False)
app = create_app(WorkerSettings(redis_url=sys.argv[1]), publishing=False)

@app.task(name=WRITE_TASK)
def write():
    pass

app.worker_main(["worker", "--without-gossip", "--without-mingle", "--without-heartbeat"])
"""


async def test_a_worker_waits_quietly_for_a_full_redis(redis, redis_url, service, tmp_path):
    def logged(text, times=1):
        return eventually(lambda: (tmp_path / "log").read_text().count(text) == times)

    service._celery.send_task("poetbot.write")
    await redis.config_set("maxmemory", 1)
    with (tmp_path / "log").open("w") as log:
        worker = psutil.Popen([sys.executable, "-c", WORKER, redis_url], stdout=log, stderr=log)
    try:
        logged("this worker waits")
        await redis.config_set("maxmemory", 0)
        logged("succeeded")
        await redis.config_set("maxmemory", 1)
        logged("this worker waits", 2)
    finally:
        worker.terminate()
        worker.wait(60)
    assert "Traceback" not in (tmp_path / "log").read_text()


async def test_a_shorter_time_between_rewrites_holds_at_once(redis):
    for every_seconds, rewrites in ((3600, 1), (3600, 1), (60, 2)):
        await rewrite_if_due(redis, every_seconds)
        assert (await redis.info())["aof_rewrites"] == rewrites


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits another process")
async def test_a_rewrite_that_finds_no_room_is_loud_until_one_succeeds(redis, redis_url, caplog):
    async def rewrite(room):
        server.rlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
        await redis.delete(layout.ONCE + "rewrite")
        await rewrite_if_due(redis, 3600)

    server = psutil.Process((await redis.info())["process_id"])
    await redis.set("poems", os.urandom(200_000))
    await rewrite(resource.RLIM_INFINITY)
    await rewrite(60_000)
    [record] = caplog.records
    assert (record.levelname, "still in Redis's" in record.message) == ("ERROR", True)
    assert await examined(redis_url) == record.message
    assert await redis.ttl(layout.ONCE + "rewrite") <= 600
    await rewrite(resource.RLIM_INFINITY)
    assert await examined(redis_url) == ""


async def test_the_doctor_names_a_full_disk(redis, tmp_path, monkeypatch):
    settings = Settings(POETBOT_DATA_DIR=(await redis.config_get("dir"))["dir"])
    assert (await doctor._store(settings))[0].ok
    usage = shutil.disk_usage(tmp_path)._replace(free=60_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    finding, _ = await doctor._store(settings)
    assert (finding.ok, "what is erased may stay" in finding.text) == (False, True)
    finding, _ = await doctor._store(Settings(POETBOT_DATA_DIR=tmp_path))
    assert f"the disk of {tmp_path} is full" in finding.text


async def test_a_redis_that_cannot_read_its_files_is_given_a_remedy_that_works(tmp_path):
    (folder := tmp_path / "诗 data").mkdir()
    options = [*DURABLE, "--dir", folder, "--logfile", folder / "redis.log"]

    @contextmanager
    def started():
        with bare_redis(*options) as url, Redis.from_url(url) as client:
            eventually(lambda: not client.info()["loading"])
            yield url

    def fails_to_start():
        command = ["redis-server", "--port", "0", "--unixsocket", "redis.sock", *options]
        assert subprocess.run(command, cwd=tmp_path, timeout=60).returncode
        return why_redis_stopped(folder)

    with started() as url:
        async with connect(url) as redis:
            await (await Queue.open(redis)).submit("kept", MOON, WEB)
    assert why_redis_stopped(folder) is None
    [latest] = folder.rglob("*.aof")
    latest.write_bytes(latest.read_bytes() + bytes(4096))  # as a power cut can leave it
    remedy = re.search("`(redis-check-aof.*)`", cause := fails_to_start())[1]
    assert (await doctor._store(Settings(POETBOT_DATA_DIR=folder)))[0].text == cause

    subprocess.run(remedy, shell=True, input=b"y\n", check=True)  # noqa: ASYNC221
    with started() as url:
        async with connect(url) as redis:
            assert await (await Queue.open(redis)).outcome("kept")
    for path in folder.rglob("appendonly.aof*"):
        path.write_bytes(bytes(path.stat().st_size))
    assert "restore a backup" in fails_to_start().lower()


def test_the_doctor_names_a_damaged_vision_model(tmp_path, monkeypatch):
    monkeypatch.setattr(hub, "_snapshot", lambda: tmp_path)
    for name in (hub.TOKENIZER, hub.WEIGHTS):
        (tmp_path / name).write_bytes(bytes(100))
    _, ok, text = doctor._vision()
    assert (ok, "damaged. Run `poetcore download`" in text) == (False, True)


async def test_a_redis_that_refuses_undeclared_keys_is_named_at_once():
    with socket.create_server(("127.0.0.1", 0)) as free:
        bus = ["--bind", "127.0.0.1", "--cluster-port", str(free.getsockname()[1])]
    with bare_redis("--cluster-enabled", "yes", *bus) as url:
        async with connect(url) as redis:
            with pytest.raises(InputError, match="not declared in KEYS"):
                await Queue.open(redis)
        assert "not declared in KEYS" in await examined(url)
