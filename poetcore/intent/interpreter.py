"""Interprets a request: its intent, its themes, and the words that the network is given."""

import re
from dataclasses import replace

from poetcore.intent.counts import false_counts
from poetcore.intent.forbidden import ForbiddenWords
from poetcore.intent.occasion import Intent, Occasion
from poetcore.intent.reader import IntentReader
from poetcore.intent.topic import Topic
from poetcore.poem import Note, NoteKind
from poetcore.request import Request
from poetcore.script import has_chinese, normalise, simplify
from poetcore.themes.finder import Found, Look, ThemeFinder
from poetcore.themes.scene import Scene, ruled_out
from poetcore.themes.subjects import SubjectReader
from poetcore.wording import read_wording, reads_as_title

# The network never reads a wish to die, so that it cannot echo one.
_COMFORT = "安慰心里很苦的朋友，我陪着你，天会亮的"
# These say in Chinese what a request in English or emoji says about its themes.
_POINTS: dict[str, str] = {
    Occasion.MOURNING: "去世了，很想念",
    Occasion.SETBACK: "心里难过",
    Occasion.GREETING: "送上祝福",
}
_CLAUSE = re.compile("[^ ,。;!?]+")


def _without_clauses(subject: str, words: list[str]) -> str:
    """Drop the clauses that ask to leave these words out, or the network would take them up."""
    if not words:
        return subject
    kept = [own for own in _CLAUSE.findall(subject) if not any(word in own for word in words)]
    return ",".join(kept) or re.sub("|".join(map(re.escape, words)), "", subject)


class Interpreter:
    def __init__(
        self,
        reader: IntentReader,
        subjects: SubjectReader,
        finder: ThemeFinder,
        forbidden: ForbiddenWords,
    ) -> None:
        self.reader, self._subjects = reader, subjects
        self._finder, self._forbidden = finder, forbidden

    def _read(self, request: Request) -> Intent:
        subject = read_wording(request.words).subject
        if not subject:
            own = self.reader.read(" ".join([request.acrostic, *request.lines]))
            # An acrostic is a gift, unless it says otherwise. Its name is in the lines already.
            is_gift = request.acrostic and own.occasion not in (Occasion.MOURNING, Occasion.DESPAIR)
            if request.lines and own.occasion != Occasion.DESPAIR:
                return Intent(own.occasion)
            return Intent(Occasion.GREETING.value if is_gift else own.occasion, own.recipient)
        intent = self.reader.read(request.words)
        leave_out = list(map(normalise, intent.leave_out))
        return replace(intent, leave_out=leave_out, subject=_without_clauses(subject, leave_out))

    def _prompt(self, intent: Intent, found: Found) -> str:
        """Return the words, and then the themes that they do not name in Chinese."""
        if intent.occasion == Occasion.DESPAIR:
            return _COMFORT
        if has_chinese(intent.subject):
            names = [theme.name for theme in found.themes if theme.name in found.unspoken]
            return " ".join([intent.subject, *names])
        point = _POINTS.get(intent.occasion, "") if intent.subject else ""
        return " ".join([*(theme.name for theme in found.themes), point]).strip()

    def interpret(self, request: Request, look: Look | None) -> Topic:
        """`look` is at its photo, if that must be read."""
        intent = request.intent or self._read(request)
        found = self._finder.find(request, look, intent)
        is_bare = intent.occasion != Occasion.DESPAIR and self._subjects.is_bare(intent.subject)
        if is_bare and intent.occasion == Occasion.PLAIN and found.themes[0].is_festive:
            intent = replace(intent, occasion=Occasion.GREETING.value)  # such as a portrait
        topic = Topic(
            found.themes, intent, found.scene, found.notes, found.runners_up, is_bare=is_bare
        )
        if not topic.keeps_scene:
            topic = replace(topic, scene=Scene())

        # A request's own words are never out of place in its poem: 寒 in 寒食.
        asked = " ".join([topic.without_names(intent.subject), *(t.name for t in found.themes)])
        forbidden = [
            *self._forbidden.choose(intent, asked, simplify(request.acrostic)),
            *(word for word in ruled_out(topic.scene) if word not in asked),
            *self._left_out(intent),
            # The network reads 沈 as 沉, and must not write the name so.
            *(normalise(char) for char in "".join(intent.names) if normalise(char) != char),
        ]
        is_title = (
            reads_as_title(intent.subject)
            and not (intent.names or intent.occasion == Occasion.DESPAIR)
            and not any(word in intent.subject for word in forbidden)
        )
        care = [Note(NoteKind.CARE, "")] if intent.occasion == Occasion.DESPAIR else []
        return replace(
            topic,
            notes=care + topic.notes,
            prompt=intent.tag + self._prompt(intent, found),
            needs_phrase=bool(request.phrase) or is_bare,
            forbidden=forbidden,
            false_counts=false_counts(asked) if intent.is_personal else "",
            title=intent.subject if is_title else "",
        )

    def _left_out(self, intent: Intent) -> list[str]:
        """Return what was to be left out, with the words that verse has for it: 月 for 月亮."""
        words = list(intent.leave_out)
        for word in intent.leave_out:
            for theme in self._subjects.read(word)[:1] if word[1:] else ():
                words += theme.key_phrases
                words += [c for c in word if sum(c in own for own in theme.key_phrases) > 1]
        return words
