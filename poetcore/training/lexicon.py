"""Learns each theme's phrases: the words that go with its cues in the titles of the corpus."""

from collections import defaultdict
from collections.abc import Collection, Iterable

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from tqdm import tqdm

from poetcore.themes.lexicon import Lexicon, Theme
from poetcore.training.corpus import Verse
from poetcore.training.theme_list import ListedTheme
from poetcore.training.words import content_words

_MIN_POEMS = 3
_RELATED, _RELATED_LIFT = 30, 2.5
_FAVOURED, _FAVOURED_LIFT = 100, 1.5
_AVOIDED, _AVOIDED_LIFT = 60, 0.6
_MIN_TITLE_USES = 3

Rows = NDArray[np.intp]


class _Occurrences:
    """Which poems hold each of some words or characters."""

    def __init__(self, terms: Iterable[str], poems: Iterable[Iterable[str]]) -> None:
        self._terms = sorted(terms)
        self._columns = {term: column for column, term in enumerate(self._terms)}
        found = [[self._columns[t] for t in set(poem) if t in self._columns] for poem in poems]
        ends = np.cumsum([0, *map(len, found)])
        self._by_poem = sparse.csr_array(
            (np.ones(ends[-1]), [column for row in found for column in row], ends),
            shape=(len(found), len(self._terms)),
        )
        self._by_term, self._rates = self._by_poem.tocsc(), self._by_poem.mean(axis=0)

    def holding(self, terms: list[str]) -> Rows:
        return np.unique(self._by_term[:, [self._columns[term] for term in terms]].indices)

    def _lift(self, rows: Rows) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """How many of these poems hold each term, and how many times the usual rate that is."""
        counts = self._by_poem[rows].sum(axis=0)
        return counts, counts / (self._rates * len(rows) + 0.3)

    def _best(self, scores: NDArray[np.float64], most: int) -> list[str]:
        order = np.argsort(-scores, kind="stable")[:most]
        return [self._terms[at] for at in order if scores[at] > 0]

    def common_in(self, titled: Rows, marked: Rows, least_lift: float, most: int) -> list[str]:
        """A cue also hits names and dates, so a term must go with the theme's marks as well."""
        counts, lift = self._lift(titled)
        lift = np.minimum(lift, 2 * self._lift(marked)[1])
        good = (counts >= _MIN_POEMS) & (lift >= least_lift)
        return self._best(np.where(good, np.sqrt(counts) * np.log(np.maximum(lift, 1)), 0), most)

    def rare_in(self, rows: Rows, most_lift: float, most: int) -> list[str]:
        """Terms that these poems lack by more than two standard deviations."""
        counts, lift = self._lift(rows)
        expected = self._rates * len(rows)
        shortfall = (expected - counts) / np.sqrt(expected + 1)
        return self._best(shortfall * (lift <= most_lift) * (shortfall > 2), most)


def _titles_holding(poems: list[Verse], cues: set[str]) -> dict[str, list[int]]:
    holders = defaultdict(list)
    lengths = set(map(len, cues))
    for row, poem in enumerate(poems):
        title = poem.title
        for cue in cues & {title[at : at + size] for size in lengths for at in range(len(title))}:
            holders[cue].append(row)
    return holders


def learn_lexicon(
    listed: list[ListedTheme],
    poems: list[Verse],
    cut: list[list[list[str]]],
    writable: Collection[str],
) -> Lexicon:
    """`cut` is `poems`, segmented."""
    can_write = set(writable).issuperset
    candidates = content_words(cut).keys() | {mark for theme in listed for mark in theme.marks}
    usable = set(filter(can_write, candidates))
    words = _Occurrences(usable, ([word for line in poem for word in line] for poem in cut))
    chars = _Occurrences(writable, (poem.text for poem in poems))
    holders = _titles_holding(poems, {cue for t in listed for cue in (t.name, *t.cues)})

    themes = []
    for theme in tqdm(listed, desc="Learning phrases"):
        if keys := [mark for mark in theme.marks if mark in usable]:
            rows = [row for cue in theme.cues for row in holders.get(cue, ())]
            titled, marked = np.unique(np.array(rows, dtype=np.intp)), words.holding(keys)
            related = words.common_in(titled, marked, _RELATED_LIFT, _RELATED + len(keys))
            is_old = len(holders.get(theme.name, ())) >= _MIN_TITLE_USES
            # The examples teach a modern name, and old titles teach its nearest old subject.
            cues = [theme.name if can_write(theme.name) else keys[0], *theme.cues[: not is_old]]
            themes.append(
                Theme(
                    name=theme.name,
                    aliases=theme.aliases,
                    cues=list(dict.fromkeys(cues)),
                    key_phrases=keys,
                    related=[word for word in related if word not in keys][:_RELATED],
                    titles=theme.titles,
                    images=list(filter(can_write, theme.images)),
                    favoured="".join(chars.common_in(titled, marked, _FAVOURED_LIFT, _FAVOURED)),
                    avoided="".join(chars.rare_in(titled, _AVOIDED_LIFT, _AVOIDED)),
                    category=theme.category,
                    mood=theme.mood,
                    times=theme.times,
                )
            )
    return Lexicon(themes)
