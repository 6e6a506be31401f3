"""Runs `make run` in a fresh checkout, and then the systemd unit's command, each through to a poem.

The unit's command runs as a user with no name and no home, on a read-only root. It needs root and
bubblewrap, and FOLDER takes 8 GB:

.venv/bin/python -m scripts.try_checkout FOLDER PYTHON
"""

import argparse
import os
import shlex
import subprocess
from collections import defaultdict
from pathlib import Path

from scripts import trial

_UID, _SETTINGS_GID = 61234, 61235  # in the range from which systemd takes a dynamic user
_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_STATE, _CACHE = "/var/lib", "/var/cache"


def read_unit() -> dict[str, str]:
    """The unit's settings, with its specifiers filled in and repeated keys joined."""
    text = (trial.ROOT / "deploy" / "poetbot.service").read_text("utf-8")
    values = defaultdict(list)
    for line in text.replace("%S", _STATE).replace("%C", _CACHE).splitlines():
        if "=" in line and not line.startswith("#"):
            key, _, value = line.partition("=")
            values[key].append(value)
    return {key: " ".join(own) for key, own in values.items()}


def _check_out(checkout: Path) -> None:
    """The files in git's index. A `.venv` from an earlier trial is kept."""
    trial.run(["git", "-C", trial.ROOT, "checkout-index", "-a", "-f", f"--prefix={checkout}/"])


def main(folder: Path, python: Path) -> None:
    unit, port, checkout = read_unit(), trial.free_port(), folder / "checkout"
    place = unit["WorkingDirectory"]
    _check_out(checkout)
    # The port is given nowhere else, so the service is found only if it has read this file.
    (settings := checkout / ".env").write_text(f"POETBOT_PORT={port}\n")
    os.chown(settings, 0, _SETTINGS_GID)
    settings.chmod(0o640)

    asking = [python, "-c", "import sys; print(sys.base_prefix)"]
    prefix = subprocess.check_output(asking, text=True).strip()
    mounts = ["--ro-bind", "/", "/", "--tmpfs", Path(place).parent, "--perms", "1777"]
    mounts += ["--tmpfs", "/tmp", "--perms", "755", "--dir", prefix, "--ro-bind", prefix, prefix]
    environment = trial.network_settings() | {"PATH": _PATH}

    print(f"== make run, with {python}", flush=True)
    (home := folder / "home").mkdir(exist_ok=True)
    writable = ["--bind", checkout, place, "--bind", home, "/tmp/home", "--chdir", place]
    given = environment | {"HOME": "/tmp/home", "TMPDIR": "/tmp/home", "PYTHON": str(python)}
    with trial.running(trial.sandboxed([*mounts, *writable], given, ["make", "run"])) as service:
        trial.ask_for_poems(port, [service], photo=False)

    print(f"== {unit['ExecStart']}", flush=True)
    mounts += ["--ro-bind", checkout, place, "--chdir", place]
    for parent, key in ((_STATE, "StateDirectory"), (_CACHE, "CacheDirectory")):
        own = trial.owned_folder(folder / key, _UID)
        mounts += ["--tmpfs", parent, "--bind", own, f"{parent}/{unit[key]}"]
    environment |= dict(pair.split("=", 1) for pair in shlex.split(unit["Environment"]))
    group = _SETTINGS_GID if "SupplementaryGroups" in unit else None
    command = [*trial.as_user(_UID, group), *shlex.split(unit["ExecStart"])]
    with trial.running(trial.sandboxed(mounts, environment, command)) as service:
        trial.ask_for_poems(port, [service], photo=True)
    print("Both wrote poems, and stopped cleanly.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("python", type=Path)
    options = parser.parse_args()
    main(options.folder.resolve(), options.python.resolve())
