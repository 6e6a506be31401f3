"""The 平水韵 table: which tones a character takes, and which level rhyme groups hold it."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

# The network reads a group as its place here plus one, and 0 as "not given".
LEVEL_GROUPS = "东冬江支微鱼虞齐佳灰真文元寒删先萧肴豪歌麻阳庚青蒸尤侵覃盐咸"


@dataclass(frozen=True)
class Readings:
    tones: dict[str, str]  # character → "P", "Z" or "PZ"
    groups: dict[str, str]  # character → its level groups, as in LEVEL_GROUPS

    def fits(self, text: str, template: str) -> bool:
        """Whether the text can be read with these tones. An unknown character never fits."""
        return len(text) == len(template) and all(
            char in self.tones and (tone == "x" or tone in self.tones[char])
            for char, tone in zip(text, template, strict=True)
        )

    def shared_groups(self, chars: str) -> set[str]:
        return set(LEVEL_GROUPS).intersection(*(self.groups.get(char, "") for char in chars))


@dataclass(frozen=True)
class RhymeBook:
    listed: Readings  # every known reading: for judging a poem
    usual: Readings  # only those that poets commonly use: for writing one

    @classmethod
    def load(cls, path: Path) -> "RhymeBook":
        stored = json.loads(path.read_bytes())
        return cls(Readings(**stored["listed"]), Readings(**stored["usual"]))

    def save(self, path: Path) -> None:
        text = json.dumps(asdict(self), ensure_ascii=False, separators=(",", ":"), sort_keys=True)
        path.write_text(text, encoding="utf-8")
