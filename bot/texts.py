"""What the bot says, as rows to translate. It is plain text, so no user's words become markup."""

import re

from poetcore.poem import BUNDLE, LLM, Poem, punctuate
from poetcore.prosody.findings import Report
from poetcore.text import Text, listed
from worker.figures import Figures
from worker.jobs import Outcome, Reason
from worker.store.sharing import Shared

FAULT = Text("Something went wrong. Please try again.")
NO_SUCH_POEM = Text("There is no such poem.")
REASONS = {
    Reason.OFF_TOPIC: Text("Off topic"),
    Reason.UNREADABLE: Text("Reads badly"),
    Reason.DULL: Text("Dull"),
}
NOTICES = {
    Shared.NOTHING: "",
    Shared.WORDS: Text(
        "Requests leave this machine: your words go to a large language model that the operator "
        "chose. A photo is not sent, but the themes found in it are."
    ),
    Shared.PHOTOS: Text(
        "Requests leave this machine: your words and photos go to a large language model that the "
        "operator chose."
    ),
}
_WRITERS = {
    BUNDLE: Text("Written by the bot's own small model."),
    LLM: Text("Written by a large language model."),
}
_CHECKED_LINE = re.compile(r"^(\S+)  [平仄中？]+$", re.MULTILINE)
_TITLE = re.compile("^《.+》$", re.MULTILINE)


def help_rows(bot: str, in_group: bool, shared: Shared) -> list[str]:
    at = f"@{bot}" if in_group else ""
    opening = [
        Text("Send a photo or a few words, and get a classical Chinese poem. Try:"),
        "明月\n祝妈妈生日快乐\n写一首关于秋天的五言绝句\n登楼 七律 押尤韵 繁体\nhomesick",
    ]
    in_a_group = [
        Text("Ask for a classical Chinese poem:"),
        f"/poem{at} 明月\n/poem{at} 祝大家新年快乐 七律",
        Text("Or reply to a photo or a message with /poem{at}.", at=at),
    ]
    return [
        *(in_a_group if in_group else opening),
        "",
        Text("/acrostic{at} 春夏秋冬 — these characters head the lines", at=at),
        Text("/continue{at} 独坐小窗前 — go on from your first line", at=at),
        Text("/rewrite{at} 3 — in reply to a poem, change that line", at=at),
        Text("/check{at} — with a poem, or in reply to one: check its metre", at=at),
        Text("/mend{at} — likewise: make it regular, with the fewest changes", at=at),
        Text("/settings{at} — form, script, rhyme book, card or text", at=at),
        f"/history{at} · /top{at} · /stats{at} · /forget{at}",
        *(["", NOTICES[shared]] if NOTICES[shared] else []),
    ]


def check_rows(report: Report, title: str) -> list[str]:
    verdict, facts, *rest = report.rows()
    return [verdict, facts, *([f"《{title}》"] if title else []), *rest]


def checked_poem(text: str) -> str:
    """Return the title and lines that a check shows, or "" if the text is no check."""
    lines = [line.replace("/", "") + "。" for line in _CHECKED_LINE.findall(text)]
    return "\n".join([*_TITLE.findall(text), *lines]) if lines else ""


def _mending_rows(poem: Poem) -> list[str]:
    if not poem.changes:
        return [Text("This poem is regular already, so nothing was changed.")]
    return [Text("Mended. What changed, and why:"), *(change.text for change in poem.changes)]


def _writing_rows(poem: Poem) -> list[str]:
    meaning = [Text("Meaning: {meaning}", meaning=poem.meaning)] if poem.meaning else []
    themes = Text("Theme: {themes}", themes="、".join(poem.themes))
    return [*meaning, themes, *([_WRITERS[LLM]] if poem.writer == LLM else [])]


def outcome_rows(outcome: Outcome) -> list[str]:
    if not (poem := outcome.poem):
        return [outcome.error or FAULT]
    about = _mending_rows(poem) if outcome.request.mend else _writing_rows(poem)
    return [str(poem), "", *about, *(note.text for note in poem.notes)]


def why_rows(outcome: Outcome, report: Report) -> list[str]:
    if not (poem := outcome.poem):
        return [NO_SUCH_POEM]
    themes, others = "、".join(poem.themes), [n for n in poem.choices if n not in poem.themes]
    rows: list[str] = [f"《{poem.title}》"]
    if not outcome.request.mend:
        rows.append(_WRITERS[poem.writer])
    if outcome.origin.from_photo:
        rows.append(Text("Read from the photo and its caption: {themes}", themes=themes))
    else:
        rows.append(Text("Theme: {themes}", themes=themes))
    if others:
        rows.append(Text("Also considered: {themes}", themes="、".join(others)))
    if poem.phrase:
        rows.append(Text("Key phrase of line 1: {phrase}", phrase=poem.phrase))
    rows.append(" · ".join(filter(None, (report.form, report.pattern, report.book))))
    if report.rhyme:
        rhymed = poem.lines[: "不入韵" not in (report.pattern or "")] + poem.lines[1::2]
        chars = "、".join(line[-1] for line in rhymed)
        rows.append(Text("Rhyme: {group} ({chars})", group=report.rhyme, chars=chars))
    for words, tones, pinyin in zip(report.words, report.tones, outcome.pinyin, strict=True):
        rows += ["", f"{'/'.join(words)}  {tones}", pinyin]
    key = Text("/ is a word break. 平 is a level tone, 仄 an oblique one, and 中 can be either.")
    return [*rows, "", key, Text("Poem id: {id}", id=outcome.id)]


def listing_rows(heading: str, outcomes: list[Outcome]) -> list[str]:
    rows = [heading]
    for outcome in outcomes:
        if poem := outcome.poem:
            votes = f" 👍 {outcome.votes.up}" if outcome.votes.up else ""
            rows += ["", f"《{poem.title}》{votes}", "".join(punctuate(poem.lines, poem.form))]
    return rows


def percent(share: float | None) -> str:
    return "—" if share is None else f"{share:.0%}"


def statistics_rows(figures: Figures) -> list[str]:
    shown = figures.as_dict()
    rows: list[str] = [
        Text(
            "Poems: {poems} ({rated} rated)",
            poems=figures.poems,
            rated=percent(shown["rated_share"]),
        ),
        Text(
            "Votes: {votes} (👍 {up} · 👎 {down}). Voters: {voters}",
            **{name: shown[name] for name in ("votes", "up", "down", "voters")},
        ),
    ]
    if figures.votes:
        share, low, high = map(percent, (figures.satisfaction, *shown["interval"]))
        message = "Satisfaction: {share} (95% interval {low} to {high})"
        rows.append(Text(message, share=share, low=low, high=high))
    if reasons := [
        Text("{reason} {count}", reason=label, count=shown["reasons"][reason])
        for reason, label in REASONS.items()
        if shown["reasons"][reason]
    ]:
        rows.append(Text("Reasons for 👎: {reasons}", reasons=listed(reasons)))
    if figures.poems:
        message = "Wait: half within {p50} ms, 90% within {p90} ms, 99% within {p99} ms"
        rows.append(Text(message, **shown["latency_ms"]))
    if shown["failure_rate"] is not None:
        rows.append(Text("Failures: {rate:.1%}", rate=shown["failure_rate"]))
    return rows
