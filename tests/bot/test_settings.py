"""Reading `.env` and the environment."""

import os
import subprocess
import sys

import pytest

from bot.settings import Settings
from poetcore.errors import InputError
from tests.support.server import OURS

SECRET = "s3cr3tVALUE"


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith(OURS)]:
        monkeypatch.delenv(name)

    def read(text="", **variables):
        (tmp_path / ".env").write_bytes(text if isinstance(text, bytes) else text.encode())
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        return Settings.read()

    return read


@pytest.mark.parametrize(
    "slip",
    [
        "POETBOT_CHATS＝77",
        "POETBOT_CHATS: 77",
        "POETBOT_CHATS：77",
        "POETBOT_CHATS 77",
        "POETBOT_CHATS",
        "set POETBOT_CHATS=77",
        '$env:POETBOT_CHATS="77"',
        "- POETBOT_CHATS=77",
        "ＰＯＥＴＢＯＴ_CHATS=77",
        "\u200bPOETBOT_CHATS=77",
        "POETBOT_CHAT=77",
        "POETBOT_ALLOWED=77",
        "POETBOT-CHATS=77",
        "POET_BOT_CHATS=77",
        "PEOTBOT_CHATS=77",
        "CHATS=77",
        "POETBOT_CHATS=seventy",
        "POETBOT_CHATS=${NOT_SET}",
        'POETBOT_CHATS="77',
        'NOTE="mine\nPOETBOT_CHATS=77\nOTHER=5"',
        "POETBOT_FONT=kai.ttf POETBOT_CHATS=77",
        "POETBOT_EFFORT=",
        "POETBOT_FONT=楷体.ttf".encode("gbk"),
        f"TELEGRAM_TOKEN=1:{SECRET}",
        f"TELEGRAM_BOT_TOKEN 1:{SECRET}",
        f"REDIS_URI=redis://:{SECRET}@localhost",
        f"REDIS_URL=redis://:{SECRET}@localhost?colour=red",
        f"REDIS_URL=redis://:{SECRET}@localhost?ssl_ca_certs=ca.pem",
        f"REDIS_URL=redis://:{SECRET}@localhost/two",
        f"POETBOT_ADMIN_TOKEN=“{SECRET}”",
        f"POETBOT_ADMIN_TOKEN={SECRET}'",
        f"POETBOT_ADMIN_TOKEN=={SECRET}",
        f"POETBOT_ADMIN_TOKEN{SECRET}==",
        SECRET,
    ],
)
def test_a_slip_is_refused_by_its_line_and_no_secret_is_shown(read, slip):
    slip = slip if isinstance(slip, bytes) else slip.encode()
    with pytest.raises(InputError, match=r"^\.env, line 4: ") as refusal:
        read(b"# mine\r\nPOETBOT_EFFORT=fast\r\n\r\n" + slip + b"\r\nPOETBOT_PORT=81\r\n")
    assert SECRET.lower() not in str(refusal.value).lower()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_a_file_is_read_as_people_save_it(read, encoding, newline):
    lines = [
        "export POETBOT_CHATS='-5，6'  # 家人",
        "",
        "REDIS_PASSWORD=pw",
        "PORT=3000",
        'OTHER_KEY="two\nlines"',
        "REDIS_URL=redis://:${REDIS_PASSWORD}@localhost",
        "  poetbot_effort = fast ",
        "POETBOT_BUNDLE=",
        'POETBOT_ADMIN_TOKEN="it\'s#1="',
    ]
    settings = read(newline.join(lines).encode(encoding))
    assert (settings.chats, settings.effort, settings.bundle) == ({-5, 6}, "fast", None)
    assert settings.store_url == "redis://:pw@localhost"
    assert settings.admin_token.get_secret_value() == "it's#1="


def test_the_environment_overrides_the_file_unless_it_is_empty(read):
    settings = read("POETBOT_CHATS=5\nPOETBOT_PORT=81", POETBOT_CHATS="", POETBOT_PORT="82")
    assert (settings.chats, settings.port) == ({5}, 82)


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("POETBOT_CHAT", "POETBOT_CHATS"),
        ("POETBO_CHATS", "POETBOT_CHATS"),
        ("TELEGRAM_BOT_TOKN", "TELEGRAM_BOT_TOKEN"),
        (f"POETBOT_ADMIN_TOKEN＝{SECRET}", "POETBOT_ADMIN_TOKEN"),
    ],
)
def test_a_misspelt_name_in_the_environment_is_refused(read, name, meant):
    with pytest.raises(InputError, match=f"In the environment.*{meant}") as refusal:
        read(**{name: SECRET})
    assert SECRET.lower() not in str(refusal.value).lower()


def test_what_kubernetes_sets_for_a_service_is_no_setting(read):
    links = {"SERVICE_HOST": "10.0.0.9", "SERVICE_PORT": "80", "SERVICE_PORT_HTTP": "80"}
    links |= {"PORT": "tcp://10.0.0.9:80", "PORT_80_TCP": "tcp://10.0.0.9:80"}
    links |= {"PORT_80_TCP_PROTO": "tcp", "PORT_80_TCP_PORT": "80", "PORT_80_TCP_ADDR": "10.0.0.9"}
    services = ("POETBOT", "POETBOT_REDIS", "REDIS")
    variables = {f"{name}_{end}": value for name in services for end, value in links.items()}
    assert read(**variables) == Settings()


def _main(folder, prelude, *arguments, **variables):
    code = f"import sys, pwd; from bot.cli import main; {prelude}; main()"
    environment = {"PYTHONPATH": os.pathsep.join(sys.path), **variables}
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def test_a_user_with_no_home_needs_only_to_say_where_the_data_is(tmp_path, redis_url):
    homeless = "pwd.getpwuid = {}.__getitem__"
    [line] = _main(tmp_path, homeless, "stats").stderr.splitlines()
    assert "no home folder. Set POETBOT_DATA_DIR" in line
    assert _main(tmp_path, homeless, "stats", REDIS_URL=redis_url).returncode == 0


def test_windows_is_told_where_the_service_runs(tmp_path):
    windows = "sys.platform = 'win32'; sys.modules['fcntl'] = None"
    [line] = _main(tmp_path, windows, "doctor").stderr.splitlines()
    assert "does not run on Windows" in line
