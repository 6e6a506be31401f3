"""A poem's metre as a GBNF grammar, read off the masks that the bundle writes under."""

from collections.abc import Sequence

import numpy as np

from poetcore.llm.guards import MOST_MEANING_CHARS
from poetcore.llm.prompt import MEANING_LABEL
from poetcore.network.vocabulary import Vocabulary
from poetcore.writing.draft import Draft
from poetcore.writing.plan import line_templates


class _Builder:
    def __init__(self, draft: Draft, vocabulary: Vocabulary, shunned: Sequence[str]) -> None:
        self._draft, self._vocabulary = draft, vocabulary
        self._banned = np.zeros(len(vocabulary), dtype=np.float32)
        self._banned[vocabulary.encode("".join(w for w in shunned if len(w) == 1))] = -np.inf
        self.names: dict[str, str] = {}  # of rules, by their bodies

    def rule(self, body: str) -> str:
        """llama.cpp ignores a grammar with Chinese or an underscore in a rule's name."""
        return self.names.setdefault(body, f"r{len(self.names)}")

    def places(self, template: str, groups: frozenset[str] = frozenset()) -> list[str]:
        """Return, for each place, the rule of the characters that may stand there."""
        banned = np.tile(self._banned, (len(template), 1))
        bias = self._draft.brief.masks.line(template, groups, banned).bias
        allowed = (self._vocabulary.decode(np.flatnonzero(row == 0).tolist()) for row in bias)
        return [self.rule(f"[{''.join(sorted(chars))}]") for chars in allowed]

    def either(self, ways: Sequence[Sequence[str]]) -> str:
        """Return a choice of sequences of one length, which part no sooner than they differ."""
        if not ways[0]:
            return ""
        heads = dict.fromkeys(way[0] for way in ways)
        own = [f"{head} {self.either([w[1:] for w in ways if w[0] == head])}" for head in heads]
        return self.rule(" | ".join(own)) if own[1:] else own[0]

    def line(self, number: int, group: str = "", part: slice = slice(None)) -> str:
        """Return some of a line's places, the last of which is its closing mark."""
        kept, line = self._draft.brief.kept[number], self._draft.pattern[number]
        ways = (
            [
                *(f'"{char}"' for char in kept),
                *self.places(template, frozenset(group * line.rhymes))[len(kept) :],
                f'"{line.mark}\\n"',
            ][part]
            for template in line_templates(self._draft, number)
        )
        return self.either(list(ways))

    def verse(self) -> str:
        """Each open branch slows every token, so the groups part only at the first free rhyme."""
        draft, numbers = self._draft, range(len(self._draft.pattern))
        free = [n for n in numbers if draft.pattern[n].rhymes and draft.brief.is_open(n)]
        if not free:
            return " ".join(map(self.line, numbers))
        first, rhyme = free[0], -2
        rests = (
            [self.line(first, group, slice(rhyme, None))]
            + [self.line(number, group) for number in numbers[first + 1 :]]
            for group in sorted(draft.groups)
        )
        start = [*map(self.line, numbers[:first]), self.line(first, part=slice(rhyme))]
        return " ".join([*start, self.rule(" | ".join(map(" ".join, rests)))])


def metre_grammar(draft: Draft, vocabulary: Vocabulary, shunned: Sequence[str]) -> str:
    """Return the grammar of a whole answer, in an empty draft's pattern and one of its rhymes.

    It cannot know a word's reading or a repeated rhyme, so the poem must still be checked.
    """
    builder = _Builder(draft, vocabulary, shunned)
    title = f'"《" {builder.places("xx")[0]}{{2,7}} "》\\n"'
    meaning = f'"{MEANING_LABEL}" [^\\n]{{1,{MOST_MEANING_CHARS}}}'
    root = f"root ::= {title} {builder.verse()} {meaning}"
    return "\n".join([root, *(f"{name} ::= {body}" for body, name in builder.names.items()), ""])
