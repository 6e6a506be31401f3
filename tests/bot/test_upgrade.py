"""The first release's own code fills a Redis, and today's code carries on from it."""

import json
import shutil
import subprocess
from collections import Counter
from contextlib import closing, suppress
from functools import partial
from itertools import chain
from operator import eq
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from poetcore.bundle import SHIPPED, Bundle
from tests.conftest import FIRST_RELEASE
from tests.support.bot_api import BotApi, eventually
from tests.support.server import ADMIN_TOKEN, Server, gone
from tests.support.shared import crescent_moon

ADMIN = {"Authorization": f"Bearer {ADMIN_TOKEN}"}
READER, GROUP = 1, -2


def exported(server):
    return {row["id"]: row for row in map(json.loads, server.run("export").stdout.splitlines())}


def statistics(server):
    return server.http.get("/api/stats", headers=ADMIN).json()


def holds(new, old):
    """Whether all of `old` is there, though fields may have been added."""
    if isinstance(old, dict):
        return all(name in new and holds(new[name], value) for name, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.fixture(scope="module")
def release(tmp_path_factory, released_bundle, vision_model):
    """What the release was asked and showed, before it was killed with jobs still waiting."""
    code, old = tmp_path_factory.mktemp("code"), SimpleNamespace()
    command = ["git", "archive", FIRST_RELEASE, "bot", "worker", "poetcore", ":!poetcore/bundled"]
    archive = subprocess.check_output(command, cwd=Path(__file__).parents[2])
    subprocess.run(["tar", "-x", "-C", code], input=archive, check=True)
    (code / "poetcore" / "bundled").symlink_to(released_bundle.folder)

    old.folder, old.telegram = tmp_path_factory.mktemp("release"), (telegram := BotApi())
    with closing(telegram):
        with Server(old.folder, telegram, PYTHONPATH=str(code), POETBOT_EFFORT="fast") as server:
            server.wait_for_worker()
            old.settings = telegram.ask(READER, text="/settings")
            telegram.press(old.settings, READER, "五绝")
            old.poem = telegram.ask(READER, text="明月")
            telegram.press(old.poem, READER, "👍")
            telegram.press(telegram.ask(GROUP, text="/acrostic 春夏秋冬"), 3, "👎")
            id_ = server.write(json={"theme": "梅花"})["id"]
            server.http.post(f"/api/poems/{id_}/votes", json={"value": -1, "reason": "dull"})
            old.web_poem, old.rows = server.outcome(id_), exported(server)
            old.statistics = statistics(server)
            assert {row["bundle"] for row in old.rows.values()} == {released_bundle.version}
            assert (old.statistics["poems"], old.statistics["votes"]) == (3, 3)

            server.child("pool").suspend()
            old.message = telegram.say(GROUP, text="/poem 秋风")
            old.jobs = [
                server.submit(files={"photo": crescent_moon()}),
                server.http.post(f"/api/poems/{id_}/again", json={"line": 2}).json()["id"],
            ]
            eventually(lambda: not telegram.updates)
            children = server.descendants()
            for process in (server.process, *reversed(children)):
                with suppress(psutil.NoSuchProcess):
                    process.kill()
            eventually(lambda: gone(children))
        old.calls = list(telegram.calls)
        yield old


@pytest.fixture
def start(release, tmp_path):
    """Today's service, on a copy of what the release left."""
    shutil.copytree(release.folder, tmp_path / "new", ignore=shutil.ignore_patterns("*.sock"))
    release.telegram.calls[:] = release.calls
    yield partial(Server, tmp_path / "new", release.telegram, POETBOT_EFFORT="fast")
    assert not release.telegram.refused


def test_poems_votes_statistics_and_settings_open_whole(release, start):
    telegram = release.telegram
    with start(["serve", "--no-worker"]) as server:
        assert holds(statistics(server), release.statistics)
        assert holds(exported(server), release.rows)
        assert holds(server.outcome(release.web_poem["id"]), release.web_poem)
        [title] = [row["title"] for row in release.rows.values() if row["channel"] == "private"]
        assert all(title in telegram.ask(READER, text=name).text for name in ("/history", "/top"))
        telegram.press(release.settings, READER, "繁體")
        faces = chain(*telegram.ask(READER, text="/settings").buttons)
        assert {"✓ 五绝", "✓ 繁體"} <= set(faces)
        telegram.press(release.poem, READER, "👎")
        assert "Votes: 1 (👍 0 · 👎 1)" in telegram.ask(READER, text="/stats").text
        assert "明月" in telegram.press_for_reply(release.poem, READER, "Why").text
    assert "Traceback" not in server.log


@pytest.mark.parametrize("bundle", ["shipped", "released"])
def test_a_new_worker_answers_old_jobs_and_old_buttons(release, start, released_bundle, bundle):
    telegram, folder = release.telegram, SHIPPED if bundle == "shipped" else released_bundle.folder
    with start(POETBOT_BUNDLE=str(folder)) as server:
        server.wait_for_worker()
        assert "《" in telegram.reply_to(release.message).text
        of_photo, rewritten = map(server.outcome, release.jobs)
        assert "月" in of_photo["themes"][0]
        same = list(map(eq, rewritten["lines"], release.web_poem["lines"]))
        assert same == [True, False, True, True]
        for face in ("Another", "As ", "✎3"):
            assert "《" in telegram.press_for_reply(release.poem, READER, face).text
        by_bundle = {row["value"]: row["poems"] for row in statistics(server)["by"]["bundle"]}
        assert Counter(by_bundle) == Counter(
            [released_bundle.version] * 3 + [Bundle.open(folder).version] * 6
        )
    assert "Traceback" not in server.log
