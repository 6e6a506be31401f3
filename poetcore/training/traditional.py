"""Learns from the corpus, which is in traditional script, which form each context calls for."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from poetcore.script import HAN
from poetcore.traditional import Traditional, contexts
from poetcore.training.corpus import Verse

# A simplified character, then the forms that differ in sense. The first wins where none is seen.
MERGED = {
    group[0]: group[1:]
    for group in """
    云雲云 里裡里 发發髮 后後后 斗斗鬥 余餘余 松松鬆 谷谷穀 干干乾幹 几幾几 只只隻 征征徵 系繫系係
    舍舍捨 卷卷捲 帘簾帘 台臺台 丑醜丑 历歷曆 钟鐘鍾 须須鬚 复復複 冲衝沖 丰豐丰 饥飢饑 面面麵
    游遊游 采採采 范范範 郁鬱郁  制制製 志志誌 致致緻 冬冬鼕 胡胡鬍 累累纍 朴樸朴 仆僕仆 姜姜薑
    获獲穫 尽盡儘 汇匯彙 坛壇罈 团團糰 纤纖縴 咸咸鹹 凶凶兇 御御禦 折折摺 症症癥 筑築筑 辟闢辟
    并並併并 杆杆桿 苹蘋苹 涂塗涂 于於于  才才纔  回回迴  表表錶
    叶葉叶 万萬万 腊臘腊 适適适 胜勝胜 愿願愿 党黨党 虫蟲虫 划劃划 仑崙侖 岩巖岩 荡蕩盪 恶惡噁
    签籤簽 脏髒臟 据據据 夸誇夸 蒙蒙濛 弥彌瀰  托托託 注注註 周周週 凄淒悽  尸屍尸
    """.split()
}
_SAME_FORM = str.maketrans("裏鬭鬬鬪闘髪徴衝竝巌岩嵓臺馀廻", "裡鬥鬥鬥鬥髮徵衝並巖巖巖臺餘迴")
_SMOOTHING = 2.0
_RARE, _LEAST_ODDS = 0.03, 0.7


def merged_uses(poems: Iterable[Verse]) -> Iterator[tuple[str, int, str]]:
    """Each line and place that holds a merged character, with the form that the poet wrote."""
    for poem in poems:
        written = re.findall(f"[{HAN}]+", poem.written.translate(_SAME_FORM))
        if list(map(len, written)) == list(map(len, poem.lines)):
            for line, original in zip(poem.lines, written, strict=True):
                for at, char in enumerate(line):
                    if char in MERGED and original[at] in MERGED[char]:
                        yield line, at, original[at]


def learn_traditional(poems: Iterable[Verse]) -> Traditional:
    counts: dict[str, dict[str, Counter[str]]] = {char: defaultdict(Counter) for char in MERGED}
    for line, at, form in merged_uses(poems):
        for context in ("_", *contexts(line, at)):
            counts[line[at]][context][form] += 1
    odds = {}
    for char, by_context in counts.items():
        overall = by_context.pop("_", Counter()) + Counter(MERGED[char] + MERGED[char][0])
        usual = {form: overall[form] / overall.total() for form in MERGED[char]}
        [(commonest, _)] = overall.most_common(1)
        odds[char] = {"_": {form: round(math.log(share), 1) for form, share in usual.items()}}
        for context, seen in by_context.items():
            lifts = {
                form: math.log((seen[form] / share + _SMOOTHING) / (seen.total() + _SMOOTHING))
                for form, share in usual.items()
            }
            # A context is kept if it tells against the usual form, or enough to offset another.
            rivals = [
                lift for form, lift in lifts.items() if form != commonest and usual[form] > _RARE
            ]
            if seen.total() > seen[commonest] or min(rivals, default=0) < -_LEAST_ODDS:
                odds[char][context] = {form: round(lift, 1) for form, lift in lifts.items()}
    return Traditional(odds)
