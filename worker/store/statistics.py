"""Reads the counters. It never reads a poem, so it takes as long with a million as with ten."""

import json
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from typing import Any

from redis.asyncio import Redis

from worker.figures import Figures, compare
from worker.store.layout import DIMENSIONS, EVERYTHING, STATS, TOTALS, VALUES

DEFAULT_ROWS, MOST_ROWS = 30, 2000

# One JSON string is far quicker for the client to parse than thousands of replies.
_READ = f"""
local found = {{}}
for _, cell in ipairs(ARGV) do
  local counters, fields = {{}}, redis.call('HGETALL', '{STATS}' .. cell)
  for at = 1, #fields, 2 do counters[fields[at]] = tonumber(fields[at + 1]) end
  found[cell] = counters
end
return cjson.encode(found)
"""


class Statistics:
    def __init__(self, redis: Redis) -> None:
        self._redis: Any = redis
        self._read = redis.register_script(_READ)

    async def _cells(self, cells: list[str]) -> dict[str, Figures]:
        found = json.loads(await self._read(args=cells))
        return {cell: Figures(found[cell] or {}) for cell in cells}

    async def of(self, scope: str | None = None) -> Figures:
        """One chat's figures or the web's, or with no scope, everyone's."""
        cell = f"scope:{scope}" if scope else EVERYTHING
        return (await self._cells([cell]))[cell]

    async def totals(self) -> Figures:
        """Of every job that has ever ended. Erasing takes nothing from these."""
        stored = await self._redis.hgetall(TOTALS)
        return Figures({name.decode(): int(value) for name, value in stored.items()})

    async def report(self, rows: int = DEFAULT_ROWS) -> dict[str, Any]:
        """Everyone's figures, also by the last `rows` days and each field's commonest values."""
        ranked = [name for name in DIMENSIONS if name != "day"]
        async with self._redis.pipeline(transaction=False) as pipeline:
            for name in ranked:
                pipeline.zrevrange(VALUES + name, 0, -1 if name == "arm" else rows - 1)
            commonest = ([value.decode() for value in found] for found in await pipeline.execute())
        today = datetime.now(UTC).date()
        values = {"day": [str(today - timedelta(days)) for days in reversed(range(rows))]}
        values |= zip(ranked, commonest, strict=True)
        cells = [f"{name}:{value}" for name, own in values.items() for value in own]
        figures, none = await self._cells([EVERYTHING, *cells]), Figures({})
        by = {
            name: [{"value": value} | figures[f"{name}:{value}"].as_dict() for value in own]
            for name, own in values.items()
        }
        for row in by["theme"] + by["writer"]:
            row["failure_rate"] = None  # a job that failed has neither
        experiments = sorted({arm.rpartition("/")[0] for arm in values["arm"]})
        return figures[EVERYTHING].as_dict() | {
            "by": by,
            "experiments": [
                {"name": name}
                | asdict(compare(*(figures.get(f"arm:{name}/{a}", none) for a in "AB")))
                for name in experiments
            ],
        }
