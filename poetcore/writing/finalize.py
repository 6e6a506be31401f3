"""Turns the chosen draft into the poem that the user sees."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from poetcore import bundle as files
from poetcore.bundle import Bundle
from poetcore.intent.topic import Topic
from poetcore.poem import Note, NoteKind, Poem
from poetcore.prosody.findings import Finding, Severity
from poetcore.prosody.repeats import count_repeats
from poetcore.reading.reader import Reader
from poetcore.request import Request
from poetcore.script import is_traditional
from poetcore.traditional import Traditional
from poetcore.writing.draft import Draft
from poetcore.writing.spelling import Speller, as_simplified

_PHRASES_OFFERED = 4


def bare_poem(request: Request, topic: Topic, title: str, lines: list[str]) -> Poem:
    """Return a poem of these lines, with all that comes from its request and topic."""
    offered = 0 if request.lines and not request.rewrite else _PHRASES_OFFERED  # for line 1
    return Poem(
        title=title,
        lines=lines,
        themes=[theme.name for theme in topic.themes],
        phrase="",
        form=request.form,
        seed=request.seed or 0,
        book=request.book,
        script=request.script,
        acrostic="".join(line[0] for line in lines[: len(request.acrostic)]),
        notes=topic.notes,
        times="".join(sorted(topic.scene.seasons | topic.scene.hours)),
        choices={
            theme.name: list(dict.fromkeys(theme.phrases))[:offered]
            for theme in topic.themes + topic.runners_up
        },
        intent=topic.intent,
    )


def named_rule(found: Finding) -> str:
    return f"{found.kind}（第{found.line}句「{found.char}」）"


class Copyist:
    def __init__(self, bundle: Bundle, reader: Reader) -> None:
        self._bundle, self._reader = bundle, reader
        self._speller = Speller(reader.segmenter.statistics.uses)

    @cached_property
    def _traditional(self) -> Traditional:
        return Traditional.load(self._bundle.file(files.TRADITIONAL))

    def converted(self, text: str, script: str) -> str:
        return self._traditional.convert(text) if script == "traditional" else text

    def spelled(self, request: Request, simplified: Sequence[str]) -> list[str]:
        """Put lines into the poem's script. The user's stand as typed, if they are in it."""
        traditional = request.script == "traditional"
        lines = [self.converted(line, request.script) for line in simplified]
        heads = request.acrostic
        if heads:
            heads = self._speller.as_traditional(heads) if traditional else as_simplified(heads)
        for at, head in enumerate(heads):
            lines[at] = head + lines[at][1:]
        if is_traditional("".join(request.lines)) == traditional:
            for at, typed in enumerate(request.lines):
                lines[at] = lines[at] if at + 1 == request.rewrite else typed
        return lines

    def title(self, request: Request, topic: Topic, normalised: str) -> str:
        """Put a title into the poem's script, with the user's words as they were typed."""
        traditional = request.script == "traditional"
        if request.title and is_traditional("".join(request.lines)) == traditional:
            return request.title
        title, names = self.converted(normalised, request.script), topic.intent.names
        said = " ".join([request.words, request.acrostic])
        for folded, spelled in self._speller.spellings(said, names, traditional).items():
            if (start := normalised.find(folded)) >= 0:
                title = title[:start] + spelled + title[start + len(folded) :]
        return title

    def poem(self, request: Request, draft: Draft) -> Poem:
        brief, lines = draft.brief, self.spelled(request, draft.lines)
        title = self.title(request, brief.topic, draft.title)
        typed = request.acrostic or request.lines
        rules = "、".join(self._broken_rules(request, draft, lines)) if typed else ""
        phrases = brief.topic.themes[0].phrases if brief.is_open(0) else []
        held = (phrase for phrase in phrases if phrase in draft.lines[0])
        return replace(
            bare_poem(request, brief.topic, title, lines),
            phrase=draft.keywords.get(0) or next(held, ""),
            notes=brief.topic.notes + ([Note(NoteKind.RULE, rules)] if rules else []),
        )

    def _broken_rules(self, request: Request, draft: Draft, lines: list[str]) -> Iterator[str]:
        [report] = self._reader.check([lines], request.book)
        for found in report.findings:
            if found.severity != Severity.NOTE or found.kind.startswith("古"):
                yield named_rule(found)
        if repeated := "".join(count_repeats(draft.lines)):
            yield f"重字（{repeated}）"
