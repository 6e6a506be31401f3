"""A blind sheet for a judge to fill in, its hidden key, and how a filled sheet is scored."""

import csv
import json
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr

from poetcore.errors import InputError

SHEET, KEY = "sheet.csv", "key.json"
TIE = "="
_RESAMPLES = 5000


@dataclass(frozen=True)
class Item:
    shown: dict[str, str]  # the columns that the judge sees
    group: str  # the row of the report
    topic: str  # items on one topic are not independent
    choices: str  # the answers that can be given; none for a rating
    right: str  # the answer that counts for us, or the rating that people gave


def start_sheet(folder: Path) -> None:
    if (folder / SHEET).exists():
        raise InputError(f"{folder} already holds a sheet, which may be filled in. Choose another.")
    folder.mkdir(parents=True, exist_ok=True)


def write_sheet(folder: Path, items: Sequence[Item]) -> None:
    # With a byte-order mark, or a spreadsheet program would not take it for UTF-8.
    with (folder / SHEET).open("w", encoding="utf-8-sig", newline="") as file:
        writer = csv.DictWriter(file, ["id", *items[0].shown, "answer"])
        writer.writeheader()
        writer.writerows({"id": id_, **item.shown} for id_, item in enumerate(items, 1))
    key = json.dumps([asdict(item) for item in items], ensure_ascii=False)
    (folder / KEY).write_text(key, encoding="utf-8")


def _read_answers(path: Path, items: Sequence[Item]) -> list[tuple[Item, str]]:
    try:
        header, *lines = path.read_text(encoding="utf-8-sig").splitlines() or [""]
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"Cannot read {path}. Save it as CSV in UTF-8: {error}") from error
    # A spreadsheet program parts the columns as its locale does.
    delimiter = max(",;\t", key=header.count)
    names = [name.strip(' "').lower() for name in header.split(delimiter)]
    rows = csv.DictReader(lines, names, delimiter=delimiter)
    by_id, answers = {str(id_): item for id_, item in enumerate(items, 1)}, []
    for number, row in enumerate(rows, 2):
        if "id" not in row or "answer" not in row:
            raise InputError(f"{path} needs the columns id and answer in its first row.")
        if answer := unicodedata.normalize("NFKC", row["answer"] or "").strip().upper():
            if not (item := by_id.get(row["id"].strip())):
                raise InputError(f"Row {number} of {path} has an id that is not on the sheet.")
            answer = TIE if answer == "TIE" else answer
            is_rating = not item.choices and answer.replace(".", "", 1).isdecimal()
            if not is_rating and answer not in list(item.choices):
                wanted = ", ".join(item.choices).replace(TIE, "tie") or "a number"
                raise InputError(f"Row {number} of {path} has {answer[:20]}; it takes {wanted}.")
            answers.append((item, answer))
    return answers


def clustered_interval(by_topic: Sequence[Sequence[float]]) -> tuple[float, float]:
    """The 95% interval of the mean, resampling whole topics."""
    sums, sizes = np.array([(sum(scores), len(scores)) for scores in by_topic]).T
    drawn = np.random.default_rng(0).integers(len(sums), size=(_RESAMPLES, len(sums)))
    low, high = np.quantile(sums[drawn].sum(axis=1) / sizes[drawn].sum(axis=1), [0.025, 0.975])
    return float(low), float(high)


def _figure(answers: Sequence[tuple[Item, str]]) -> str:
    if not answers[0][0].choices:
        given, people = zip(*((float(a), float(item.right)) for item, a in answers), strict=True)
        return f"rank correlation {spearmanr(given, people).statistic:.2f}"
    by_topic = defaultdict(list)
    for item, answer in answers:
        by_topic[item.topic].append(0.5 if answer == TIE else float(answer == item.right))
    low, high = clustered_interval(list(by_topic.values()))
    return f"{sum(map(sum, by_topic.values())) / len(answers):.1%} ({low:.1%} to {high:.1%})"


def score_sheet(folder: Path, filled: Sequence[Path]) -> str:
    """`filled` are judges' copies, which need only the id and answer columns."""
    try:
        items = [Item(**item) for item in json.loads((folder / KEY).read_bytes())]
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{folder} has no readable {KEY}.") from error
    by_group = defaultdict(list)
    for path in filled or [folder / SHEET]:
        for item, answer in _read_answers(path, items):
            by_group[item.group].append((item, answer))
    if not by_group:
        raise InputError("No answer is filled in yet.")
    rows = ["| Group | Answers | Topics | Result (95% interval) |", "|---|---|---|---|"]
    for group, answers in sorted(by_group.items()):
        topics, asked = {item.topic for item, _ in answers}, [i for i in items if i.group == group]
        counts = f"{len(answers)} for {len(asked)} items | {len(topics)}"
        rows.append(f"| {group} | {counts} | {_figure(answers)} |")
    return "\n".join(rows)
