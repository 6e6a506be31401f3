"""Finds the words of verse lines and of titles, with no lexicon."""

import math
import re
from collections import Counter
from collections.abc import Iterator

import jieba

from poetcore.script import HAN
from poetcore.training.corpus import Verse

FUNCTION_CHARS = frozenset(
    "不无有何如此是为之与也已未莫自相可亦应更又欲将得在从但只谁我君其而于所若似皆犹还且岂那"
    "却便须能当曾即便乃者矣兮哉尔吾汝这个么"
)
_MIN_USES = 8
_MIN_PMI = 1.2

_SERIAL = re.compile(r"其[一二三四五六七八九十百○]+|[一二两三四五六七八九十百]+(?:首|绝句?|章|咏|韵)|并[序引]")
_HAN_RUN = re.compile(f"[{HAN}]+")
_FORMULAS = frozenset(
    "次韵 和韵 绝句 杂诗 杂咏 即事 偶成 偶作 偶题 有感 先生 员外 郎中 侍郎 使君 舍人 尚书 相公 "
    "学士 秀才 上人 处士 侍御 明府 少府 判官 太守 提刑 运使 教授 主簿 通判 知县 曲辞 歌辞 无题".split()
)
_MIN_TITLE_USES = 8


def word_places(width: int) -> tuple[int, ...]:
    """Where a two-character word can start, in lines that break as (2-)2-2-1 or (2-)2-1-2."""
    return (0, 2, 3) if width == 5 else (0, 2, 4, 5)


def pairs(line: str) -> Iterator[str]:
    return (line[at : at + 2] for at in word_places(len(line)))


def verse_words(poems: list[Verse]) -> dict[str, float]:
    """Two-character content words, each with its pointwise mutual information."""
    chars = Counter("".join(poem.text for poem in poems))
    counts = Counter(pair for poem in poems for line in poem.lines for pair in pairs(line))
    scale = chars.total() ** 2 / counts.total()
    scores = {
        pair: math.log(scale * count / (chars[pair[0]] * chars[pair[1]]))
        for pair, count in counts.items()
        if count >= _MIN_USES and FUNCTION_CHARS.isdisjoint(pair)
    }
    return {pair: score for pair, score in scores.items() if score >= _MIN_PMI}


def word_starts(line: str, words: dict[str, float]) -> list[int]:
    """Where the line's words start. Of the two that overlap at its end, the stronger wins."""
    *fixed, early, late = word_places(len(line))
    tail = max(early, late, key=lambda at: words.get(line[at : at + 2], 0.0))
    return [at for at in (*fixed, tail) if line[at : at + 2] in words]


def title_parts(title: str) -> list[str]:
    """A series' name and a poem's own, without "three poems" and "the second"."""
    return _HAN_RUN.findall(_SERIAL.sub(" ", title))


def title_topics(poems: list[Verse]) -> list[list[str]]:
    """For each poem, the words of its title, with those that its lines echo first."""
    titles = {poem.title for poem in poems}
    cut = {title: jieba.lcut(" ".join(title_parts(title)), HMM=False) for title in titles}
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
