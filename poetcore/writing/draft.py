"""A request as the writer understands it, and a poem on its way through the stages."""

import re
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from poetcore.prosody.forms import Form, LineType
from poetcore.themes.finder import Topic
from poetcore.themes.scene import Scene
from poetcore.writing.masks import Masks
from poetcore.writing.taste import OUT_OF_PLACE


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
    taste: NDArray[np.float32]  # [tokens]: how much each is wanted anywhere in the poem
    endings: NDArray[np.float32]  # [tokens]: and besides, at the end of a line that does not rhyme
    hints: NDArray[np.bool_]  # [tokens, kinds]: how each belongs to the themes, for the critic
    unwanted: re.Pattern[str]  # words that no new line may hold

    def is_open(self, line: int) -> bool:
        return len(self.kept[line]) < self.form.width


@dataclass(frozen=True)
class Draft:
    brief: Brief
    pattern: tuple[LineType, ...]
    groups: frozenset[str]  # the rhyme groups still possible
    scene: Scene
    keywords: dict[int, str] = field(default_factory=dict)  # by the line that must hold each
    title: str = ""
    lines: tuple[str, ...] = ()
    anchor: int = 0  # where the latest line's keyword starts, from 1
    merit: float = 0.0  # of the lines so far

    def with_line(self, line: str, anchor: int = 0, score: float = 0) -> "Draft":
        groups = self.groups
        if self.pattern[len(self.lines)].rhymes:
            groups = groups & self.brief.masks.groups_of(line[-1]) or groups
        scene, clashes = self.scene.after(line)
        lines, merit = (*self.lines, line), self.merit + score - OUT_OF_PLACE * clashes
        return Draft(
            self.brief, self.pattern, groups, scene, self.keywords, self.title, lines, anchor, merit
        )

    @property
    def is_whole(self) -> bool:
        return len(self.lines) == self.brief.form.lines

    @property
    def spent(self) -> str:
        """The characters that the next line may not choose."""
        return "".join([*self.lines, *self.brief.kept, *self.keywords.values()])

    @property
    def rhyme_chars(self) -> str:
        lines = [*self.lines, *self.brief.kept[len(self.lines) :]]
        ends = zip(lines, self.pattern, strict=True)
        return "".join(line[-1] for line, kind in ends if kind.rhymes and len(line) > 1)
