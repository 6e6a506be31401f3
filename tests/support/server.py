"""`poetbot serve` as a user runs it: its own Redis, its own worker, and a real port."""

import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import psutil

from tests.support.bot_api import TOKEN, eventually
from worker.settings import WorkerSettings

POETBOT = str(Path(sys.executable).with_name("poetbot"))
ADMIN_TOKEN = "admin-secret"
OURS = ("POETBOT_", "TELEGRAM_", "REDIS_")
UNLIMITED = {f"POETBOT_{name}": "0" for name in ("WEB_POEMS", "ADDRESS_POEMS", "ADDRESS_VISITORS")}
BLOCKED = "赌博"


def environment(folder, **settings):
    clean = {name: value for name, value in os.environ.items() if not name.startswith(OURS)}
    return clean | {"POETBOT_DATA_DIR": str(folder / "诗 data"), "POETBOT_PORT": "0"} | settings


def _listens(path):
    with socket.socket(socket.AF_UNIX) as client:
        return client.connect_ex(str(path)) == 0


@contextmanager
def bare_redis(*options):
    """By default it keeps nothing on disk. Gives its URL."""
    with tempfile.TemporaryDirectory() as folder:  # a test's own can be too long for a socket
        path = Path(folder, "redis.sock")
        command = ["redis-server", "--port", "0", "--unixsocket", path, "--save", "", *options]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
            try:
                eventually(lambda: _listens(path))
                yield f"unix://{path}"
            finally:
                process.kill()


@contextmanager
def frozen(process):
    process.suspend()
    try:
        yield
    finally:
        process.resume()


def gone(processes):
    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return not any(map(alive, processes))


class Server:
    def __init__(self, folder, telegram=None, arguments=("serve",), **settings):
        folder.mkdir(exist_ok=True)
        (blocklist := folder / "blocked.txt").write_text(BLOCKED, encoding="utf-8")
        settings = {"POETBOT_ADMIN_TOKEN": ADMIN_TOKEN, "POETBOT_BLOCKLIST": blocklist} | settings
        # Tests and benchmarks ask for many poems from one address, and name others in a header.
        settings = UNLIMITED | {"POETBOT_BEHIND_PROXY": "true"} | settings
        if telegram:
            settings = {
                "TELEGRAM_BOT_TOKEN": TOKEN,
                "POETBOT_TELEGRAM_API_URL": telegram.url,
                "POETBOT_SEND_SPEED": "1000",
            } | settings
        self.folder, self.environment = folder, environment(folder, **settings)
        self._command, self._log = [POETBOT, *arguments], folder / "serve.log"
        self.http = httpx.Client(timeout=70, trust_env=False)

    @property
    def log(self):
        return self._log.read_text()

    @property
    def socket(self):
        folder = self.environment["POETBOT_DATA_DIR"]
        return WorkerSettings(POETBOT_DATA_DIR=folder).private_socket

    def launch(self):
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                self._command, cwd=self.folder, env=self.environment, stdout=log, stderr=log
            )

    def __enter__(self):
        self.launch()
        if "worker" in self._command:
            return self
        try:
            url = eventually(
                lambda: re.search(r"web page is at (\S+)", self.log) or self.process.poll()
            )
            assert self.process.returncode is None, self.log
        except BaseException:
            self.stop()
            raise
        self.url = self.http.base_url = url[1]
        return self

    def __exit__(self, *_):
        self.http.close()
        self.stop()

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        return self.process.wait(60)

    def run(self, *arguments):
        options = {
            "cwd": self.folder,
            "env": self.environment,
            "capture_output": True,
            "text": True,
        }
        return subprocess.run([POETBOT, *arguments], timeout=60, **options)

    def raw(self, request):
        """The start of the answer to a request that no HTTP client would send."""
        with socket.create_connection(("127.0.0.1", self.http.base_url.port), 30) as connection:
            connection.sendall(request.encode())
            return connection.recv(1000)

    def wait_for_worker(self):
        eventually(lambda: self.http.get("/readyz").status_code == 200 or time.sleep(0.1))

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def child(self, which):
        """The "redis" or "worker" process, or the worker's "pool" child."""
        children = psutil.Process(self.process.pid).children()
        [found] = [child for child in children if ("redis" in child.name()) == (which == "redis")]
        return found.children()[0] if which == "pool" else found

    def submit(self, path="/api/poems", **request):
        response = self.http.post(path, **request)
        assert response.status_code == 202, response.text
        return response.json()["id"]

    def outcome(self, id_):
        return self.http.get(f"/api/poems/{id_}?wait=60").json()

    def write(self, **request):
        return self.outcome(self.submit(**request))

    def mend(self, **fields):
        return self.write(path="/api/mend", json=fields)
