"""Writes the next line of every draft in several ways, and keeps each request's best drafts."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from poetcore.network.model import Memory
from poetcore.network.vocabulary import START
from poetcore.prosody.checker import LOOSE_PARALLELISM
from poetcore.reading.perceptron import Floats
from poetcore.writing.beam import Beams, beam_search
from poetcore.writing.desk import Desk, Reranking
from poetcore.writing.draft import Brief, Draft
from poetcore.writing.masks import LineMask
from poetcore.writing.plan import line_templates, ways_to_place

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
    fluency: float = 0.0  # its new line's log probability


def answered_line(draft: Draft, number: int) -> str:
    """The line that this one must parallel, if it is known yet."""
    if draft.brief.form.lines == 8 and 2 <= number < 6:
        other = draft.lines[number - 1] if number % 2 else draft.brief.kept[number + 1]
        return other if other[1:] else ""
    return ""


def _preference(desk: Desk, draft: Draft, chance: NDArray[np.float32]) -> NDArray[np.float32]:
    brief, number = draft.brief, len(draft.lines)
    answers, width = answered_line(draft, number), brief.form.width
    by_place = desk.taste.for_line(brief.taste + chance, draft.scene, draft.spent, answers, width)
    if not draft.pattern[number].rhymes:
        by_place[-1] += brief.endings
    elif draft.rhyme_chars:
        by_place[-1, desk.sounding_like(draft.rhyme_chars[-1])] += _SOUNDS_ALIKE
    return by_place


def prompt_for(desk: Desk, draft: Draft) -> Prompt:
    brief, number = draft.brief, len(draft.lines)
    chance = desk.taste.chance(brief.rng)
    preference = _preference(desk, draft, chance)
    keyword, at, shapes = draft.keywords.get(number, ""), -1, line_templates(draft, number)
    if keyword:
        ways = ways_to_place(draft, number, keyword)
        at = list(ways)[brief.rng.integers(len(ways))]
        shapes = ways[at]
    options = [brief.masks.line(shape, draft.groups, preference) for shape in shapes]
    for mask, (text, start) in product(options, ((brief.kept[number], 0), (keyword, at))):
        if text:
            mask.force(desk.vocabulary.encode(text), start)
    return Prompt(draft, at + 1, options, chance)


def _is_allowed(desk: Desk, draft: Draft) -> bool:
    brief, line = draft.brief, draft.lines[-1]
    chosen = line[len(brief.kept[len(draft.lines) - 1]) :]
    whole = [*draft.lines, *brief.kept[len(draft.lines) :]]
    differences = sum(old != new for old, new in zip(brief.replaced, line, strict=False))
    return (
        (not brief.replaced or differences >= 3)
        and not brief.unwanted.search(chosen)
        and not desk.blocklist.holds_poem(whole)
    )


def _judged(desk: Desk, prompts: Sequence[Prompt], found: Beams) -> Tensor:
    """The scores, with the critic's. It reads whole lines, so each width is read apart."""
    scores, widths = found.scores.clone(), [prompt.draft.brief.form.width for prompt in prompts]
    for width in set(widths):
        rows = [at for at, own in enumerate(widths) if own == width]
        drafts, anchors = [prompts[at].draft for at in rows], [prompts[at].anchor for at in rows]
        index = desk.tensor(rows)
        fields = (
            f[:, :, -width:].index_select(0, index)
            for f in (found.tokens, found.states, found.fluency)
        )
        ratings = desk.critic(desk.reading(drafts, anchors, *fields))
        scores.index_add_(0, index, ratings.view(len(rows), -1), alpha=_CRITIC)
    return scores


def _drafts_of(
    desk: Desk, prompt: Prompt, beams: NDArray[np.int64], scores: Floats
) -> dict[int, Draft]:
    """By beam."""
    draft, anchor, _, chance = prompt
    head, beams = draft.brief.kept[len(draft.lines)], beams[:, -draft.brief.form.width :]
    # Chance proposes lines, and has no say in choosing among them.
    luck, keyword = chance[beams], draft.keywords.get(len(draft.lines), "")
    luck[:, : len(head)] = luck[:, anchor - 1 : anchor - 1 + len(keyword)] = 0
    lines, merits = dict[str, int](), (scores - luck.sum(axis=1)).tolist()
    for beam, tokens in enumerate(beams.tolist()):
        if merits[beam] > -np.inf:
            lines.setdefault(head + desk.vocabulary.decode(tokens[len(head) :]), beam)
    return {beam: draft.with_line(line, anchor, merits[beam]) for line, beam in lines.items()}


def search(desk: Desk, prompts: Sequence[Prompt], memory: Memory, beams: int) -> list[Candidate]:
    """Every new line that is legal, allowed and not in the corpus."""
    drafts = [prompt.draft for prompt in prompts]
    found = beam_search(
        desk.network,
        desk.start_line(drafts, [prompt.anchor for prompt in prompts], memory),
        desk.tensor([START] * len(prompts)),
        [prompt.options for prompt in prompts],
        drafts[0].brief.masks.pairs(backward=False),
        beams,
    )
    tokens, scores = found.tokens.cpu().numpy(), _judged(desk, prompts, found).cpu().numpy()
    fluency = found.fluency.sum(dim=2).tolist()
    candidates = [
        Candidate(parent, draft, fluency[parent][beam])
        for parent, prompt in enumerate(prompts)
        for beam, draft in _drafts_of(desk, prompt, tokens[parent], scores[parent]).items()
    ]
    copied = desk.copies.holds([candidate.draft.lines[-1] for candidate in candidates])
    fresh = [candidate for candidate, old in zip(candidates, copied, strict=True) if not old]
    return [candidate for candidate in fresh if _is_allowed(desk, candidate.draft)]


def _has_just_answered(draft: Draft) -> bool:
    return draft.brief.form.lines == 8 and len(draft.lines) in (4, 6)


def title_relevance(desk: Desk, titled: Sequence[tuple[str, str]]) -> Floats:
    """Equation 13's second term, for each title and line: that of the line's closest word."""
    relevance, by_title = np.zeros(len(titled), dtype=np.float32), defaultdict(list)
    for at, (title, _) in enumerate(titled):
        by_title[title].append(at)
    cut = [words for [words] in desk.segmenter.cut([[line] for _, line in titled])]
    for title, rows in by_title.items():
        words = list({word: None for at in rows for word in cut[at]})
        by_word = dict(zip(words, desk.topics.relevance([title], words)[0], strict=True))
        relevance[rows] = [max(map(by_word.__getitem__, cut[at])) for at in rows]
    return relevance


def _reranked(desk: Desk, parents: Sequence[Draft], candidates: Sequence[Candidate]) -> Floats:
    """Each candidate's merit, once the title has had its say."""
    drafts = [candidate.draft for candidate in candidates]
    merits = np.array([draft.merit for draft in drafts])
    if desk.reranking == Reranking.OFF:
        return merits
    relevance = title_relevance(desk, [(draft.title, draft.lines[-1]) for draft in drafts])
    if desk.reranking == Reranking.ON:
        return np.asarray(merits + _RELEVANCE * np.log(relevance))
    perplexity = np.exp([-own.fluency / own.draft.brief.form.width for own in candidates])
    return np.asarray(
        [parents[own.parent].merit for own in candidates] + (100 - perplexity) * relevance
    )


def weigh(desk: Desk, parents: Sequence[Draft], candidates: Sequence[Candidate]) -> list[Candidate]:
    """Add the relevance to the title, and a couplet's parallelism."""
    drafts = [candidate.draft for candidate in candidates]
    merits = _reranked(desk, parents, candidates)
    if answers := [at for at, draft in enumerate(drafts) if _has_just_answered(draft)]:
        scores = desk.segmenter.parallelism([drafts[at].lines[-2:] for at in answers])
        loose = scores < 2 * LOOSE_PARALLELISM
        merits[answers] += _PARALLELISM * np.log(scores + 1e-4) - _NOT_PARALLEL * loose
    return [
        Candidate(parent, replace(draft, merit=merit), fluency)
        for (parent, draft, fluency), merit in zip(candidates, merits.tolist(), strict=True)
    ]


def select(candidates: Sequence[Candidate], most: int) -> list[Candidate]:
    """Each request's best. Lines from one draft are much alike, so each more of them costs."""
    by_brief: dict[Brief, list[tuple[float, Candidate]]] = defaultdict(list)
    siblings: Counter[int] = Counter()
    for candidate in sorted(candidates, key=lambda found: -found.draft.merit):
        cost = _SIBLING * siblings[candidate.parent]
        by_brief[candidate.draft.brief].append((cost - candidate.draft.merit, candidate))
        siblings[candidate.parent] += 1
    ranked = ([found for _, found in sorted(own, key=itemgetter(0))] for own in by_brief.values())
    return [found for own in ranked for found in own[: 1 if own[0].draft.is_whole else most]]
