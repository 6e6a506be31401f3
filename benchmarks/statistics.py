"""Times reading the statistics with many poems stored, each through the store's own scripts.

.venv/bin/python -m benchmarks.statistics [POEMS]
"""

import asyncio
import random
import sys
import time
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from itertools import chain
from json import dumps

import numpy as np

from poetcore.bundle import LEXICON, Bundle
from poetcore.prosody.forms import FORMS
from poetcore.themes.lexicon import Lexicon
from tests.support.jobs import MOON, WRITTEN
from tests.support.server import bare_redis
from worker.jobs import request_as_json
from worker.store.queue import connect
from worker.store.scripts import lua
from worker.store.statistics import MOST_ROWS, Statistics

# A day of its own and a wait of its own for each poem, which a real submission could not have.
_STORE = lua("""
for _, row in ipairs(cjson.decode(ARGV[1])) do
  redis.call('HSET', read(row.id).key, 'status', 'queued', 'created', now - row.wait,
    'photo_bytes', 0, unpack(row.fields))
  finish(row.id, 'done', {'request', ARGV[2], 'poem', ARGV[3]})
  if row.vote ~= '' then set_vote(read(row.id), row.voter, row.vote) end
end
""")
_AT_ONCE = 1000


def random_row(number: int, themes: list[str], days: list[str]) -> dict[str, object]:
    author = f"person{random.randrange(50_000)}"
    fields = {
        "day": random.choice(days),
        "input": random.choice(["words", "photo", "acrostic", "first_line", "rewrite"]),
        "form": random.choice(list(FORMS)),
        "theme": random.choice(themes),
        "channel": random.choice(["private", "group", "supergroup", "web"]),
        "bundle": random.choice("abc"),
        "writer": random.choice(["bundle", "llm"]),
        "arm": random.choice(["trial/A", "trial/B"]),
        "scope": f"chat{random.randrange(20_000)}",
        "author": author,
        "crowd": author,
    }
    return {
        "id": str(number),
        "wait": int(random.lognormvariate(6, 1)),
        "fields": list(chain(*fields.items())),
        "voter": author,
        "vote": random.choices(["", "1", "-1", "-1:dull"], [85, 10, 3, 2])[0],
    }


async def measure(url: str, poems: int) -> None:
    themes = list(Lexicon.load(Bundle.open().file(LEXICON)).themes)
    days = [str(datetime.now(UTC).date() - timedelta(ago)) for ago in range(365)]
    async with connect(url) as redis:
        store, texts = (
            redis.register_script(_STORE),
            [request_as_json(MOON), dumps(asdict(WRITTEN.poem))],
        )
        for start in range(0, poems, _AT_ONCE):
            rows = [
                random_row(at, themes, days) for at in range(start, min(poems, start + _AT_ONCE))
            ]
            await store(args=[dumps(rows), *texts])
        statistics = Statistics(redis)
        print(f"{(await statistics.of()).poems:,} poems are stored.\n")
        print("| Reading | Median | Slowest |\n|---|---|---|")
        for name, read in {
            "One chat's figures": lambda: statistics.of("chat1"),
            "The whole report": statistics.report,
            "With every day and theme": lambda: statistics.report(MOST_ROWS),
        }.items():
            times = []
            for _ in range(30):
                started = time.perf_counter()
                await read()
                times.append(1000 * (time.perf_counter() - started))
            print(f"| {name} | {np.median(times):.1f} ms | {max(times):.1f} ms |")


def main() -> None:
    with bare_redis() as url:
        asyncio.run(measure(url, int(sys.argv[1]) if sys.argv[1:] else 10**6))


if __name__ == "__main__":
    main()
