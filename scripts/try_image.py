"""Runs the Dockerfile's steps with no Docker engine, and then Compose's services through to a poem.

Debian 12 with its own Python 3.11 stands in for the base image. The services run as the image's
user, on a read-only root. It needs root, bubblewrap and debootstrap, and FOLDER takes 12 GB:

.venv/bin/python -m scripts.try_image FOLDER TARGET
"""

import argparse
import json
import re
import secrets
import shlex
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path

import yaml

from scripts import trial

_DEPLOY = trial.ROOT / "deploy"
_BASE_IMAGE = "python:3.11-slim-bookworm"
_PATH = "/usr/local/bin:/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin"


@dataclass
class Image:
    root: Path
    environment: dict[str, str]
    workdir: str = "/"
    uid: int = 0
    entrypoint: list[str] = field(default_factory=list)

    def path(self, inside: str) -> Path:
        return self.root / inside.lstrip("/")

    def copy(self, root: Path) -> "Image":
        shutil.rmtree(root, ignore_errors=True)
        trial.run(["cp", "-a", self.root, root])
        return replace(self, root=root, environment=dict(self.environment))


def read_stages() -> dict[str, tuple[str, list[tuple[str, str]]]]:
    """Each stage's parent, and its instructions with their arguments."""
    text = (_DEPLOY / "Dockerfile").read_text("utf-8").replace("\\\n", "")
    stages: dict[str, tuple[str, list[tuple[str, str]]]] = {}
    for instruction, argument in re.findall(r"^([A-Z]+) (.*)", text, re.MULTILINE):
        if instruction == "FROM":
            parent, name = argument.split(" AS ")
            stages[name] = parent, (steps := [])
        else:
            steps.append((instruction, argument))
    return stages


def _network_mounts() -> Iterator[str]:
    for path in ("/etc/resolv.conf", "/etc/hosts", trial.CERTIFICATES):
        yield from ("--ro-bind", path, path)


def _base_image(root: Path) -> Image:
    image = Image(root, {"PATH": _PATH, "LANG": "C.UTF-8"})
    if not (python := image.path("/usr/local/bin/python")).is_symlink():
        packages = "--include=ca-certificates,python3-pip"
        trial.run(["debootstrap", "--variant=minbase", packages, "bookworm", root])
        image.path("/usr/lib/python3.11/EXTERNALLY-MANAGED").unlink()
        python.symlink_to("/usr/bin/python3")
    return image


def _context(folder: Path) -> Path:
    """The files in git's index that .dockerignore lets through."""
    shutil.rmtree(folder, ignore_errors=True)
    trial.run(["git", "-C", trial.ROOT, "checkout-index", "-a", f"--prefix={folder}/"])
    kept = re.findall(r"^!(.*)", (folder / ".dockerignore").read_text("utf-8"), re.MULTILINE)
    trial.run(["rm", "-r", *(path for path in folder.iterdir() if path.name not in kept)])
    return folder


class Builder:
    def __init__(self, folder: Path) -> None:
        self._folder, self._stages = folder, read_stages()
        self._built = {_BASE_IMAGE: _base_image(folder / "debian")}
        self._context = _context(folder / "context")

    def build(self, name: str) -> Image:
        if name not in self._built:
            parent, steps = self._stages[name]
            image = self._built[name] = self.build(parent).copy(self._folder / name)
            for instruction, argument in steps:
                print(f"== {name}: {instruction} {argument}", flush=True)
                self._apply(image, instruction, argument)
        return self._built[name]

    def _apply(self, image: Image, instruction: str, argument: str) -> None:
        match instruction, shlex.split(argument):
            case "RUN", _:
                self._run(image, argument)
            case "ENV", pairs:
                image.environment |= dict(pair.split("=", 1) for pair in pairs)
            case "WORKDIR", _:
                image.workdir = argument
                image.path(argument).mkdir(parents=True, exist_ok=True)
            case "COPY", [stage, source, target] if stage.startswith("--from="):
                origin = self.build(stage.removeprefix("--from="))
                trial.run(["cp", "-aT", origin.path(source), image.path(target)])
            case "USER", [uid]:
                image.uid = int(uid)
            case "ENTRYPOINT", _:
                image.entrypoint = json.loads(argument)
            case "EXPOSE" | "CMD", _:
                pass  # Compose gives its own
            case _:
                raise ValueError(f"This script cannot run {instruction} {argument}")

    def _run(self, image: Image, line: str) -> None:
        mounts = ["--bind", image.root, "/", *_network_mounts(), "--chdir", image.workdir]
        if mount := re.match(r"--mount=target=(\S+)", line):
            mounts += ["--ro-bind", self._context, mount[1]]
            line = line[mount.end() :]
        environment = trial.network_settings() | {"HOME": "/root"} | image.environment
        trial.run(trial.sandboxed(mounts, environment, ["sh", "-c", line]))


def _in_container(
    image: Image, tmp: Path, settings: dict[str, str], command: list[str]
) -> trial.Command:
    mounts = ["--ro-bind", image.root, "/", "--bind", trial.owned_folder(tmp, image.uid), "/tmp"]
    mounts += ["--chdir", image.workdir]
    environment = image.environment | {"HOME": image.workdir} | settings
    return trial.sandboxed(mounts, environment, [*trial.as_user(image.uid), *command])


def _serve(image: Image, folder: Path) -> None:
    """Compose's commands and settings, with its addresses moved to loopback."""
    text = (_DEPLOY / "compose.yaml").read_text("utf-8")
    port, redis_port = trial.free_port(), trial.free_port()
    text = re.sub(r"\$\{REDIS_PASSWORD[^}]*}", f"x{secrets.token_hex(24)}", text)
    services = yaml.safe_load(text.replace("@redis:6379", f"@127.0.0.1:{redis_port}"))["services"]
    address = {"POETBOT_HOST": "127.0.0.1", "POETBOT_PORT": str(port)}

    def container(name: str, command: list[str]) -> trial.Command:
        settings = services[name]["environment"] | address
        return _in_container(image, folder / f"{name}-tmp", settings, command)

    with ExitStack() as stack:
        command = [*services["redis"]["command"], "--bind", "127.0.0.1", "--port", str(redis_port)]
        redis = stack.enter_context(subprocess.Popen(command, cwd=folder))
        stack.callback(redis.terminate)
        parts = [
            stack.enter_context(
                trial.running(container(name, [*image.entrypoint, *services[name]["command"]]))
            )
            for name in ("front", "worker")
        ]
        trial.ask_for_poems(port, parts, photo=True)
        trial.run(container("worker", ["sh", "-c", services["worker"]["healthcheck"]["test"][1]]))
    print("The image wrote poems, and stopped cleanly.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("target", choices=["cpu", "cuda"])
    options = parser.parse_args()
    (work := options.folder.resolve()).mkdir(parents=True, exist_ok=True)
    _serve(Builder(work).build(options.target), work)
