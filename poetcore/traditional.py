"""Puts verse into traditional script.

Converters know the phrases of modern prose, and few of verse. So where a character stands for
several, as 发 does for 發 and 髮, its neighbours choose, by how the corpus's poets wrote them.
"""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from poetcore.script import modern_forms


@dataclass(frozen=True)
class Traditional:
    # By character, context and form: log odds. A neighbour's add to those of "_" alone.
    odds: dict[str, dict[str, dict[str, float]]]

    @classmethod
    def load(cls, path: Path) -> "Traditional":
        return cls(**json.loads(path.read_bytes()))

    def save(self, path: Path) -> None:
        text = json.dumps(asdict(self), ensure_ascii=False, separators=(",", ":"), sort_keys=True)
        path.write_text(text, encoding="utf-8")

    def convert(self, line: str) -> str:
        return "".join(self._form(line, at) for at in range(len(line)))

    def _form(self, line: str, at: int) -> str:
        if not (by_context := self.odds.get(line[at])):
            return modern_forms(line[at])
        found = [by_context.get(context, {}) for context in ("_", *contexts(line, at))]
        return max(found[0], key=lambda form: sum(odds.get(form, 0) for odds in found))


def contexts(line: str, at: int) -> tuple[str, ...]:
    """Return the character ("_") with each neighbour, its place from the end, and OpenCC's form."""
    padded = f"^{line}$"
    return padded[at] + "_", "_" + padded[at + 2], str(len(line) - at), modern_forms(line)[at]
