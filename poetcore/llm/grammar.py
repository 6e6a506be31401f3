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

    def line(self, number: int, groups: frozenset[str]) -> str:
        kept, line = self._draft.brief.kept[number], self._draft.pattern[number]
        ways = (
            [f'"{kept}"'] * bool(kept) + self.places(template, groups)[len(kept) :]
            for template in line_templates(self._draft, number)
        )
        return self.rule(" | ".join(dict.fromkeys(map(" ".join, ways)))) + f' "{line.mark}\\n"'


def metre_grammar(draft: Draft, vocabulary: Vocabulary, shunned: Sequence[str]) -> str:
    """Return the grammar of a whole answer, in an empty draft's pattern and one of its rhymes.

    It cannot know a word's reading or a repeated rhyme, so the poem must still be checked.
    """
    builder, numbers = _Builder(draft, vocabulary, shunned), range(len(draft.pattern))

    def lines(own: range, group: str = "") -> str:
        return " ".join(builder.line(n, frozenset(group * draft.pattern[n].rhymes)) for n in own)

    # Each open branch slows every token, so the groups part no sooner than they must.
    first = next(number for number in numbers if draft.pattern[number].rhymes)
    rhymed = builder.rule(" | ".join(lines(numbers[first:], g) for g in sorted(draft.groups)))
    title = f'"《" {builder.places("xx")[0]}{{2,7}} "》\\n"'
    meaning = f'"{MEANING_LABEL}" [^\\n]{{1,{MOST_MEANING_CHARS}}}'
    root = f"root ::= {title} {lines(numbers[:first])} {rhymed} {meaning}"
    return "\n".join([root, *(f"{name} ::= {body}" for body, name in builder.names.items()), ""])
