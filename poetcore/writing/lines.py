"""Writes the next line of every draft in several ways, and keeps each request's best drafts."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from poetcore.network.model import Memory
from poetcore.network.vocabulary import START
from poetcore.prosody.checker import LOOSE_PARALLELISM
from poetcore.writing.beam import beam_search
from poetcore.writing.desk import Desk
from poetcore.writing.draft import Brief, Draft
from poetcore.writing.guidance import start_guided_line
from poetcore.writing.masks import LineMask
from poetcore.writing.plan import line_templates, ways_to_place
from poetcore.writing.taste import OUT_OF_PLACE

_CRITIC = 12.0  # a point of its rating, in units of log probability
_RELEVANCE = 2.0
_PARALLELISM, _NOT_PARALLEL = 3.0, 50.0
_SOUNDS_ALIKE = 1.5  # for a rhyme that still rhymes in Mandarin, as many of 平水韵's do not
_SIBLING = 2.0  # the cost of keeping one more line from the same draft


class Prompt(NamedTuple):
    """A draft's next line, ready to search."""

    draft: Draft
    anchor: int
    options: list[LineMask]
    chance: NDArray[np.float32]  # [tokens]: the noise in the options


class Candidate(NamedTuple):
    parent: int  # its prompt's place in the batch
    draft: Draft


def answered_line(draft: Draft, number: int) -> str:
    """The line that this one must parallel, if it is known yet."""
    if draft.brief.form.lines == 8 and 2 <= number < 6:
        other = draft.lines[number - 1] if number % 2 else draft.brief.kept[number + 1]
        return other if other[1:] else ""
    return ""


def _preference(desk: Desk, draft: Draft, chance: NDArray[np.float32]) -> torch.Tensor:
    brief, number = draft.brief, len(draft.lines)
    answers = answered_line(draft, number)
    by_place = desk.taste.for_line(brief.taste, draft.scene, answers, brief.form.width) + chance
    if draft.pattern[number].rhymes and draft.rhyme_chars:
        by_place[-1, desk.sounding_like(draft.rhyme_chars[-1])] += _SOUNDS_ALIKE
    return torch.from_numpy(by_place).to(desk.network.device)


def prompt_for(desk: Desk, draft: Draft) -> Prompt:
    brief, number = draft.brief, len(draft.lines)
    masks, kept, encode = brief.masks, brief.kept[number], desk.vocabulary.encode
    chance = desk.taste.chance(brief.rng)
    preference = _preference(desk, draft, chance)
    keyword, at, shapes = draft.keywords.get(number, ""), -1, line_templates(draft, number)
    if keyword:
        ways = ways_to_place(draft, number, keyword)
        at = list(ways)[brief.rng.integers(len(ways))]
        shapes = ways[at]
    options = [masks.line(shape, set(draft.groups), draft.spent, preference) for shape in shapes]
    for text, start in ((kept, 0), (keyword, at)):
        options = [mask.forcing(encode(text), start) if text else mask for mask in options]
    return Prompt(draft, at + 1, options, chance)


def _extended(draft: Draft, line: str, anchor: int, score: float) -> Draft:
    merit = draft.merit + score - OUT_OF_PLACE * draft.scene.after(line)[1]
    return replace(draft.with_line(line), anchor=anchor, merit=merit)


def _is_allowed(desk: Desk, draft: Draft) -> bool:
    brief, line = draft.brief, draft.lines[-1]
    chosen = line[len(brief.kept[len(draft.lines) - 1]) :]
    whole = [*draft.lines, *brief.kept[len(draft.lines) :]]
    differences = sum(old != new for old, new in zip(brief.replaced, line, strict=False))
    return (
        (not brief.replaced or differences >= 3)
        and not any(term in chosen for term in brief.unwanted)
        and not desk.blocklist.holds_poem(whole)
    )


def search(desk: Desk, prompts: Sequence[Prompt], memory: Memory, beams: int) -> list[Candidate]:
    """Every new line that is legal, allowed and not in the corpus."""
    drafts, brief = [prompt.draft for prompt in prompts], prompts[0].draft.brief
    anchors = [prompt.anchor for prompt in prompts]
    setting = desk.setting(drafts, len(drafts[0].lines), anchors)
    found = beam_search(
        desk.network,
        start_guided_line(desk.network, brief.form, memory, desk.tokens(drafts), setting),
        desk.tensor([START] * len(prompts)),
        [prompt.options for prompt in prompts],
        brief.masks.pairs(backward=False),
        beams,
    )
    reading = desk.reading(drafts, anchors, found.tokens, found.states, found.fluency)
    judged = found.scores + _CRITIC * desk.critic(reading).view_as(found.scores)
    candidates = []
    rows = zip(prompts, found.tokens.tolist(), judged.tolist(), strict=True)
    for parent, ((draft, anchor, _, chance), lines, scores) in enumerate(rows):
        head, seen = draft.brief.kept[len(draft.lines)], set()
        for tokens, score in zip(lines, scores, strict=True):
            line = head + desk.vocabulary.decode(tokens[len(head) :])
            if score > -np.inf and line not in seen:
                seen.add(line)
                # Chance proposes lines, and has no say in choosing among them.
                forced = range(
                    anchor - 1, anchor - 1 + len(draft.keywords.get(len(draft.lines), ""))
                )
                free = [at for at in range(len(head), len(line)) if at not in forced]
                luck = sum(float(chance[tokens[at]]) for at in free)
                candidates.append(Candidate(parent, _extended(draft, line, anchor, score - luck)))
    copied = desk.copies.holds([draft.lines[-1] for _, draft in candidates])
    fresh = [candidate for candidate, old in zip(candidates, copied, strict=True) if not old]
    return [candidate for candidate in fresh if _is_allowed(desk, candidate.draft)]


def keep_given(drafts: Sequence[Draft]) -> list[Candidate]:
    """For a line that the user gave whole."""
    lines = [draft.brief.kept[len(draft.lines)] for draft in drafts]
    return [Candidate(at, _extended(d, lines[at], 0, 0)) for at, d in enumerate(drafts)]


def weigh(desk: Desk, candidates: Sequence[Candidate]) -> list[Candidate]:
    """Add equation 13's relevance to the title, as a logarithm, and a couplet's parallelism."""
    drafts = [draft for _, draft in candidates]
    gains = np.zeros(len(drafts))
    by_title = defaultdict(list)
    for at, draft in enumerate(drafts):
        by_title[draft.title].append(at)
    cut = [words for [words] in desk.segmenter.cut([draft.lines[-1:] for draft in drafts])]
    for title, rows in by_title.items():
        words = list({word: None for at in rows for word in cut[at]})
        by_word = dict(zip(words, desk.topics.relevance([title], words)[0], strict=True))
        gains[rows] += _RELEVANCE * np.log([max(map(by_word.__getitem__, cut[at])) for at in rows])
    if drafts and len(drafts[0].lines) in (4, 6) and drafts[0].brief.form.lines == 8:
        scores = desk.segmenter.parallelism([draft.lines[-2:] for draft in drafts])
        gains += _PARALLELISM * np.log(scores + 1e-4) - _NOT_PARALLEL * (
            scores < 2 * LOOSE_PARALLELISM
        )
    return [
        Candidate(parent, replace(draft, merit=draft.merit + gain))
        for (parent, draft), gain in zip(candidates, gains.tolist(), strict=True)
    ]


def select(candidates: Sequence[Candidate], most: int) -> list[Candidate]:
    """Each request's best. Lines from one draft are much alike, so each more of them costs."""
    by_brief: dict[Brief, list[tuple[float, Candidate]]] = defaultdict(list)
    siblings: Counter[int] = Counter()
    for candidate in sorted(candidates, key=lambda found: -found.draft.merit):
        cost = _SIBLING * siblings[candidate.parent]
        by_brief[candidate.draft.brief].append((cost - candidate.draft.merit, candidate))
        siblings[candidate.parent] += 1
    ranked = (sorted(own, key=lambda pair: pair[0])[:most] for own in by_brief.values())
    return [candidate for own in ranked for _, candidate in own]
