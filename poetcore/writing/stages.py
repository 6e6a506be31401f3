"""The three stages: the first line, the title, and the other lines."""

from collections.abc import Sequence

from poetcore.network.hieas2s import HieAS2S
from poetcore.network.model import Memory
from poetcore.request import Effort
from poetcore.writing.backward import with_heads
from poetcore.writing.desk import Desk
from poetcore.writing.draft import Draft
from poetcore.writing.lines import Candidate, keep_given, prompt_for, search, select, weigh
from poetcore.writing.title import choose_titles


def _next_lines(desk: Desk, drafts: Sequence[Draft], memory: Memory, beams: int) -> list[Candidate]:
    number = len(drafts[0].lines)
    if not drafts[0].brief.is_open(number):
        return keep_given(drafts)
    prompts = [prompt_for(desk, draft) for draft in drafts]
    if number == 0 and isinstance(desk.network, HieAS2S):
        prompts = with_heads(desk, desk.network, prompts)
    return search(desk, prompts, memory, beams)


def write_drafts(desk: Desk, plans: Sequence[Draft], effort: Effort) -> list[Draft]:
    """Each request's best whole poem. It may have none, if every line tried was ruled out.

    The plans share a form, a rhyme book, and which of their lines the user gave.
    """
    form = plans[0].brief.form
    kept = [effort.drafts] * (form.lines - 1) + [1]

    chosen = select(_next_lines(desk, plans, desk.remember_cues(plans), effort.beams), kept[0])
    if not chosen:
        return []
    drafts = choose_titles(desk, [draft for _, draft in chosen])

    memory = desk.remember_cues(drafts)
    for number in range(1, form.lines):
        setting = desk.setting(drafts, number - 1, [draft.anchor for draft in drafts])
        memory = desk.network.remember_line(form, memory, desk.tokens(drafts), setting)
        chosen = select(weigh(desk, _next_lines(desk, drafts, memory, effort.beams)), kept[number])
        if not chosen:
            return []
        drafts = [draft for _, draft in chosen]
        memory = memory.select(desk.tensor([parent for parent, _ in chosen]))
    return drafts
