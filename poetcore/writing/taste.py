"""What makes one legal line better than another, as terms added to its log probability.

A search for the likeliest line finds the commonest characters and the same stock words whatever
the theme. These terms lean against that.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from poetcore.network.vocabulary import SPECIAL_TOKENS, Vocabulary
from poetcore.reading.statistics import VerseStatistics
from poetcore.themes.lexicon import Theme

PAIR_STEP = 1 / 16  # the unit of `pair_preferences`

_FRESHNESS = 0.25
_COMMON_SHARE = 3e-4  # characters rarer than this gain no more, or obscure ones would win
_FAVOUR, _AVOIDANCE = 1.0, 1.0
_UNHEARD_OF = 1.5  # for a word that the corpus lacks
_OUT_OF_PLACE = 2.0

_GRIM = "坟墓冢死丧哭尸骸血鬼亡葬殁棺杀"
_SAD = "愁恨泪悲孤哀惆怅凄寂寞别离病衰憔悴伤怨叹苦残断蹉跎"
_GLAD_THEMES = frozenset(
    "生日 祝寿 新婚 婚礼 求婚 纪念日 生子 婴儿 乔迁 升职 开业 落成 获奖 金榜题名 祝福 祝贺 "
    "新年祝福 春节 团圆 喜悦 幸福 丰收 发财 凯旋 蛋糕 人像 合影 全家福 情侣 儿童 情人节 "
    "国庆 早安".split()
)
# A poem has one season and one hour. Each set of characters rules out the others in its row.
_EXCLUSIVE = (
    ("春莺", "夏暑", "秋菊枫蛩", "冬腊"),
    ("晓曙晨旭", "午昼", "暮晚曛晖", "夜宵"),
)


def pair_preferences(
    statistics: VerseStatistics, vocabulary: Vocabulary, stock_words: Mapping[str, float]
) -> NDArray[np.int8]:
    """[tokens, tokens]: for two characters that fill a word's place."""
    tokens = np.zeros(len(statistics.code_points), dtype=np.int64)
    tokens[statistics.encode(vocabulary.chars, 1)[:, 0]] = vocabulary.encode(vocabulary.chars)
    table = np.full((len(vocabulary),) * 2, round(-_UNHEARD_OF / PAIR_STEP), dtype=np.int8)
    first, second = np.divmod(statistics.pairs, len(tokens))
    table[tokens[first], tokens[second]] = 0
    for word, penalty in stock_words.items():
        table[tuple(vocabulary.encode(word))] = max(-128, round(-penalty / PAIR_STEP))
    return table


class Taste:
    def __init__(self, statistics: VerseStatistics, vocabulary: Vocabulary) -> None:
        self._encode = vocabulary.encode
        counts = statistics.char_counts
        shares = counts[statistics.encode(vocabulary.chars, 1)[:, 0]] / counts.sum()
        staleness = np.log(np.maximum(shares / _COMMON_SHARE, 1))
        self._freshness = np.pad(-_FRESHNESS * staleness, (SPECIAL_TOKENS, 0)).astype(np.float32)

    def for_line(self, themes: Sequence[Theme], written: str) -> NDArray[np.float32]:
        """[tokens], for the next line of a poem that holds the `written` characters so far."""
        favoured = "".join(theme.favoured for theme in themes)
        unwanted = "".join(char for char in _GRIM if char not in favoured)
        if any(theme.name in _GLAD_THEMES for theme in themes):
            unwanted += _GRIM + _SAD
        for row in _EXCLUSIVE:
            unused = [chars for chars in row if set(chars).isdisjoint(written)]
            unwanted += "".join(unused) if len(unused) < len(row) else ""
        taste = self._freshness.copy()
        taste[self._encode(favoured)] += _FAVOUR
        taste[self._encode(themes[0].avoided)] -= _AVOIDANCE
        taste[self._encode(unwanted)] -= _OUT_OF_PLACE
        return taste
