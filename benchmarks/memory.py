"""Measures each process's memory through a long run of jobs, and Redis's for each poem. Linux only.

.venv/bin/python -m benchmarks.memory [JOBS]
"""

import asyncio
import random
import re
import sys
import tempfile
from pathlib import Path

import redis

from benchmarks.service import serving, write_many
from benchmarks.timing import photo
from poetcore.bundle import LEXICON, Bundle
from poetcore.themes.lexicon import Lexicon

_READINGS, _PHOTOS = 5, 12  # the photos come all at once, before each reading's poems


def megabytes(pid: int) -> str:
    status = Path(f"/proc/{pid}/status").read_text()
    now, peak = (
        int(re.search(rf"{name}:\s+(\d+)", status)[1]) >> 10 for name in ("VmRSS", "VmHWM")
    )
    return f"{now:,}; {peak:,}"


def main(jobs: int = 10_000) -> None:
    themes, picture = list(Lexicon.load(Bundle.open().file(LEXICON)).themes), photo(4000, 3000)
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(Path(folder), POETBOT_EFFORT="fast") as (server, telegram),
        redis.Redis(unix_socket_path=str(server.socket)) as store,
    ):

        def report(name: str) -> None:
            pids = server.child("pool").pid, server.child("worker").pid, server.process.pid
            print(f"| {name} |", *(f"{megabytes(pid)} |" for pid in pids), flush=True)

        print("Resident megabytes, now and at the peak.\n")
        print("| After | Pool child | Its parent | Front end |\n|---|---|---|---|")
        print("| Target | 1,536, and with the text tower 2,048 | | 150 |")
        file = telegram.file(picture)
        empty, each = store.info("memory")["used_memory"], jobs // _READINGS
        for reading in range(1, _READINGS + 1):
            for message in [telegram.say(telegram.new_id(), document=file) for _ in range(_PHOTOS)]:
                telegram.reply_to(message)
            asyncio.run(write_many(server, [{"theme": t} for t in random.choices(themes, k=each)]))
            report(f"{reading * each:,} 七绝 and {_PHOTOS * reading} 12-megapixel photos")
        if not server.write(json={"theme": "qwerty"})["notes"]:
            raise RuntimeError("The lexicon has that word, so the text tower was not loaded.")
        report("The text tower too")
        used = store.info("memory")["used_memory"] - empty
        print(f"\nRedis grew by {used / jobs:,.0f} bytes for each poem.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
