"""What the trials of a checkout and of the image share: a sandbox, and asking for a poem."""

import json
import os
import shlex
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from tests.support.shared import crescent_moon

ROOT = Path(__file__).resolve().parents[1]
_START_SECONDS = 3600  # a first start can include installing torch
# How this machine reaches package indexes and the model hub.
_NETWORK_SETTINGS = ("HF_ENDPOINT", "HF_HUB_D", "HF_HUB_E", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")
CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"

Command = Sequence[str | Path]


def network_settings() -> dict[str, str]:
    found = {k: v for k, v in os.environ.items() if k.upper().startswith(_NETWORK_SETTINGS)}
    return found | {"SSL_CERT_FILE": CERTIFICATES, "PIP_CERT": CERTIFICATES}


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def owned_folder(path: Path, uid: int) -> Path:
    path.mkdir(0o700, exist_ok=True)
    os.chown(path, uid, uid)
    return path


def as_user(uid: int, group: int | None = None) -> list[str]:
    """A real change of user. bubblewrap's own --uid would keep root's access to root's files."""
    groups = f"--groups={group}" if group else "--clear-groups"
    return ["setpriv", f"--reuid={uid}", f"--regid={uid}", groups, "--no-new-privs"]


def sandboxed(mounts: Command, environment: Mapping[str, str], command: Command) -> Command:
    variables = [part for pair in environment.items() for part in ("--setenv", *pair)]
    system = ["--dev", "/dev", "--chmod", "1777", "/dev/shm", "--proc", "/proc"]
    return ["bwrap", "--unshare-pid", *mounts, *system, "--clearenv", *variables, "--", *command]


def run(command: Command) -> None:
    if subprocess.run(command, stdin=subprocess.DEVNULL).returncode:
        sys.exit(f"This failed: {shlex.join(map(str, command))}")


@contextmanager
def running(command: Command) -> Iterator[subprocess.Popen[bytes]]:
    """Run a sandboxed command. On the way out, it gets SIGTERM and must stop cleanly."""
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as sandbox:
        try:
            yield sandbox
        finally:
            with suppress(psutil.NoSuchProcess, ValueError):  # if it has already stopped
                [init] = psutil.Process(sandbox.pid).children()
                [program] = init.children()
                # `make` passes no signal on once its recipe has been replaced by the service.
                (program.children()[0] if program.name() == "make" else program).terminate()
    if sandbox.returncode:
        sys.exit(f"It stopped with status {sandbox.returncode}.")


def ask_for_poems(port: int, parts: Sequence[subprocess.Popen[bytes]], photo: bool) -> None:
    """Wait for a worker, and print a poem on a word and, if wanted, one on a photo with a card."""
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=70, trust_env=False) as http:

        def is_ready() -> bool:
            with suppress(httpx.TransportError):
                return http.get("/readyz").is_success
            return False

        def write(**request: object) -> dict[str, object]:
            id_ = http.post("/api/poems", **request).raise_for_status().json()["id"]
            while (poem := http.get(f"/api/poems/{id_}?wait=60").json())["status"] == "queued":
                pass
            if poem["status"] != "done":
                sys.exit(f"No poem was written: {poem}")
            print("Poem:", json.dumps([poem["themes"], poem["lines"]], ensure_ascii=False))
            return dict(poem)

        end = time.monotonic() + _START_SECONDS
        while not is_ready():
            if time.monotonic() > end or any(part.poll() is not None for part in parts):
                sys.exit("The service did not start.")
            time.sleep(1)
        write(json={"theme": "明月"})
        if photo:
            poem = write(files={"photo": crescent_moon()}, data={"card": "true"})
            card = http.get(f"/api/poems/{poem['id']}/card").raise_for_status()
            print(f"Card: {len(card.content):,} bytes")
