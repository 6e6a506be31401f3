"""Removes the partial files of a download, however the downloading process ends.

The hub's client removes its own only on an exception. A process that is killed, or that exits while
a thread downloads, raises none. So a second process runs this file, and waits for the first to end.
"""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

_LOCK = "poetcore.lock"


def _remove_leftovers(folder: Path) -> None:
    for path in folder.glob("blobs/*.incomplete"):
        path.unlink(missing_ok=True)


@contextmanager
def downloading_into(folder: Path) -> Iterator[None]:
    """Be the only process that downloads into a model's folder in the hub's cache."""
    folder.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-P", __file__, str(folder)]
    with (
        FileLock(folder / _LOCK),
        # In a session of its own, so that a signal to our process group leaves it running.
        subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as watcher,
    ):
        try:
            _remove_leftovers(folder)  # after a power cut, say
            yield
        finally:
            _remove_leftovers(folder)
            watcher.kill()


if __name__ == "__main__":
    sys.stdin.read()  # it ends when the parent does
    with FileLock(Path(sys.argv[1], _LOCK)):
        _remove_leftovers(Path(sys.argv[1]))
