"""What a request is read to mean. It is stored with the poem, so it needs no torch."""

from dataclasses import dataclass, field
from enum import StrEnum


class Occasion(StrEnum):
    PLAIN = "plain"
    GREETING = "greeting"
    HUMOUR = "humour"
    SETBACK = "setback"  # failure, heartbreak, illness or worry; nobody has died
    MOURNING = "mourning"
    DESPAIR = "despair"  # the person may not want to live


# What has happened, for the occasions where a wrong guess hurts, with the words that say so.
# In this order, they are outputs of the intent reader.
SITUATIONS: dict[str, dict[str, str]] = {
    Occasion.MOURNING: {
        "condolence": "慰问",  # someone else is bereaved
        "miscarriage": "流产",
        "late_birthday": "冥诞",
        "absence": "人已不在",  # from a glad day
        "grave": "祭奠",
        "death": "去世",
        "remembrance": "怀念",
    },
    Occasion.SETBACK: {
        "break_up": "分手",
        "failure": "落榜",
        "work": "失业",
        "money": "亏损",
        "illness": "生病",
        "own_illness": "我病了",
        "quarrel": "吵架",
        "homesickness": "想家",
        "missing": "失联",
        "other_setback": "",
    },
    Occasion.GREETING: {
        "birthday": "生日",
        "wedding": "新婚",
        "anniversary": "纪念日",
        "baby": "添丁",
        "studies": "学业",
        "career": "事业",
        "business": "开业",
        "new_home": "乔迁",
        "retirement": "退休",
        "thanks": "感谢",
        "love": "表白",
        "festival": "过节",
        "recovery": "康复",
        "other_greeting": "",
    },
}

# The networks read a request after one of these, so that they need not infer an implied death.
_TAGS: dict[str, str] = {
    Occasion.GREETING: "喜",
    Occasion.HUMOUR: "谑",
    Occasion.SETBACK: "忧",
    Occasion.MOURNING: "悼",
    Occasion.DESPAIR: "忧",
}

# Whom a poem can be for. In this order, they are outputs of the intent reader.
RECIPIENTS = tuple(
    """none mother father parents grandmother grandfather wife husband lover couple son daughter
    child sister brother aunt uncle teacher friend colleague pet""".split()
)


@dataclass(frozen=True)
class Intent:
    occasion: str = Occasion.PLAIN.value
    recipient: str = RECIPIENTS[0]
    names: list[str] = field(default_factory=list)  # of the recipients, as they were typed
    leave_out: list[str] = field(default_factory=list)
    subject: str = ""  # the words, without their options
    situation: str = ""  # one of its occasion's, where that is clear

    @property
    def is_sad(self) -> bool:
        return self.occasion in (Occasion.SETBACK, Occasion.MOURNING, Occasion.DESPAIR)

    @property
    def is_personal(self) -> bool:
        """Whether it is about real people and events, of which a poem must invent nothing."""
        return self.occasion != Occasion.PLAIN or self.recipient != RECIPIENTS[0]

    @property
    def groups(self) -> list[str]:
        """The kinds of request that it belongs to, by which the marker words are listed."""
        kinds = [self.occasion, self.situation, self.recipient]
        return list(filter(None, kinds)) if self.is_personal else []

    @property
    def tag(self) -> str:
        """The occasion and situation, as the networks read them before the request: 悼流产:"""
        if self.occasion not in _TAGS:
            return ""
        return f"{_TAGS[self.occasion]}{SITUATIONS.get(self.occasion, {}).get(self.situation, '')}:"
