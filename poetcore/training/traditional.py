"""Learns from the corpus, which is in traditional script, which form each context calls for."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

import torch

from poetcore.script import HAN
from poetcore.traditional import Traditional, contexts
from poetcore.training.corpus import Verse
from poetcore.training.regression import fit_table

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
    岳岳嶽 占占佔 吁吁籲 熏熏燻 咨咨諮
    """.split()
}
_SAME_FORM = str.maketrans("裏鬭鬬鬪闘髪徴衝竝巌岩嵓臺馀廻", "裡鬥鬥鬥鬥髮徵衝並巖巖巖臺餘迴")
_SHRINKAGE = 0.3
_LEAST_ODDS = 0.3  # a context that says less is not stored


def merged_uses(poems: Iterable[Verse]) -> Iterator[tuple[str, int, str]]:
    """Each line and place that holds a merged character, with the form that the poet wrote."""
    for poem in poems:
        written = re.findall(f"[{HAN}]+", poem.written.translate(_SAME_FORM))
        if list(map(len, written)) == list(map(len, poem.lines)):
            for line, original in zip(poem.lines, written, strict=True):
                for at, char in enumerate(line):
                    if char in MERGED and original[at] in MERGED[char]:
                        yield line, at, original[at]


def _fit(forms: str, uses: list[tuple[tuple[str, ...], str]]) -> dict[str, dict[str, float]]:
    """Fit one character's log odds by logistic regression. A use is its contexts and its form."""
    # A use of each form, and one more of the first, so that the first wins where none is seen.
    uses = [*uses, *((("",) * len(contexts("_", 0)), form) for form in forms + forms[0])]
    names = list(dict.fromkeys(["_", *(context for own, _ in uses for context in own)]))
    numbers = {name: at for at, name in enumerate(names)}
    features = torch.tensor([[0, *map(numbers.__getitem__, own)] for own, _ in uses])
    labels = torch.tensor([forms.index(form) for _, form in uses])
    table = fit_table(
        (len(names), len(forms)), lambda table: table[features].sum(dim=1), labels, _SHRINKAGE
    )
    return {
        name: {form: round(odds, 1) for form, odds in zip(forms, row, strict=True)}
        for name, row in zip(names, table.tolist(), strict=True)
        if name == "_" or (name and max(row) - min(row) > _LEAST_ODDS)
    }


def learn_traditional(poems: Iterable[Verse]) -> Traditional:
    uses = defaultdict(list)
    for line, at, form in merged_uses(poems):
        uses[line[at]].append((contexts(line, at), form))
    return Traditional({char: _fit(forms, uses[char]) for char, forms in MERGED.items()})
