"""`poetbot stats`: the statistics as text for a terminal."""

import unicodedata
from typing import Any

from bot.texts import percent
from worker.figures import MIN_VOTERS

_HEADINGS = {"input": "Input", "form": "Form", "channel": "Chat type", "writer": "Writer"}
_HEADINGS |= {"bundle": "Model", "arm": "Experiment", "day": "Day (UTC)", "theme": "Theme"}
_COLUMNS = (
    "Poems|Rated|Votes|Voters|Liked|95% interval|Off topic|Reads badly|Dull|p50 ms|p90|p99|Failed"
)
_VERDICTS = {
    "too_few": f"too early to say, as each arm needs {MIN_VOTERS} voters",
    "chance": "the difference could be chance",
    "a_better": "A is better, by more than chance",
    "b_better": "B is better, by more than chance",
}


def _cells(name: str, row: dict[str, Any]) -> list[str]:
    values = [
        *(name, row["poems"], percent(row["rated_share"]), row["votes"], row["voters"]),
        *(percent(row["satisfaction"]), "-".join(map(percent, row["interval"] or [None]))),
        *row["reasons"].values(),
        *(ms or "—" for ms in row["latency_ms"].values()),
        "—" if row["failure_rate"] is None else f"{row['failure_rate']:.1%}",
    ]
    return list(map(str, values))


def _width(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(char) == "W" else 1 for char in text)


def _experiment(found: dict[str, Any]) -> str:
    said = f"Experiment {found['name']}: {_VERDICTS[found['verdict']]}"
    if found["interval"] is None:
        return f"{said}."
    low, high = found["interval"]
    difference = f"{found['difference']:+.1%} ({low:+.1%} to {high:+.1%})"
    return f"{said}. B less A is {difference}, p = {found['p_value']:.3f}."


def report_text(report: dict[str, Any]) -> str:
    table = [["", *_COLUMNS.split("|")], _cells("Everything", report)]
    for name, heading in _HEADINGS.items():
        rows = [row for row in report["by"][name] if row["poems"] or row["failed"]]
        table += (
            [[], [heading], *(_cells(f"  {row['value']}", row) for row in rows)] if rows else []
        )
    widths = [max(_width(row[at]) for row in table if row[at:]) for at in range(len(table[0]))]

    def aligned(row: list[str]) -> str:
        gaps = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=False)]
        cells = [gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True)]
        return "  ".join([row[0] + gaps[0], *cells]).rstrip() if row else ""

    experiments = ["\n" + _experiment(found) for found in report["experiments"]]
    return "\n".join([*map(aligned, table), *experiments])
