"""Times HTTP and Telegram, with a real worker and Redis, and a Bot API server on loopback."""

import asyncio
import random
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import aiohttp
import psutil
import redis

from benchmarks.timing import latency, photo, rate, row, scaled, seconds, times_of
from tests.support.bot_api import BotApi, eventually
from tests.support.server import Server
from tests.support.shared import STORK_TOWER
from worker.store import layout

_UPDATES = 2000
_CONNECTIONS = 16


@contextmanager
def serving(folder: Path, *arguments: str, **settings: str) -> Iterator[tuple[Server, BotApi]]:
    telegram = BotApi()
    with closing(telegram), Server(folder, telegram, ["serve", *arguments], **settings) as server:
        ready = "is listening" if arguments else "vision model is ready"
        eventually(lambda: ready in server.log or time.sleep(0.1), seconds=600)
        if not arguments:
            server.wait_for_worker()
        yield server, telegram


async def write_many(server: Server, bodies: list[dict[str, str]], at_once: int = 100) -> None:
    """Keep that many jobs waiting, until all have their poems."""
    waiting = iter(bodies)

    async def client(http: aiohttp.ClientSession) -> None:
        for body in waiting:
            id_ = (await (await http.post("/api/poems", json=body)).json())["id"]
            (await (await http.get(f"/api/poems/{id_}?wait=60")).json())["lines"][0]

    async with aiohttp.ClientSession(server.url, raise_for_status=True) as http:
        await asyncio.gather(*(client(http) for _ in range(at_once)))


def time_requests(folder: Path, themes: list[str]) -> None:
    with serving(folder, POETBOT_SEND_SPEED="1") as (server, telegram):

        def ask(content: dict[str, object]) -> None:
            telegram.ask(telegram.new_id(), **content)

        ids: list[str] = []
        times = times_of(lambda t: ids.append(server.write(json={"theme": t})["id"]), themes[:31])
        latency("HTTP: theme to poem", times)
        with redis.Redis(unix_socket_path=str(server.socket)) as store:
            writing = [int(store.hget(layout.POEM + id_, "write_ms")) for id_ in ids[1:]]
        overheads = [whole - part for whole, part in zip(times, writing, strict=True)]
        latency("Of that, outside the pipeline", overheads, 20)
        uploads = [{"photo": photo(4000, 3000)}] * 6
        latency(
            "HTTP: 12-megapixel photo to card",
            times_of(lambda files: server.write(files=files, data={"card": "true"}), uploads),
        )
        texts = [{"text": STORK_TOWER}] * 51
        latency(
            "HTTP: check", times_of(lambda text: server.http.post("/api/check", json=text), texts)
        )
        latency(
            "Telegram: theme to card", times_of(ask, [{"text": theme} for theme in themes[:16]])
        )
        pictures = [{"photo": telegram.photo(photo(800, 600))}] * 16
        latency("Telegram: photo to card", times_of(ask, pictures), 600)
        bodies = [{"theme": theme} for theme in themes[:60]]
        took = seconds(lambda: asyncio.run(write_many(server, bodies)))
        rate("HTTP: a backlog, one worker, default effort", len(bodies), took)


def time_backlog(folder: Path, themes: list[str]) -> None:
    with serving(folder, POETBOT_EFFORT="fast") as (server, _):
        bodies = [{"theme": theme} for theme in random.choices(themes, k=400)]
        parts = {
            "the front end": psutil.Process(server.process.pid),
            "Redis": server.child("redis"),
        }
        before = {name: sum(process.cpu_times()[:2]) for name, process in parts.items()}
        took = seconds(lambda: asyncio.run(write_many(server, bodies)))
        rate("HTTP: a backlog, one worker, fast effort", len(bodies), took, 25 / scaled(1))
        for name, process in parts.items():
            each = 1000 * (sum(process.cpu_times()[:2]) - before[name]) / len(bodies)
            row(f"For each of those, processor time in {name}", f"{each:.1f} ms", len(bodies))


async def _post_all(server: Server, secret: str, updates: list[dict[str, object]]) -> list[float]:
    waiting, times = iter(updates), []

    async def connection(http: aiohttp.ClientSession) -> None:
        for update in waiting:
            started = time.perf_counter()
            await (await http.post("/telegram", json=update)).read()
            times.append(1000 * (time.perf_counter() - started))

    headers = {"X-Telegram-Bot-Api-Secret-Token": secret}
    async with aiohttp.ClientSession(server.url, headers=headers, raise_for_status=True) as http:
        await asyncio.gather(*(connection(http) for _ in range(_CONNECTIONS)))
    return times


def time_intake(folder: Path, themes: list[str]) -> None:
    """Each update is from another person, and ends as a job in Redis. No worker runs."""
    for name, hook in (("webhook", "https://poems.example"), ("polling", "")):
        settings = {"POETBOT_WEBHOOK_URL": hook, "POETBOT_QUEUE_LIMIT": str(2 * _UPDATES)}
        with serving(folder / name, "--no-worker", POETBOT_SEND_SPEED="1", **settings) as (
            server,
            telegram,
        ):
            updates = [
                {"update_id": chat, "message": telegram.message(chat, text=random.choice(themes))}
                for chat in range(1, _UPDATES + 1)
            ]
            started, times = time.perf_counter(), []
            if hook:
                times = asyncio.run(_post_all(server, telegram.webhook["secret_token"], updates))
            else:
                telegram.deliver(updates)
                eventually(lambda: not telegram.updates)
            rate(
                f"Telegram: updates accepted, {name}",
                _UPDATES,
                time.perf_counter() - started,
                300 / scaled(1),
            )
            if f"poetbot_open_jobs {_UPDATES}.0" not in server.http.get("/metrics").text:
                raise RuntimeError("Some updates did not become jobs.")
            if times:
                latency(f"Each of those, over {_CONNECTIONS} connections", times, 100, 100)
