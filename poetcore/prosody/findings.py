"""What the checker has to say about a poem."""

from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any

from poetcore.text import Text


class Severity(StrEnum):
    FAULT = "fault"
    WARNING = "warning"  # schools disagree, or the checker may be wrong
    NOTE = "note"  # allowed, and worth naming


class Verdict(StrEnum):
    REGULAR = "regular"
    FAULTY = "faulty"
    OLD_STYLE = "old style"
    CANNOT_JUDGE = "cannot judge"


@dataclass(frozen=True, slots=True)
class Finding:
    kind: str  # the rule's Chinese name
    severity: Severity
    line: int  # from 1
    position: int  # from 1
    char: str
    explanation: str

    @property
    def text(self) -> Text:
        message = "{severity} {kind}, line {line}, character {position} ({char}): {explanation}"
        said = {"severity": _SEVERITY_TEXT[self.severity], "explanation": Text.of(self.explanation)}
        return Text(message, **asdict(self) | said)

    def __str__(self) -> str:
        return str(self.text)


_SEVERITY_TEXT = {
    Severity.FAULT: Text("Fault"),
    Severity.WARNING: Text("Warning"),
    Severity.NOTE: Text("Note"),
}
_VERDICT_TEXT = {
    Verdict.REGULAR: "合律: it keeps the rules",
    Verdict.FAULTY: "不合律: it breaks the rules",
    Verdict.OLD_STYLE: "古体: old style, which the rules of regulated verse do not bind",
    Verdict.CANNOT_JUDGE: "无法判断: cannot judge",
}


@dataclass(frozen=True, slots=True)
class Report:
    verdict: Verdict
    form: str
    pattern: str | None  # such as 仄起不入韵; None for old style
    book: str
    rhyme: str | None  # such as 下平十一尤
    lines: tuple[str, ...]
    words: list[list[str]]
    tones: tuple[str, ...]  # for each line: 平, 仄, 中 (either) or ？ (unknown) per character
    findings: tuple[Finding, ...]
    parallelism: tuple[float, ...]  # from 0 to 1, for the two middle couplets of a 律诗

    @property
    def ok(self) -> bool:
        """Whether it is regulated verse with no fault. Warnings do not count against it."""
        return self.verdict == Verdict.REGULAR

    @property
    def faults(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == Severity.FAULT]

    def as_dict(self) -> dict[str, Any]:
        fields = {name: getattr(self, name) for name in self.__slots__}
        return {"ok": self.ok, **fields, "findings": [asdict(found) for found in self.findings]}

    def rows(self) -> list[str]:
        facts = " · ".join(filter(None, (self.form, self.pattern, self.book, self.rhyme)))
        rows = [f"{'/'.join(w)}  {tones}" for w, tones in zip(self.words, self.tones, strict=True)]
        if self.parallelism:
            message = "对仗 (parallelism): lines 3-4 {first:.2f}, 5-6 {second:.2f}"
            rows.append(Text(message, first=self.parallelism[0], second=self.parallelism[1]))
        return [_VERDICT_TEXT[self.verdict], facts, *rows, *(found.text for found in self.findings)]

    def __str__(self) -> str:
        return "\n".join(self.rows())
