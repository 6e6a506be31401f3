"""Sends requests and votes while the service is killed or stalled and Telegram misbehaves.

.venv/bin/python -m benchmarks.faults [REQUESTS [FAULTS_OF_EACH_KIND]]
"""

import asyncio
import json
import random
import socket
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import psutil

from tests.support.bot_api import BAD_GATEWAY, BotApi, Call, eventually, throttled
from tests.support.recount import counters, recount, stored
from tests.support.server import Server, gone
from tests.support.shared import crescent_moon
from worker.store import layout
from worker.store.claims import LEASE_SECONDS
from worker.store.queue import connect

PARTS = ("pool", "worker", "front end", "redis", "stalled worker")
RECOVERY_SECONDS = 60
_THEMES = ("明月", "雪", "思乡", "梅花", "秋风", "送别")
_PATIENCE_SECONDS = 180
_STALL_SECONDS = LEASE_SECONDS + 2


@dataclass
class Report:
    requests: int = 0
    poems: int = 0
    failure_messages: int = 0
    failure_causes: Counter[str] = field(default_factory=Counter)
    lost: int = 0
    stored_twice: int = 0
    repeats_after_a_lost_answer: int = 0
    other_repeats: int = 0
    votes_acknowledged: int = 0
    votes_missing: int = 0
    votes_never_cast: int = 0
    counters_equal_a_recount: bool = False
    left_running: int = 0
    slow_downloads: int = 0
    slow_downloads_with_a_poem: int = 0
    mishaps: Counter[str] = field(default_factory=Counter)
    recoveries: dict[str, list[float]] = field(default_factory=dict)

    @property
    def kept_the_promise(self) -> bool:
        faults = self.lost, self.stored_twice, self.other_repeats, self.left_running
        return (
            not any([*faults, self.votes_missing, self.votes_never_cast])
            and self.counters_equal_a_recount
            and max(map(max, self.recoveries.values())) <= RECOVERY_SECONDS
        )


class Run:
    """Each request's words end in a tag of its own, by which it is found in Redis."""

    def __init__(self, server: Server, telegram: BotApi) -> None:
        self.server, self.telegram, self.report = server, telegram, Report()
        self.rng, self.photo = random.Random(1), crescent_moon()
        self.messages: dict[str, dict] = {}  # by words
        self.web: dict[str, str] = {}  # the ids of those that got a 202, by words
        self.votes: dict[str, str] = {}  # by words: those that were acknowledged
        self.unsure_votes: set[str] = set()  # those that got an error, and may count or not
        self.slow: list[str] = []  # the words of those whose photo was held back
        self.front_end_kills: list[float] = []
        telegram.mishap = self._mishap

    def _mishap(self, method: str) -> object:
        kinds = {"none": None, "429": throttled(1), "502": BAD_GATEWAY, "timeout": "hang"}
        [kind] = self.rng.choices(list(kinds), [92, 3, 4, 1 if method.startswith("send") else 0])
        self.report.mishaps[kind] += 1
        return kinds[kind]

    def ask(self) -> None:
        words = f"{self.rng.choice(_THEMES)} {self.telegram.new_id()}"
        if self.rng.random() < 0.25:
            with suppress(httpx.TransportError):  # then it was not accepted
                answer = self.server.http.post("/api/poems", json={"theme": words})
                if answer.status_code == 202:
                    self.web[words] = answer.json()["id"]
        else:
            is_photo = self.rng.random() < 0.05
            content = {"photo": self.telegram.photo(self.photo)} if is_photo else {}
            content["caption" if is_photo else "text"] = words
            self.messages[words] = self.telegram.say(self.telegram.new_id(), **content)

    @contextmanager
    def slow_download(self) -> Iterator[None]:
        """Send a photo that Telegram does not hand over until the block ends."""
        sizes, chat = self.telegram.photo(self.photo), self.telegram.new_id()
        self.telegram.stalled.update(size["file_id"] for size in sizes)
        self.slow.append(words := f"明月 {chat}")
        self.messages[words] = self.telegram.say(chat, photo=sizes, caption=words)
        yield
        self.telegram.stalled.clear()

    def replies(self) -> dict[str, list[Call]]:
        by_chat = {message["chat"]["id"]: words for words, message in self.messages.items()}
        found: dict[str, list[Call]] = {words: [] for words in self.messages}
        for call in self.telegram.sent():
            if call["chat_id"] in by_chat:
                found[by_chat[call["chat_id"]]].append(call)
        return found

    def vote(self) -> None:
        """A press stays with Telegram until it is confirmed, so in the end every one must count."""
        value = self.rng.choice(["1", "-1"])
        if self.rng.random() < 0.25 and (fresh := sorted(self.web.keys() - self.votes.keys())):
            self.unsure_votes.add(words := self.rng.choice(fresh))
            with suppress(httpx.TransportError):
                path = f"/api/poems/{self.web[words]}/votes"
                if self.server.http.post(path, json={"value": int(value)}).status_code == 200:
                    self.votes[words] = value
            return
        for words, sent in self.replies().items():
            if sent and "《" in sent[0].text and words not in self.votes:
                face = "👍" if value == "1" else "👎"
                self.telegram.push(self.telegram.button_press(sent[0], sent[0]["chat_id"], face))
                self.votes[words] = value
                return

    def load(self, requests: int) -> None:
        for _ in range(requests):
            self.ask()
            self.vote()
            time.sleep(self.rng.uniform(0, 0.2))

    def stall_worker(self) -> None:
        """For longer than its leases last."""
        for process in (self.server.child("worker"), self.server.child("pool")):
            process.suspend()
            threading.Timer(_STALL_SECONDS, process.resume).start()

    def kill(self, part: str) -> None:
        if part != "front end":
            return self.server.child(part).kill()
        children = self.server.descendants()
        self.server.process.kill()
        self.front_end_kills.append(time.monotonic())
        _, alive = psutil.wait_procs(children, timeout=2)
        self.report.left_running += sum(not gone([child]) for child in alive)
        self.server.launch()  # as systemd or a container engine would

    def seconds_to_recover(self, part: str, requests: int) -> float:
        """From the fault, amid requests, until one sent after it has its poem."""
        self.load(requests // 2)
        killed = time.monotonic()
        if part == "stalled worker":
            self.stall_worker()
        else:
            self.kill(part)
        probes = [self.telegram.say(self.telegram.new_id(), text="明月") for _ in range(2)]
        self.load(requests - requests // 2)

        def answered() -> list[float]:
            time.sleep(0.2)
            return [
                c.at for probe in probes for c in self.telegram.replies_to(probe) if "《" in c.text
            ]

        return min(eventually(answered, _PATIENCE_SECONDS)) - killed

    async def _settle(self) -> None:
        async with connect(f"unix://{self.server.socket}") as redis:
            end = time.monotonic() + _PATIENCE_SECONDS
            while time.monotonic() < end:
                await asyncio.sleep(0.5)
                busy = bool(self.telegram.updates) or await redis.zcard(layout.OPEN)
                if not busy and not await redis.xlen(layout.OUTBOX):
                    return

    async def audit(self) -> None:
        await self._settle()
        report = self.report
        async with connect(f"unix://{self.server.socket}") as redis:
            jobs, votes = await stored(redis, layout.POEM), await stored(redis, layout.VOTES)
            report.counters_equal_a_recount = await counters(redis) == await recount(redis)
        words_of = {id_: json.loads(job["request"])["words"] for id_, job in jobs.items()}
        poems = Counter(words_of[id_] for id_, job in jobs.items() if job["status"] == "done")
        report.failure_causes.update(job["error"] for job in jobs.values() if "error" in job)
        replies = self.replies()
        for id_ in self.web.values():
            report.lost += jobs.get(id_, {}).get("status") not in ("done", "failed")
        for words, sent in replies.items():
            report.lost += not sent or any(
                ("《" in call.text) != bool(poems[words]) for call in sent
            )
            for call in sent[:-1]:
                cut_off = any(-0.1 < kill - call.at < 1 for kill in self.front_end_kills)
                report.repeats_after_a_lost_answer += call.unanswered or cut_off
                report.other_repeats += not (call.unanswered or cut_off)
        asked = [*self.web, *replies]
        report.requests, report.poems = len(asked), sum(bool(poems[words]) for words in asked)
        report.slow_downloads = len(self.slow)
        report.slow_downloads_with_a_poem = sum(bool(poems[words]) for words in self.slow)
        report.failure_messages = report.requests - report.poems - report.lost
        report.stored_twice = sum(poems[words] > 1 for words in asked)

        counted = {words_of[id_]: list(own.values()) for id_, own in votes.items()}
        report.votes_acknowledged = len(self.votes)
        report.votes_missing = sum(counted.get(words) != [v] for words, v in self.votes.items())
        report.votes_never_cast = len(counted.keys() - self.votes.keys() - self.unsure_votes)


def fault_run(folder: Path, requests: int, kills: int) -> Report:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])  # the same after each restart
    telegram = BotApi()
    settings = {"POETBOT_PORT": port, "POETBOT_SEND_SPEED": "1", "POETBOT_EFFORT": "fast"}
    with closing(telegram), Server(folder, telegram, **settings) as server:
        server.wait_for_worker()
        run, parts = Run(server, telegram), list(PARTS * kills)
        random.Random(2).shuffle(parts)
        for part in parts:
            with run.slow_download():  # so other chats must get their poems while it hangs
                seconds = run.seconds_to_recover(part, requests // len(parts) - 1)
            run.report.recoveries.setdefault(part, []).append(round(seconds, 1))
        while len(run.messages) + len(run.web) < requests:
            run.load(1)
        asyncio.run(run.audit())
    return run.report


def main(requests: int = 1000, kills: int = 3) -> None:
    with tempfile.TemporaryDirectory() as folder:
        report = fault_run(Path(folder), requests, kills)
    for name, value in vars(report).items():
        print(f"{name.replace('_', ' ')}: {value}")
    sys.exit(0 if report.kept_the_promise else 1)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
