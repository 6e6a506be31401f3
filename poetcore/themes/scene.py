"""A poem has one season, one hour and one mood. These tables say which words keep to them."""

import re
from collections.abc import Iterable
from enum import StrEnum
from functools import cache
from typing import NamedTuple

SEASONS, HOURS = "春夏秋冬", "晨昼暮夜"

# The times that each term can be written of.
_TERMS = {
    "春": "春 东风 东君 清明 踏青 桃花 杏花 柳絮 飞絮 新柳",
    "夏": "夏 暑 炎 纳凉 六月",
    "秋": "秋 菊 枫 蛩 西风 金风 重阳 桂子",
    "冬": "冬 腊 朔风 岁暮",
    "春夏": "莺 落花 芳菲 蛙",
    "夏秋": "荷 莲 蝉 萤",
    "秋冬": "霜 落叶 黄叶 红叶 落木",
    "冬春": "雪 梅",
    "春秋冬": "寒",
    "晨": "晓 曙 晨 旭 朝阳 朝霞 朝来 日出 初阳",
    "昼": "午 昼",
    "暮": "暮 曛 夕阳 斜阳 残阳 落日 夕照 晚照 残照 晚霞 落霞 斜晖 余晖 落晖 黄昏 日斜 斜日",
    "夜": "夜 宵 三更 更深 银河 银汉",
    "暮夜": "晚 灯 烛",
    "暮夜晨": "月 星 蟾",
    "晨昼暮": "晴 日暖 红日 白日 丽日",
}
_TIMES = {term: frozenset(times) for times, terms in _TERMS.items() for term in terms.split()}
_TERM = re.compile("|".join(sorted(_TIMES, key=len, reverse=True)))
# These hold a term and name no time.
_NO_TIME = re.compile("青春|千秋|春秋|[岁日年正二三四五八九十腊]月|寿星|梅雨")


class Mood(StrEnum):
    GLAD = "glad"
    PLAIN = "plain"
    SAD = "sad"


GRIM = "坟墓冢死丧哭尸骸血鬼亡葬殁棺杀"
_SORROW = GRIM + "愁恨泪悲孤哀惆怅凄寂寞病衰憔悴伤怨叹苦惨恸悼吊奠泣涕嗟憾殇逝殡肠"
# Parting, decline, and whatever is unkind or rude to say to a person.
_ILL_OMENED = [
    *"别离残断蹉跎忧魂啼惜悔恼憎厌妒独零凋枯朽荒废败萎骨疾药瘦肥丑陋愚蠢痴呆傻拙皱贱贫穷困寡鳏孀",
    *"妾妓娼弃萧索黯冷负误暮空潸僧汝尔鬓改难遗矣违灰癯慵",
    *"""老去 老来 已老 渐老 人老 老大 老态 无情 无人 无奈 无多 不见 不归 不再 不复
    新欢 归去 黄泉 九泉 九原 夜台 驾鹤 仙去 遗像 遗容 薄命 分手 分飞 送君 送行 天涯 落花 花落 夕阳
    斜阳 斜晖 夕照 落日 黄昏 祝融 飘泊 漂泊 可怜 身后
    何在 一方 分袂 如霜 成霜 他乡 无颜 君王 君恩 至尊 相忘 同床 岁终 几人
    可笑 茫茫 生前 忘情""".split(),
]


# A greeting that names the wrong relative, or grey hair to the young, is worse than a plain one.
_HERS, _HIS = "母娘萱婆", "父爷椿翁"
_PERSONAL = [
    *_HERS,
    *_HIS,
    *"郎夫妻兄弟姊妹孙皤",
    *"娇儿 小儿 慈亲 慈颜 白发 白头 鬓丝 鬓霜 霜鬓 七十 八十 八岁".split(),
]
_A_WOMAN = re.compile("[奶婆嬷妈母娘]|姥姥|grandm|mom|mother")
_A_MAN = re.compile("[爷公爸父爹]|grand[pf]|dad|father")


def other_sex(subject: str) -> list[str]:
    """The terms for a man, if the words name only a woman, and the other way round."""
    her, him = _A_WOMAN.search(subject), _A_MAN.search(subject)
    return list(_HIS if her and not him else _HERS if him and not her else "")


def wrong_for_person(subject: str, themes_words: str) -> list[str]:
    """The personal terms that a greeting's themes do not call for, or that its words rule out."""
    return [term for term in _PERSONAL if term not in themes_words] + other_sex(subject)


def unhappy_terms(festive: bool) -> list[str]:
    """What a glad poem leaves out. One for an occasion or a person leaves out more."""
    return [*_SORROW, *(_ILL_OMENED if festive else ())]


class Scene(NamedTuple):
    """The seasons and hours that are still possible."""

    seasons: frozenset[str] = frozenset(SEASONS)
    hours: frozenset[str] = frozenset(HOURS)

    def allows(self, times: frozenset[str]) -> bool:
        return not times.isdisjoint(self.seasons | self.hours)

    def narrowed(self, times: Iterable[str]) -> "Scene":
        """What is settled stays so: times that contradict it are passed over."""
        return Scene(*(own.intersection(times) or own for own in self))

    def after(self, text: str) -> tuple["Scene", int]:
        """The scene once the text is written, and how often the text contradicts it."""
        scene, clashes = self, 0
        for term in _TERM.findall(_NO_TIME.sub("", text)):
            clashes += not scene.allows(_TIMES[term])
            scene = scene.narrowed(_TIMES[term])
        return scene, clashes


@cache
def ruled_out(scene: Scene) -> tuple[str, ...]:
    """The characters and words that would contradict the scene."""
    return tuple(term for term, times in _TIMES.items() if not scene.allows(times))
