"""What a request demands of its poem, and a poem on its way through the stages."""

import re
from dataclasses import dataclass, field, replace

import numpy as np

from poetcore.intent.topic import Topic
from poetcore.prosody.books import PINGSHUI
from poetcore.prosody.forms import Form, Line, Pattern
from poetcore.prosody.rhymes import group_number
from poetcore.reading.perceptron import Floats
from poetcore.script import normalise
from poetcore.themes.scene import Scene
from poetcore.writing.masks import Masks

OUT_OF_PLACE = 4.0  # the cost of a second season or hour, in units of log probability


@dataclass(frozen=True, eq=False)
class Brief:
    """What all of a request's drafts share. Its text is normalised."""

    form: Form
    topic: Topic
    masks: Masks  # of its rhyme book
    groups: frozenset[str]  # the rhyme groups that it may take
    kept: tuple[str, ...]  # for each line, what the user gave: all of it, its head, or nothing
    replaced: str  # the line that is being rewritten
    title: str  # if the user gave one
    rng: np.random.Generator
    bias: Floats  # [tokens]: how much each is wanted anywhere in the poem
    endings: Floats  # [tokens]: and besides, at the end of a line that does not rhyme
    unwanted: re.Pattern[str]  # words that no new line may hold

    def is_open(self, line: int) -> bool:
        return len(self.kept[line]) < self.form.layout[line][0]


@dataclass(frozen=True)
class Draft:
    brief: Brief
    pattern: Pattern
    groups: frozenset[str]  # the rhyme groups still possible
    scene: Scene
    keywords: dict[int, str] = field(default_factory=dict)  # by the line that must hold each
    title: str = ""
    lines: tuple[str, ...] = ()
    anchor: int = 0  # where the keyword starts, from 1, in the latest line or else in the first
    merit: float = 0.0  # of the lines so far
    promise: float = 0.0  # the part of that merit which is the critic's forecast for the whole

    def with_line(self, line: str, anchor: int = 0, score: float = 0) -> "Draft":
        groups = self.groups
        if self.next_line.rhymes:
            groups = groups & self.brief.masks.groups_of(line[-1]) or groups
        scene, clashes = self.scene.after(line)
        merit = self.merit + score - OUT_OF_PLACE * clashes * self.brief.topic.keeps_scene
        lines = (*self.lines, line)
        return replace(self, groups=groups, scene=scene, lines=lines, anchor=anchor, merit=merit)

    def admits_title(self, title: str) -> bool:
        """A title is not in line 1, and holds every name that was given and no unwanted word."""
        topic = self.brief.topic
        return (
            title not in self.lines[0]
            and all(normalise(name) in title for name in topic.intent.names)
            and not self.brief.unwanted.search(topic.without_names(title))
        )

    @property
    def next_line(self) -> Line:
        return self.pattern[len(self.lines)]

    @property
    def is_whole(self) -> bool:
        return len(self.lines) == len(self.pattern)

    @property
    def spent(self) -> str:
        """The characters that the next line may not choose."""
        return "".join([*self.lines, *self.brief.kept, *self.keywords.values()])

    @property
    def rhyme_chars(self) -> str:
        lines = [*self.lines, *self.brief.kept[len(self.lines) :]]
        ends = zip(lines, self.pattern, strict=True)
        return "".join(text[-1] for text, line in ends if line.rhymes and len(text) > 1)

    @property
    def rhyme_number(self) -> int:
        """The rhyme as a network reads it: 0 while it is open, and in any book but 平水韵."""
        settled = len(self.groups) == 1 or self.rhyme_chars
        return group_number(
            self.groups if settled and self.brief.masks.book.name == PINGSHUI else ()
        )

    def groups_for(self, number: int) -> frozenset[str]:
        """Return the groups that a line must end in, which are none if it does not rhyme."""
        return self.groups if self.pattern[number].rhymes else frozenset()
