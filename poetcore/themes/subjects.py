"""Finds every subject in what a user typed."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from poetcore.themes.lexicon import Lexicon, Theme
from poetcore.themes.modern import FUNCTION_CHARS, cut_modern, tag_of
from poetcore.wording import reads_as_title

_LONGEST_TERM = 8
_LONGEST_ENGLISH = 3  # words
# These set the scene in a sentence, and are its subject only when nothing else is.
BACKGROUND = frozenset("今天 明天 昨天 自己 随便 问候 诗 写作 祝福 祝贺 喜悦 幸福".split())
_SPAN_OF_TIME = re.compile("[\\d一二两三四五六七八九十]+岁(?!月)|个月(?![亮牙])")
_SEEING_OFF = re.compile("送[^给礼花春酒你我]")
_PARTING = "送别"
OWN_WORD = "word"  # the category of a subject that is only the user's word for it
_MOST_WITH_WORDS = 3
_VERSE_USES, _NAME_USES = 8, 2  # in the corpus, for a user's own word to stand in a poem


class _Mention(NamedTuple):
    term: str
    start: int
    theme: Theme


def spell_emoji(text: str) -> str:
    return "".join(
        f" {unicodedata.name(char, '').lower()} " if unicodedata.category(char) == "So" else char
        for char in text
    ).strip()


def word_theme(word: str) -> Theme:
    return Theme(word, [], [word], [word], [], [word], category=OWN_WORD)


class SubjectReader:
    def __init__(self, lexicon: Lexicon, verse_uses: Callable[[str], float]) -> None:
        """`verse_uses` says how often poets have written a word."""
        self._lexicon, self._verse_uses = lexicon, verse_uses
        glad = (t for t in lexicon.themes.values() if t.is_festive and t.category == "occasion")
        self._occasions = {alias[-2:]: theme for theme in glad for alias in theme.aliases}

    def read(self, subject: str, congratulates: bool = False) -> list[Theme]:
        """Best first. Where the user's own word suits verse, it is its theme's one key phrase.

        Where it `congratulates` someone, a word that can mean an occasion does: 满月 is no moon.
        """
        whole = self._lexicon.named([subject])
        if whole and subject == whole.name:
            return [whole]
        mentions = (
            [_Mention(subject, 0, whole)]
            if whole
            else self._mentions(_SPAN_OF_TIME.sub(" ", subject))
        )
        if congratulates:
            mentions = [
                m._replace(theme=self._occasions.get(m.term, m.theme))
                if m.theme.category == "sky"
                else m
                for m in mentions
            ]
        if len(subject) > 3 and reads_as_title(subject):
            mentions = self._as_a_title(subject, mentions)
        themes: dict[str, Theme] = {}
        for term, _, theme in mentions:
            themes.setdefault(theme.name, self._in_own_word(theme, term))
        found = [theme for theme in themes.values() if theme.name not in BACKGROUND]
        if not any(theme.is_festive for theme in found):
            found += [theme for theme in themes.values() if theme.is_festive][:1]
        return found or list(themes.values())

    def is_bare(self, subject: str) -> bool:
        """Tell whether the words only name themes, as 雪夜 梅花 does and 梅花谢了 does not."""
        parts = re.findall(r"[^\s,、。;!?]+", subject)
        return all(self._lexicon.named([part]) for part in parts)

    def translate(self, text: str) -> list[Theme]:
        """Find the themes that English words and emoji stand for."""
        emoji = [self._for_word(char) for char in text if unicodedata.category(char) == "So"]
        found = [*(mention.theme for mention in self._english(text)), *filter(None, emoji)]
        return list({theme.name: theme for theme in found}.values())

    def _in_own_word(self, theme: Theme, term: str) -> Theme:
        if 2 <= len(term) <= 3 and self._verse_uses(term) >= _VERSE_USES:
            return replace(theme, key_phrases=[term], related=theme.phrases)
        return theme

    def _mentions(self, subject: str) -> list[_Mention]:
        """An occasion first and the time of day last; otherwise in the order typed."""
        by_name, words, at = self._lexicon.by_name, {}, 0
        for word in cut_modern(subject):
            words[at], at = word, at + len(word)
        # A pair of characters is no term if it splits a word, as 天气 does in 今天气死.
        bound = {at + 1 for at, word in words.items() if len(word) == 2 and tag_of(word) != "nr"}
        free, found = set(range(len(subject))), list(self._english(subject))

        def claim(start: int, term: str, theme: Theme | None) -> None:
            span = set(range(start, start + len(term)))
            if theme and span <= free and not term.isascii():
                free.difference_update(span)
                found.append(_Mention(term, start, theme))

        for length in range(_LONGEST_TERM, 1, -1):
            for start in range(len(subject) - length + 1):
                if length > 2 or bound.isdisjoint((start, start + length)):
                    term = subject[start : start + length]
                    claim(start, term, by_name.get(term))
        for start, word in words.items():
            claim(start, word, self._for_word(word))
        return sorted(
            found, key=lambda m: (m.theme.category != "occasion", m.theme.is_backdrop, m.start)
        )

    def _for_word(self, word: str) -> Theme | None:
        """For a word that is no theme's name: an emoji, a place, a phrase or a kind of thing."""
        by_name, tag = self._lexicon.by_name, tag_of(word)
        if unicodedata.category(word[0]) == "So":
            spelled = [found.theme for found in self._english(spell_emoji(word))]
            return by_name.get(word) or (spelled[-1] if spelled else None)
        if len(word) > 1 and (theme := self._lexicon.named([word])) and word in theme.key_phrases:
            return theme
        if tag == "ns" and 1 < len(word) <= 3 and self._verse_uses(word) >= _NAME_USES:
            return word_theme(word)
        head = by_name.get(word[-1])  # 猫 in 橘猫, but not 道 in 知道
        is_thing = len(word) == 1 or tag in ("n", "nr", "ns")
        return head if head and is_thing and head.category not in ("idea", "feeling") else None

    def _as_a_title(self, subject: str, mentions: list[_Mention]) -> list[_Mention]:
        """Take up its other words that poets use: 寒江 for 江, or 旧巢 in 燕子归旧巢."""
        if any(found.theme.is_festive for found in mentions):
            return mentions
        if _SEEING_OFF.match(subject) and (parting := self._lexicon.named([_PARTING])):
            mentions = [_Mention("", 0, parting), *mentions]
        starts = {*range(0, len(subject) - 1, 2), *range(len(subject) - 2, -1, -2)}
        uses = {
            word: self._verse_uses(word) for at in sorted(starts) for word in [subject[at : at + 2]]
        }
        terms = (m.term if len(m.term) < 4 else m.theme.name for m in mentions)
        covered, mentions = set(FUNCTION_CHARS).union(*(t for t in terms if t[1:])), list(mentions)
        for word in sorted(uses, key=uses.__getitem__, reverse=True):
            if covered.isdisjoint(word) and uses[word] >= _VERSE_USES:
                covered.update(word)
                inside = [at for at, m in enumerate(mentions) if m.term in list(word)]
                if inside:
                    mentions[inside[0]] = mentions[inside[0]]._replace(term=word)
                elif len(mentions) < _MOST_WITH_WORDS:
                    theme = self._lexicon.by_name.get(word) or word_theme(word)
                    mentions.append(_Mention(word, subject.index(word), theme))
        return mentions

    def _english(self, text: str) -> Iterator[_Mention]:
        words, at = list(re.finditer("[a-z0-9]+", text.replace("'", ""))), 0
        while at < len(words):
            for size in range(min(_LONGEST_ENGLISH, len(words) - at), 0, -1):
                term = "_".join(word[0] for word in words[at : at + size])
                forms = (term, re.sub("s$", "", term), re.sub("(es|ing|ed|y)$", "", term))
                if theme := next(filter(None, map(self._lexicon.by_name.get, forms)), None):
                    yield _Mention(term, words[at].start(), theme)
                    break
            at += size
