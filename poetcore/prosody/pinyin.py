"""How to read a poem aloud in Mandarin."""

from functools import lru_cache

from pypinyin import Style, lazy_pinyin
from pypinyin.constants import PHRASES_DICT

from poetcore.prosody.findings import Report
from poetcore.script import normalise

# Where a dictionary of modern prose would mislead: the usual reading in verse, and then the one
# for a place that needs a level tone and for one that needs an oblique, if they differ.
_IN_VERSE = {
    char: readings
    for char, *readings in map(
        str.split,
        """还 huán, 尽 jìn, 似 sì, 着 zhuó, 了 liǎo, 朝 zhāo, 只 zhǐ, 得 dé, 地 dì, 的 dí,
        没 mò, 薄 bó, 子 zǐ, 骑 qí, 曲 qǔ, 泊 bó, 斗 dǒu, 卷 juǎn, 剥 bō, 色 sè,
        谁 shuí, 露 lù, 血 xuè, 乐 lè, 几 jǐ, 长 cháng cháng zhǎng,
        重 chóng chóng zhòng, 为 wéi wéi wèi, 教 jiāo jiāo jiào, 更 gèng gēng gèng,
        应 yīng yīng yìng, 相 xiāng xiāng xiàng, 难 nán nán nàn, 兴 xìng xīng xìng,
        调 diào tiáo diào, 禁 jìn jīn jìn, 供 gōng gōng gòng, 荷 hé hé hè,
        冠 guān guān guàn, 称 chēng chēng chèn, 分 fēn fēn fèn, 和 hé hé hè,
        弹 tán tán dàn, 将 jiāng jiāng jiàng, 量 liáng liáng liàng, 间 jiān jiān jiàn,
        缝 féng féng fèng, 降 jiàng xiáng jiàng, 漂 piāo, 种 zhòng, 担 dàn dān dàn,
        挑 tiǎo tiāo tiǎo""".split(","),
    )
}
_OF_THE_NIGHT = frozenset("二三四五残初漏深阑鼓")  # beside these, 更 is a watch


@lru_cache(maxsize=20_000)
def _word(word: str, tones: str) -> list[str]:
    readings = lazy_pinyin(word, Style.TONE)
    for at, (char, tone) in enumerate(zip(word, tones, strict=True)):
        if word not in PHRASES_DICT and (own := _IN_VERSE.get(char)):
            readings[at] = own[{"平": 1, "仄": 2}.get(tone, 0) if own[1:] else 0]
        if char == "更" and not _OF_THE_NIGHT.isdisjoint(word):
            readings[at] = "gēng"
    return readings


def read_aloud(report: Report) -> list[str]:
    """Each line's pinyin. A character with two readings takes the one that its place needs."""
    lines = []
    for words, tones in zip(report.words, report.tones, strict=True):
        syllables: list[str] = []
        for word in words:
            at = len(syllables)
            syllables += _word(normalise(word), _settled(tones)[at : at + len(word)])
        lines.append(" ".join(syllables))
    return lines


def _settled(tones: str) -> str:
    """The even places alternate, so one that can be either follows from another."""
    settled, opposite = list(tones), {"平": "仄", "仄": "平"}
    even = range(1, len(tones) - 1, 2)
    if known := [at for at in even if tones[at] in opposite]:
        for at in even:
            if tones[at] == "中":
                settled[at] = opposite[tones[known[0]]] if (at - known[0]) % 4 else tones[known[0]]
    return "".join(settled)
