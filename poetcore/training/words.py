"""Picks the words worth learning from, in verse lines and in titles."""

import re
from collections import Counter

from poetcore.script import HAN
from poetcore.themes.modern import FUNCTION_CHARS, cut_modern
from poetcore.training.corpus import Verse

_MIN_USES = 8
_MIN_LIFT = 1.0

_SERIAL = re.compile(
    r"其[一二三四五六七八九十百○]+"
    r"|[一二两三四五六七八九十百]+(?:首|绝句?|章|咏|韵)|并[序引]"
)
_HAN_RUN = re.compile(f"[{HAN}]+")
_FORMULAS = frozenset(
    "次韵 和韵 绝句 杂诗 杂咏 即事 偶成 偶作 偶题 有感 先生 员外 郎中 侍郎 使君 舍人 尚书 相公 "
    "学士 秀才 上人 处士 侍御 明府 少府 判官 太守 提刑 运使 教授 主簿 通判 知县 曲辞 "
    "歌辞 无题".split()
)
_MIN_TITLE_USES = 8


def content_words(cut: list[list[list[str]]]) -> Counter[str]:
    """The common words of two or three characters in segmented poems, with their counts."""
    counts = Counter(word for poem in cut for line in poem for word in line if len(word) > 1)
    chars = Counter(char for word, count in counts.items() for char in word * count)
    # A line's opening pairs are words only by position, so each must also hold together.
    scale = chars.total() ** 2 / counts.total() / 4
    return Counter(
        {
            word: count
            for word, count in counts.items()
            if count >= _MIN_USES
            and FUNCTION_CHARS.isdisjoint(word)
            and (len(word) == 3 or scale * count >= _MIN_LIFT * chars[word[0]] * chars[word[1]])
        }
    )


def title_parts(title: str) -> list[str]:
    """A series' name and a poem's own, without "three poems" and "the second"."""
    return _HAN_RUN.findall(_SERIAL.sub(" ", title))


def title_topics(poems: list[Verse]) -> list[list[str]]:
    """For each poem, the words of its title, with those that its lines echo first."""
    titles = {poem.title for poem in poems}
    cut = {title: cut_modern(" ".join(title_parts(title))) for title in titles}
    uses = Counter(word for words in cut.values() for word in words)

    def topics(poem: Verse) -> list[str]:
        chars = set(poem.text) - FUNCTION_CHARS
        echoes = {
            word: len(chars.intersection(word))
            for word in cut[poem.title]
            if uses[word] >= _MIN_TITLE_USES and word not in _FORMULAS
        }
        found = [word for word, echoed in echoes.items() if echoed or len(word) > 1]
        return sorted(found, key=lambda word: (echoes[word], len(word)), reverse=True)

    return [topics(poem) for poem in poems]
