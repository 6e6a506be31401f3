"""Reads the options and the subject out of a request in words: 写一首关于秋天的五言绝句."""

import re
import unicodedata
from typing import NamedTuple

from poetcore.script import HAN, normalise

_FORM = re.compile("([五七])(?:言(?:(绝)句?|(律)诗?)?|(绝)句?|(律)诗?)")
_ANY_WIDTH = re.compile("绝句|律诗")
_BOOK = re.compile("[用按依押]?((?:中华)?新韵|平水韵)")
_RHYME = re.compile(f"(?:押|限)((?:[上下]平)?[一二三四五六七八九十]{{0,2}}[{HAN}])字?韵")
_SCRIPT = re.compile(r"用?([繁简])体(?:字|中文)?|\bin (traditional|simplified)(?: chinese)?\b")
_ACROSTIC = "藏头诗?"
_QUOTED = f"[\"'“‘「『《]([{HAN}]+)[\"'”’」』》]"
_ACROSTICS = [
    re.compile(pattern)
    for pattern in (
        f"[用以把]?{_QUOTED}(?=.*{_ACROSTIC})",
        f"(?<=藏头).*?{_QUOTED}",
        f"[用以把]([{HAN}]+?)(?:[二两三四五六七八]个?字)?来?(?=[写作做].*{_ACROSTIC})",
        f"{_ACROSTIC}+[:, ]*+(?:内容是)?+(?!送给|给|关于|主题)([{HAN}]{{2,}})",
        f"^(?:.*一首|.*[写作来做][首个]|(?:请|[帮给]我)*[写作来做])?+([^ ]+?)的? ?{_ACROSTIC}$",
    )
]
_ASKING = re.compile(
    "^(?:请你?|麻烦你?|能不能|能否|可以|我想要|帮忙)?(?:[帮给为替]我)?"
    "(?:(?:[写作来做赋]|创作|生成)一?首|一首|[写作来做]一?个|写写)(?:小?诗)?(?:关于|描写|有关|形容|写)?"
    "|^关于|^(?:请|帮我)?[以用](?=.+为主?题)|为主?题|主题是|用诗(?:描述|形容)|一下|[ ,]谢谢你?$"
    "|(?:帮我)?(?:[写作来做赋]一?首|写个|写几句)(?:小?诗)?"
    "|(?<=..)的?(?:古诗|小诗|诗)[吧吗]?(?=$|[ ,])"
    r"|藏头诗?|\b(?:please|can you|write|me|an?|the|poem|about|on|for|my|of)\b"
)
_TITLE_LIKE = re.compile(f"[{HAN}]{{3,9}}")
# A request with one of these is a sentence, or a wish, and would not read as a title.
_SPOKEN = re.compile(
    "[的了吗呢吧啊呀哦啦嘛我你他她它们很想要祝是被把又也就没这那个么啥给让说吃妈爸]"
    "|快乐|今天|明天|昨天|终于|已经|一直|恭喜|有点|[真好太](?:[美累烦冷热难香棒]|开心)"
)
_DECORATION = re.compile("[\ufe0e\ufe0f\U0001f3fb-\U0001f3ff]")  # an emoji's style and skin tone


class Wording(NamedTuple):
    """An option is empty where the words do not say."""

    subject: str
    form: str
    book: str
    rhyme: str
    script: str
    acrostic: str | None  # None if none is asked for, and empty if its characters are not given


def form_named(text: str) -> str:
    """The form that a user's spelling stands for: 五言绝句 is 五绝."""
    return _form(_FORM.fullmatch(normalise(text.strip()[:8])))


def reads_as_title(subject: str) -> bool:
    """As 雪夜访友 does, and 我想家了 does not."""
    return bool(_TITLE_LIKE.fullmatch(subject)) and not _SPOKEN.search(subject)


def _form(match: re.Match[str] | None) -> str:
    return match[1] + ("律" if "律" in match.groups() else "绝") if match else ""


def _take(pattern: re.Pattern[str], text: str) -> tuple[str, str]:
    """What the pattern finds, and the text without it."""
    match = pattern.search(text)
    return (match[match.lastindex or 0], pattern.sub(" ", text)) if match else ("", text)


def read_wording(words: str) -> Wording:
    text = normalise(_DECORATION.sub("", words)).lower()
    form, text = _form(_FORM.search(text)), _FORM.sub(" ", text)
    length, text = _take(_ANY_WIDTH, text)
    book, text = _take(_BOOK, text)
    rhyme, text = _take(_RHYME, text)
    script, text = _take(_SCRIPT, text)

    # An acrostic keeps the user's own script, so it is found again in the words as typed.
    acrostic, typed = "" if "藏头" in text else None, unicodedata.normalize("NFKC", words)
    bare = " ".join(text.split()).strip(",。.!?")
    if found := next(filter(None, (pattern.search(bare) for pattern in _ACROSTICS)), None):
        at = normalise(typed).find(found[1])
        acrostic = typed[at : at + len(found[1])] if at >= 0 else found[1]
        text = bare.replace(found[0], "")
    subject = " ".join(_ASKING.sub(" ", text.strip(" ,。.!?")).split())
    return Wording(
        subject.strip("的 ,。.!?:\"'“”「」《》"),
        form or (length and "七" + length[0]),
        book,
        rhyme,
        {"繁": "traditional", "简": "simplified"}.get(script, script),
        acrostic,
    )
