"""A request as it is interpreted, once, for every later step."""

from dataclasses import dataclass, field

from poetcore.intent.occasion import Intent, Occasion
from poetcore.poem import Note
from poetcore.script import normalise
from poetcore.themes.lexicon import Theme
from poetcore.themes.scene import Scene


@dataclass(frozen=True)
class Topic:
    themes: list[Theme]  # best first
    intent: Intent = field(default_factory=Intent)
    scene: Scene = field(default_factory=Scene)
    notes: list[Note] = field(default_factory=list)
    runners_up: list[Theme] = field(default_factory=list)  # what else it might have been
    prompt: str = ""  # what the network reads
    is_bare: bool = True  # the request names its themes, and says nothing about them
    needs_phrase: bool = True  # line 1 must hold a phrase of the first theme
    forbidden: list[str] = field(default_factory=list)  # words that may not be written
    false_counts: str = ""  # a pattern for the numbers that may not be written
    title: str = ""  # the user's words, if they read as one

    @property
    def keeps_scene(self) -> bool:
        """Whether the poem has one season and hour. A wish or a memory may span several."""
        return self.is_bare or self.intent.occasion == Occasion.PLAIN

    def without_names(self, text: str) -> str:
        for name in self.intent.names:
            text = text.replace(normalise(name), " ")
        return text
