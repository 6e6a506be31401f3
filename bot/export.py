"""`poetbot export`: poems or votes, as JSON Lines or CSV."""

import csv
import json
import unicodedata
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, TextIO

from worker.store.archive import Archive, Record

_POEM_COLUMNS = (
    "id created channel scope author input words form themes title lines book script bundle arm "
    "total_ms up down writer meaning"
).split()
_VOTE_COLUMNS = ["poem", "voter", "value", "reason"]


def _votes(record: Record) -> Iterator[dict[str, Any]]:
    return ({"poem": record.outcome.id} | vote._asdict() for vote in record.votes)


def _poem(record: Record) -> Iterator[dict[str, Any]]:
    outcome, details, votes = record
    fields = vars(outcome.request) | vars(outcome.origin) | vars(outcome.poem) | details
    created = datetime.fromtimestamp(details["created"] / 1000, UTC).isoformat(timespec="seconds")
    fields |= vars(outcome.votes) | {"id": outcome.id, "created": created}
    if outcome.request.mend or outcome.request.rewrite:
        fields["writer"] = ""  # as in the statistics
    yield {name: fields[name] for name in _POEM_COLUMNS} | {"votes": [v._asdict() for v in votes]}


def as_cell(value: object) -> object:
    """A spreadsheet would run =1+1 and turn 3-8 into a date. After an apostrophe they are text."""
    text = " ".join(value) if isinstance(value, list) else value
    if isinstance(text, str) and text:
        first = unicodedata.normalize("NFKC", text)[0]
        if first in "=+-@'.(" or first.isspace() or first.isdigit():
            return "'" + text
    return text


async def export(archive: Archive, out: TextIO, as_csv: bool, votes: bool) -> None:
    columns, rows_of = (_VOTE_COLUMNS, _votes) if votes else (_POEM_COLUMNS, _poem)
    table = csv.writer(out, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    if as_csv:
        out.write("\ufeff")  # or a spreadsheet program would not take it for UTF-8
        table.writerow(columns)
    async for record in archive.records():
        for row in rows_of(record):
            if as_csv:
                table.writerow(row[n] if n == "created" else as_cell(row[n]) for n in columns)
            else:
                out.write(json.dumps(row, ensure_ascii=False) + "\n")
