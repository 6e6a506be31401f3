"""What other users of the machine, and readers of its log, can see."""

import stat
from pathlib import Path
from urllib.parse import unquote

import pytest
import redis

from bot.folder import make_private
from poetcore.errors import InputError
from tests.support.bot_api import eventually
from tests.support.server import Server

FRONT = ["--verbose", "serve", "--no-worker"]


def open_to_others(folder):
    return [path for path in [folder, *folder.rglob("*")] if path.stat().st_mode & 0o077]


def test_a_folder_left_open_is_made_private_and_stays_so(tmp_path):
    server = Server(tmp_path, arguments=FRONT)
    folder = Path(server.environment["POETBOT_DATA_DIR"])
    (folder / "appendonlydir").mkdir(parents=True)
    for name in ("redis.log", "serve.lock", "appendonlydir/earlier.aof"):
        (folder / name).touch()
    for path in [folder, *folder.rglob("*")]:
        path.chmod(0o755 if path.is_dir() else 0o644)
    with server, redis.Redis(unix_socket_path=str(server.socket)) as store:
        eventually(lambda: store.info("persistence")["aof_rewrites"])
    assert len(list(folder.glob("appendonlydir/*"))) > 2
    assert open_to_others(folder) == []


def test_what_is_not_ours_keeps_its_permissions(tmp_path):
    (folder := tmp_path / "data").mkdir()
    (outside := tmp_path / "public.txt").touch()
    outside.chmod(0o644)
    (folder / "link").symlink_to(outside)
    make_private(folder)
    assert stat.S_IMODE(outside.stat().st_mode) == 0o644
    folder.chmod(0o1777)
    with pytest.raises(InputError, match="shared by all users"):
        make_private(folder)
    assert stat.S_IMODE(folder.stat().st_mode) == 0o1777


@pytest.mark.parametrize("given", ["", "my own+token%41"])
def test_the_admin_token_is_in_no_log_and_a_command_prints_its_link(tmp_path, redis_url, given):
    with Server(tmp_path, None, FRONT, REDIS_URL=redis_url, POETBOT_ADMIN_TOKEN=given) as server:
        page, _, token = server.run("dashboard").stdout.strip().partition("#")
        admin = {"Authorization": f"Bearer {(token := unquote(token))}"}
        assert page == f"{server.url}/dashboard"
        assert server.http.get("/api/stats", headers=admin).json()["scope"] == "all"
        # The HTTP parser logs a line that it cannot read.
        assert b" 400 " in server.raw(f"GET / HTTP/1.1\r\nAuthorization Bearer {token}\r\n\r\n")
        if given:
            server.environment["POETBOT_ADMIN_TOKEN"] = ""
            assert "Set the same" in server.run("dashboard").stderr
    assert (token in server.log, "Bearer [secret]" in server.log) == (False, True)
