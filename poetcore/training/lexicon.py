"""Learns each theme's phrases: the words that go with its cues in the titles of the corpus."""

from collections import Counter, defaultdict
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from tqdm import tqdm

from poetcore.themes.lexicon import Lexicon, Theme
from poetcore.themes.modern import suits_title
from poetcore.training.corpus import Verse
from poetcore.training.theme_list import ListedTheme
from poetcore.training.words import content_words, title_parts

_RELATED = 30
_MIN_POEMS = 3
_MIN_LIFT = 2.5
_TITLES = 12
_MIN_TITLE_USES = 3


def _titles_holding(poems: list[Verse], cues: set[str]) -> dict[str, list[int]]:
    holders = defaultdict(list)
    lengths = set(map(len, cues))
    for row, poem in enumerate(poems):
        title = poem.title
        for cue in cues & {title[at : at + size] for size in lengths for at in range(len(title))}:
            holders[cue].append(row)
    return holders


def _association(
    holds: sparse.csr_array, overall: NDArray[np.float64], rows: NDArray[np.intp]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """For each word: how many of these poems hold it, and how many times the usual rate that is."""
    counts = holds[rows].sum(axis=0)
    return counts, counts / (overall * len(rows) + 0.3)


def _titles(theme: ListedTheme, short_titles: Counter[str]) -> list[str]:
    """The theme's name, and old titles that plainly name the same subject.

    A modern theme's cues are only stand-ins, and would make misleading titles.
    """
    names = [theme.name, *theme.aliases]
    direct = [found for found in theme.cues if any(set(found) & set(name) for name in names)]
    is_old = any(short_titles[name] >= _MIN_TITLE_USES for name in (theme.name, *direct))
    plain = [mark for mark in theme.marks if is_old or set(mark) & set(theme.name)]
    old = [title for title in direct + names + plain if short_titles[title] >= _MIN_TITLE_USES]
    return list(dict.fromkeys([theme.name, *filter(suits_title, old)]))[:_TITLES]


def learn_lexicon(
    listed: list[ListedTheme],
    poems: list[Verse],
    cut: list[list[list[str]]],
    writable: Collection[str],
) -> Lexicon:
    """`cut` is `poems`, segmented."""
    marks = {mark for theme in listed for mark in theme.marks}
    content = content_words(cut)
    words = sorted(w for w in content.keys() | marks if all(char in writable for char in w))
    columns = {word: column for column, word in enumerate(words)}
    found = [{columns[w] for line in poem for w in line if w in columns} for poem in cut]
    ends = np.cumsum([0, *map(len, found)])
    indices = [column for row in found for column in row]
    holds = sparse.csr_array((np.ones(ends[-1]), indices, ends), shape=(len(poems), len(words)))
    by_word, overall = holds.tocsc(), holds.mean(axis=0)
    titled = _titles_holding(poems, {cue for t in listed for cue in (t.name, *t.cues)})
    short_titles = Counter(
        part for poem in poems for part in title_parts(poem.title) if len(part) < 5
    )

    themes = []
    for theme in tqdm(listed, desc="Learning phrases"):
        keys = [mark for mark in theme.marks if mark in columns]
        about = np.unique([row for cue in theme.cues for row in titled.get(cue, ())]).astype(
            np.intp
        )
        marked = np.unique(by_word[:, [columns[key] for key in keys]].indices)
        counts, lift = _association(holds, overall, about)
        # A cue also hits names and dates, so a phrase must go with the marks as well.
        _, marked_lift = _association(holds, overall, marked)
        score = np.sqrt(counts) * np.log(np.maximum(np.minimum(lift, 2 * marked_lift), 1))
        good = (counts >= _MIN_POEMS) & (lift >= _MIN_LIFT) & (marked_lift >= _MIN_LIFT / 2)
        ranked = [words[at] for at in np.argsort(-score, kind="stable")[: 3 * _RELATED] if good[at]]
        related = [word for word in ranked if word not in keys][:_RELATED]
        cue = theme.name if len(titled.get(theme.name, ())) >= _MIN_TITLE_USES else theme.cues[0]
        if keys:
            titles = _titles(theme, short_titles)
            themes.append(Theme(theme.name, theme.aliases, cue, keys, related, titles))
    return Lexicon(themes)
