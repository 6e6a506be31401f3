"""Measures photo recognition. A theme is right if its name holds one of the label's words."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from poetcore.errors import InputError
from poetcore.poet import Poet


@dataclass(frozen=True)
class PhotoFigures:
    photos: Counter[str]  # by label
    first_wrong: dict[str, list[str]]  # by label, the theme that came first instead
    three_wrong: Counter[str]

    @property
    def top_1(self) -> float:
        return 1 - sum(map(len, self.first_wrong.values())) / self.photos.total()

    @property
    def top_3(self) -> float:
        return 1 - self.three_wrong.total() / self.photos.total()

    def __str__(self) -> str:
        rows = [
            f"| {label} | {self.photos[label]} | {len(wrong)} | {self.three_wrong[label]} | "
            + ", ".join(f"{name} {count}" for name, count in Counter(wrong).most_common())
            + " |"
            for label, wrong in sorted(self.first_wrong.items(), key=lambda row: -len(row[1]))
        ]
        return "\n".join(
            [
                f"{self.photos.total()} photos: the first theme is right for {self.top_1:.1%}, "
                f"and one of the first three for {self.top_3:.1%}.\n",
                "| Class | Photos | First wrong | All three wrong | Came first instead |",
                "|---|---|---|---|---|",
                *rows,
            ]
        )


def labelled_photos(folder: Path) -> dict[str, tuple[list[str], list[Path]]]:
    """`folder` holds labels.tsv (a header, then a label and its words), and a folder per label."""
    try:
        rows = (folder / "labels.tsv").read_text(encoding="utf-8-sig").splitlines()[1:]
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"Cannot read labels.tsv in {folder} as UTF-8 text.") from error
    return {
        label: (words, sorted((folder / label).glob("[!.]*")))
        for label, *words in map(str.split, filter(str.strip, rows))
    }


def measure_photos(poet: Poet, folder: Path) -> PhotoFigures:
    labels = labelled_photos(folder)
    paths = [path for _, own in labels.values() for path in own]
    if not paths:
        raise InputError(f"{folder} has no photo in a folder named by labels.tsv.")
    figures = PhotoFigures(
        Counter(path.parent.name for path in paths), defaultdict(list), Counter()
    )
    for path in tqdm(paths, desc="Recognising", disable=None):
        label, names = path.parent.name, [found.name for found in poet.recognize(path, 3)]
        right = [any(word in name for word in labels[label][0]) for name in names]
        if not right[0]:
            figures.first_wrong[label].append(names[0])
        figures.three_wrong[label] += not any(right)
    return figures
