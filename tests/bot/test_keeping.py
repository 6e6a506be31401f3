"""What stays on disk: backups, and the erasing of what was deleted."""

import re
import subprocess
from pathlib import Path

import pytest
import redis

from tests.support.bot_api import eventually
from tests.support.server import ADMIN_TOKEN, Server
from tests.support.shared import crescent_moon
from worker.store.queue import connect
from worker.store.upkeep import risks

pytestmark = pytest.mark.usefixtures("vision_model")
MANUAL = Path(__file__).parents[2] / "docs" / "data.md"


def run_from_manual(server, holding):
    blocks = re.findall(r"```sh\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)
    [commands] = [block for block in blocks if holding in block]
    names = {"SOCKET": str(server.socket), "DATA": server.environment["POETBOT_DATA_DIR"]}
    subprocess.run(
        ["sh", "-ec", commands], cwd=server.folder, env=server.environment | names, check=True
    )


def test_the_manuals_backup_restores_poems_votes_and_buttons(tmp_path, own_telegram):
    telegram = own_telegram
    with Server(tmp_path, telegram) as server:
        poem = telegram.ask(1, text="明月")
        telegram.press(poem, 1, "👍")
        exported = server.run("export").stdout
        run_from_manual(server, "--rdb")
        telegram.ask(1, text="雪")
    run_from_manual(server, "appendonly.aof")
    with Server(tmp_path, telegram, ["serve", "--no-worker"]) as server:
        assert server.run("export").stdout == exported
        telegram.press(poem, 1, "👎")
        assert "Poems: 1 (100% rated)\nVotes: 1 (👍 0" in telegram.ask(1, text="/stats").text


def test_erased_words_and_photos_leave_the_disk(tmp_path):
    def on_disk(data):
        files = (tmp_path / "诗 data").rglob("*.*")
        try:
            return any(data in path.read_bytes() for path in files if path.is_file())
        except FileNotFoundError:  # a rewrite has just ended
            return True

    with Server(tmp_path, POETBOT_REWRITE_MINUTES="0.05") as server:
        with redis.Redis(unix_socket_path=str(server.socket)) as store:
            store.config_set("rdbcompression", "no")
        words, photo = "明月 and a secret", crescent_moon()
        id_ = server.write(files={"photo": photo}, data={"theme": words})["id"]
        eventually(lambda: not on_disk(photo))
        assert on_disk(words.encode())
        server.http.delete(f"/api/poems/{id_}", headers={"Authorization": f"Bearer {ADMIN_TOKEN}"})
        eventually(lambda: not on_disk(words.encode()))
        assert "Give it" not in server.log


async def test_each_way_that_redis_could_lose_data_is_named(redis_url):
    async with connect(redis_url) as store:
        await store.config_set("maxmemory-policy", "allkeys-lru")
        assert [re.search("`(.*)`", risk)[1] for risk in await risks(store)] == [
            "maxmemory-policy noeviction",
            "appendonly yes",
        ]
        await store.config_set("maxmemory-policy", "noeviction", "appendonly", "yes")
        assert ["appendfsync always" in risk for risk in await risks(store)] == [True]
