"""Stage 3: HieAS2S writes each further line, and the candidates are reranked by the title."""

from collections.abc import Sequence

import numpy as np

from poetcore.prosody.forms import templates
from poetcore.writing.beam import Beams
from poetcore.writing.draft import Desk, Draft
from poetcore.writing.first_line import weighted_order

_RELEVANCE_WEIGHT = 0.5
_RELATED_CONSIDERED = 12


def _aim_keywords(desk: Desk, draft: Draft) -> None:
    """Give the request's other themes a line each, and one more line a phrase of the main one."""
    main, *others = draft.themes
    sources = [theme.key_phrases for theme in others] + [main.related[:_RELATED_CONSIDERED]]
    open_lines = draft.rng.permutation(range(1, draft.form.lines)).tolist()
    for phrases in sources:
        used = set("".join([*draft.lines, *draft.keywords.values()]))
        usable = [p for p in phrases if all(c in desk.masks.writable and c not in used for c in p)]
        if usable:
            weights = [1 / rank for rank in range(1, len(usable) + 1)]
            draft.keywords[open_lines.pop()] = weighted_order(usable, weights, draft.rng)[0]


def _rerank(desk: Desk, drafts: Sequence[Draft], found: Beams) -> None:
    """Equation 13's two terms, as relevance ** weight / perplexity, which never changes sign."""
    tokens, fluency = found.tokens.tolist(), found.fluency.tolist()
    scores = found.scores.cpu().numpy() / drafts[0].form.width
    candidates = [[desk.vocabulary.decode(line) for line in lines] for lines in tokens]
    cut = iter(desk.segmenter.cut([[line] for lines in candidates for line in lines]))
    for at, draft in enumerate(drafts):
        lines = [next(cut)[0] for _ in candidates[at]]
        words = list({word: None for line in lines for word in line})
        by_word = dict(zip(words, desk.topics.relevance([draft.title], words)[0], strict=True))
        relevance = _RELEVANCE_WEIGHT * np.log([max(by_word[w] for w in line) for line in lines])
        best = int((scores[at] + relevance).argmax())
        desk.add_line(draft, tokens[at][best], fluency[at][best])
        draft.merit += float(relevance[best])


def write_other_lines(desk: Desk, drafts: Sequence[Draft], beams: int) -> None:
    form = drafts[0].form
    for draft in drafts:
        _aim_keywords(desk, draft)
    memory = desk.remember_cues(drafts)
    for number in range(1, form.lines):
        latest = desk.tensor([[desk.vocabulary.encode(draft.lines[-1])] for draft in drafts])
        memory = memory.extend(desk.network.remember_lines(latest, number - 1))
        options = []
        for draft in drafts:
            used, preference = "".join(draft.lines), desk.preference(draft)
            shapes = templates(draft.pattern[number], form.width)
            options.append([desk.masks.line(t, draft.groups, used, preference) for t in shapes])
        _rerank(desk, drafts, desk.write_forward(drafts, options, memory, beams))
