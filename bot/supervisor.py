"""Runs the private Redis and the worker as children of `poetbot serve`."""

import asyncio
import ctypes
import fcntl
import logging
import os
import shutil
import signal
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial

from poetcore.errors import InputError
from worker.broker import TIME_LIMIT_SECONDS
from worker.settings import WorkerSettings
from worker.store.folder import why_redis_stopped

NO_REDIS = "redis-server is not installed. Install it, or set REDIS_URL."
_STOP_SECONDS = TIME_LIMIT_SECONDS + 5  # enough for the jobs in hand
_PR_SET_PDEATHSIG = 1

log = logging.getLogger(__name__)


async def _spawn(command: list[str], umask: int) -> asyncio.subprocess.Process:
    libc = ctypes.CDLL(None)

    def die_with_parent() -> None:
        # At once, so that the next start finds no Redis still writing to its files.
        if sys.platform == "linux":
            libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)

    # In a session of its own, so that Ctrl-C reaches only us, and we stop the children in order.
    return await asyncio.create_subprocess_exec(
        *command,
        stdin=asyncio.subprocess.DEVNULL,
        start_new_session=True,
        umask=umask,
        preexec_fn=die_with_parent,
    )


def _kill_group(process: asyncio.subprocess.Process) -> None:
    """With any children of its own."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


@asynccontextmanager
async def supervised(
    name: str,
    command: list[str],
    tidy: Callable[[], None] = lambda: None,
    explain: Callable[[], str | None] = lambda: None,
    umask: int = -1,
) -> AsyncIterator[None]:
    """Keep the command running, and stop it on the way out.

    `tidy` runs before each start, and `explain` may say why it stopped.
    """
    tidy()
    process = await _spawn(command, umask)

    async def restart() -> None:
        nonlocal process
        explained = None
        while True:
            log.warning("%s stopped with status %s. Restarting it.", name, await process.wait())
            if (cause := explain()) and cause != explained:
                log.error("%s", explained := cause)
            _kill_group(process)
            await asyncio.sleep(1)
            tidy()
            process = await _spawn(command, umask)

    restarter = asyncio.create_task(restart())
    try:
        yield
    finally:
        restarter.cancel()
        with suppress(ProcessLookupError):
            process.terminate()
            try:
                await asyncio.wait_for(process.wait(), _STOP_SECONDS)
            except TimeoutError:
                _kill_group(process)
                await process.wait()


@asynccontextmanager
async def private_redis(settings: WorkerSettings) -> AsyncIterator[None]:
    program, folder, socket = (
        shutil.which("redis-server"),
        settings.data_dir,
        settings.private_socket,
    )
    if not program:
        raise InputError(NO_REDIS)
    try:
        for needed in (folder, socket.parent):
            needed.mkdir(mode=0o700, parents=True, exist_ok=True)
        (lock_file := folder / "serve.lock").touch(0o600)
        lock = lock_file.open("w")
    except OSError as error:
        raise InputError(f"Cannot use {folder} as POETBOT_DATA_DIR: {error.strerror}.") from error
    with lock:
        if socket.parent != folder and socket.parent.lstat().st_uid != os.getuid():
            raise InputError(f"{socket.parent} belongs to another user, so it is not safe to use.")
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(f"Another `poetbot serve` is using {folder}.") from None
        options = {
            "port": 0,
            "unixsocket": socket,
            "unixsocketperm": 700,
            "dir": folder,
            "logfile": folder / "redis.log",
            "appendonly": "yes",
            "appendfsync": "always",  # otherwise it can answer up to 2 s before it writes
            "save": "",
            "maxmemory-policy": "noeviction",
        }
        arguments = [str(part) for name, value in options.items() for part in (f"--{name}", value)]

        def tidy() -> None:
            """A rewrite that was cut short would keep what has since been erased."""
            for path in folder.glob("temp-rewriteaof-*.aof"):
                path.unlink(missing_ok=True)

        explain = partial(why_redis_stopped, folder)
        # Redis makes new files at each rewrite, and they hold photos and chat ids.
        async with supervised("Redis", [program, *arguments], tidy, explain, umask=0o077):
            yield
