"""The three stages: the first line, the title, and the other lines."""

from collections.abc import Sequence

from poetcore.network.hieas2s import HieAS2S
from poetcore.network.model import Memory
from poetcore.request import Effort
from poetcore.writing.backward import with_heads
from poetcore.writing.desk import Desk
from poetcore.writing.draft import Draft
from poetcore.writing.lines import Candidate, prompt_for, search, select, weigh
from poetcore.writing.title import choose_titles


def _next_lines(desk: Desk, drafts: Sequence[Draft], memory: Memory, beams: int) -> list[Candidate]:
    number = len(drafts[0].lines)
    given = [
        Candidate(at, draft.with_line(draft.brief.kept[number]))
        for at, draft in enumerate(drafts)
        if not draft.brief.is_open(number)
    ]
    rows = [at for at, draft in enumerate(drafts) if draft.brief.is_open(number)]
    if not rows:
        return given
    prompts = [prompt_for(desk, drafts[at]) for at in rows]
    if number == 0 and isinstance(desk.network, HieAS2S):
        prompts = with_heads(desk, desk.network, prompts)
    found = search(desk, prompts, memory.select(desk.tensor(rows)) if given else memory, beams)
    return given + [own._replace(parent=rows[own.parent]) for own in found]


def write_drafts(desk: Desk, plans: Sequence[Draft], effort: Effort) -> list[Draft]:
    """Each request's best whole poem. It may have none, if every line tried was ruled out.

    The plans share a rhyme book. A 绝句 leaves the batch when it is whole, and a 律诗 goes on.
    """
    whole: list[Draft] = []
    chosen = select(
        _next_lines(desk, plans, desk.remember_cues(plans), effort.beams), effort.drafts
    )
    if not chosen:
        return whole
    drafts = choose_titles(desk, [own.draft for own in chosen])

    memory = desk.remember_cues(drafts)
    while True:
        setting = desk.setting(drafts, len(drafts[0].lines) - 1, [d.anchor for d in drafts])
        memory = desk.network.remember_line(memory, desk.tokens(drafts), setting)
        candidates = _next_lines(desk, drafts, memory, effort.beams)
        chosen = select(weigh(desk, drafts, candidates), effort.drafts)
        whole += [own.draft for own in chosen if own.draft.is_whole]
        if not (chosen := [candidate for candidate in chosen if not candidate.draft.is_whole]):
            return whole
        drafts = [own.draft for own in chosen]
        memory = memory.select(desk.tensor([own.parent for own in chosen]))
