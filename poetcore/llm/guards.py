"""Keeps a title and a meaning short and plain, whatever a request has talked the model into."""

import re
import unicodedata

from poetcore.script import HAN

MOST_MEANING_CHARS = 300
_TITLE = re.compile(f"[{HAN}][{HAN}·]{{0,11}}")
_MARKS = frozenset(" ,.;:!?'\"()-，。；：！？、（）“”‘’「」『』《》—–…·")
_ADDRESS = re.compile(
    r"""
    \.[^\s.'"”’)]                          # any host name, in any script
    | [a-z\d]。[a-z]                       # which browsers read as a full stop
    | (?:\.|。|dot|点|點)\W*(?:com|net|org|cn)\b
    | [a-z]:[a-z\d]                        # mailto: and the like
    | (?:\d[\s.()-]*){6}                   # a telephone or an account
    """,
    re.VERBOSE | re.IGNORECASE,
)
_SENTENCES = re.compile(r".*[.!?。！？][”’\"」]?")


def plain_title(title: str) -> str:
    """Return the title if it is a few Chinese characters, and else nothing."""
    title = "".join(title.split()).strip('《》「」“”"')
    return title if _TITLE.fullmatch(title) else ""


def plain_meaning(meaning: str) -> str:
    """Return its first sentences as one paragraph, or nothing if it holds more than prose."""
    meaning = " ".join(meaning.replace("*", "").split())
    is_prose = all(char in _MARKS or unicodedata.category(char)[0] in "LN" for char in meaning)
    if not is_prose or _ADDRESS.search(unicodedata.normalize("NFKC", meaning.replace("…", " "))):
        return ""
    if len(meaning) <= MOST_MEANING_CHARS:
        return meaning
    whole = _SENTENCES.match(meaning[:MOST_MEANING_CHARS])
    return whole[0] if whole else ""
