"""One spelling for every character: simplified script, with variants folded."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import accumulate, pairwise

import opencc

HAN = "\u3400-\u4dbf\u4e00-\u9fff\U00020000-\U0003134f"

# Variant then standard form, for variants that OpenCC leaves as they are.
_VARIANT_PAIRS = """
馀余 隠隐 疎疏 踈疏 簷檐 鴈雁 鬰郁 欝郁 髪发 頼赖 浄净 徧遍 慙惭 鶑莺 粧妆 劒剑 鬭斗 鬬斗 鬪斗 媿愧
臯皋 蘂蕊 蘃蕊 猨猿 髙高 珮佩 鼇鳌 巵卮 馿驴 櫂棹 煖暖 嬾懒 賸剩 覩睹 牋笺 歛敛 妬妒 厓崖 隣邻
餠饼 罇樽 彊强 閙闹 隄堤 懽欢 俛俯 椀碗 懃勤 燄焰 鉏锄 毬球 慇殷 筯箸 褭袅 撚捻 鳯凤 峩峨 袴裤 怱匆
坰垧 檝楫 缾瓶 堦阶 虀齑 髣仿 畧略 髴佛 迺乃 廼乃 遯遁 秪只 秖只 穉稚 潄漱 犂犁 鼈鳖 鏁锁 鎻锁 飜翻
廻回 囘回 麤粗 蜺霓 悮误 欵款 邉边 烱炯 磵涧 羮羹 栢柏 槩概 覊羁 羇羁 秔粳 嚬颦 櫺棂 歳岁 蔕蒂 逈迥
歘欻 揺摇 竝并 穽阱 暎映 璚琼 顇悴 幙幕 旛幡 緜绵 顦憔 筦管 醆盏 壻婿 姪侄 薫薰 瓈璃 輙辄 繙翻
攲欹 敧欹 讐雠 燐磷 鎗枪 瞋嗔 柂舵 朶朵 碁棋 牓榜 毎每 蠧蠹 憇憩 斵斫 斲斫 瑯琅 呌叫 翺翱 鵶鸦 瓌瑰
譍应 罏垆 盌碗 倐倏 郤却 皷鼓 藂丛 閴阒 廐厩 邨村 躭耽 臙胭 徴征 濶阔 懐怀 粃秕 蕚萼 鸎莺 氊毡 鬛鬣
澣浣 葅菹 渇渴 髠髡 効效 戯戏 繖伞 逺远 毘毗 塲场 綍绋 様样 艶艳 啣衔 衘衔 駮驳 棃梨 闗关 筩筒 巌岩
嵓岩 啗啖 呪咒 箒帚 寜宁 筭算 觧解 趍趋 蟇蟆 飡餐 脇胁 醤酱 琖盏 搥捶 穏稳 澁涩 窻窗 牕窗 寃冤 衞卫
椶棕 闚窥 嚢囊 勲勋 狥徇 虵蛇 袠帙 鞵鞋 輭软 帬裙 灔滟 鐡铁 汚污 倣仿 逰游 勅敕 趂趁 勗勖 麞獐 釡釜
籖签 歴历 諌谏 甦苏 凖准 甆瓷 黙默 彜彝 賖赊 飇飙 飚飙 髩鬓 覔觅 糢模 徃往 犇奔 匳奁 痩瘦 刼劫 篛箬
撃击 専专 轝舆 尅克 湼涅 僣僭 氷冰 菓果 袵衽 褉禊 鷰燕 覇霸 掲揭 貎貌 覧览 眀明 曵曳 帯带 鶵雏 蠭蜂
昻昂 舡船 麽么 匄丐 綵彩 峯峰 谿溪 羣群 牀床 鑪炉
"""
_VARIANTS = {ord(pair[0]): pair[1] for pair in _VARIANT_PAIRS.split()}
# Old editions write 沉 as 沈, which is now kept for the surname.
_SINK = re.compile("沈(?![郎约腰宋侯生园家谢阳])")


@cache
def _converter(direction: str = "t2s") -> opencc.OpenCC:
    return opencc.OpenCC(direction)


def modern_forms(text: str) -> str:
    """Convert to traditional script as modern prose would, with Taiwan's 為, 峰 and 群."""
    return str(_converter("s2tw").convert(text))


def simplify(text: str) -> str:
    """Return the text in simplified script, with variants folded."""
    return str(_converter().convert(unicodedata.normalize("NFKC", text)).translate(_VARIANTS))


def normalise(text: str) -> str:
    """Return the text as the corpus spells it, so that it can be compared and looked up."""
    return _SINK.sub("沉", simplify(text))


def has_chinese(text: str) -> bool:
    return bool(re.search(f"[{HAN}]", text))


def _is_in(encoding: str, char: str) -> bool:
    return bool(char.encode(encoding, errors="ignore"))


@lru_cache(maxsize=20_000)
def is_only_traditional(char: str) -> bool:
    """Tell whether simplified script has no use for it. 陳 and 髮 count; 乾 and 昇 do not."""
    simplified = _converter().convert(char)
    is_usual_form = (
        _converter("s2t").convert(simplified) == char or modern_forms(simplified) == char
    )
    return simplified != char and (is_usual_form or not _is_in("big5", simplified))


@lru_cache(maxsize=20_000)
def is_only_simplified(char: str) -> bool:
    """Tell whether traditional script has no use for it. 乐 counts; 云 and 余 do not."""
    return _is_in("gb2312", char) and not _is_in("big5", char) and modern_forms(char) != char


def is_traditional(text: str) -> bool:
    """Tell whether more of its characters belong to traditional script than to simplified."""
    return sum(map(is_only_traditional, text)) > sum(map(is_only_simplified, text))


def cut_like(line: str, words: Iterable[str]) -> list[str]:
    """Cut a line where its normalised twin was cut, so that the writer's own script is kept."""
    ends = [0, *accumulate(map(len, words))]
    return [line[start:end] for start, end in pairwise(ends)]
