"""What is wrong with the private Redis's folder, as told by its disk and its log."""

import math
import re
import shlex
import shutil
from pathlib import Path

_FULL_BYTES = 1_000_000
_SPARE_BYTES = 10_000_000  # for what is written while the file is rewritten
_LOG_TAIL_BYTES = 1_000_000  # a crash report is long


def lack_of_room(folder: Path, data_bytes: int) -> str | None:
    """Erasing needs room for a second copy of the data."""
    free, needed = shutil.disk_usage(folder).free, data_bytes + _SPARE_BYTES
    if free >= needed:
        return None
    return (
        f"The disk of {folder} has only {free / 1e6:.1f} MB free, so what is erased may stay on "
        f"it. Free {math.ceil((needed - free) / 1e6)} MB more."
    )


def _complaint(log: Path) -> str | None:
    """The first error of the latest start, unless Redis got past it."""
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - _LOG_TAIL_BYTES))
        latest = file.read().decode(errors="replace").rpartition("Redis is starting")[2]
    if "ready to accept" in latest.lower():
        return None
    lines = re.findall(r"^\d+:\w [^#\n]+ # (.+)", latest, re.MULTILINE)
    ordinary = re.compile(r"warning|version=|configuration loaded|initialized|shutdown|bye", re.I)
    return next((line.rstrip(".") for line in lines if not ordinary.search(line)), None)


def why_redis_stopped(folder: Path) -> str | None:
    """The cause and the remedy, or None if nothing shows that it failed."""
    log = folder / "redis.log"
    try:
        if shutil.disk_usage(folder).free < _FULL_BYTES:  # and then the log has no room to say so
            return (
                f"Redis cannot run, as the disk of {folder} is full. "
                "Free some space, and start `poetbot serve` again."
            )
        complaint = _complaint(log)
    except OSError:
        return None
    if not complaint:
        return None
    if found := re.search(r"Bad file format.* (appendonly\.aof(\.\d+\.incr\.aof)?):", complaint):
        # Redis 7 keeps several files in a folder, and earlier ones a single file.
        checked = folder / ("appendonlydir/appendonly.aof.manifest" if found[2] else found[1])
        return (
            f"Redis cannot start, as its file {found[1]} is damaged. Copy {folder} somewhere safe. "
            f"Then run `redis-check-aof --fix {shlex.quote(str(checked))}`, which drops all that "
            "follows the damage, or restore a backup as docs/data.md shows."
        )
    if re.search(r"AOF|RDB|append only|\bDB\b", complaint):
        return (
            f"Redis cannot start, as it cannot read its files in {folder} ({complaint}). "
            "Restore a backup as docs/data.md shows, or move the folder away to start empty."
        )
    return f"Redis cannot start ({complaint}). Its log is {log}."
