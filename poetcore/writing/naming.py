"""Has the network write titles for finished poems."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from poetcore.network import inputs
from poetcore.network.cache import BeamDecoder, Cache
from poetcore.network.inputs import END_MARK, TOKEN
from poetcore.network.model import Network
from poetcore.network.vocabulary import START
from poetcore.writing import slots
from poetcore.writing.beam import beam_search
from poetcore.writing.draft import Draft

_SHORTEST, _LONGEST = 2, 7
_BEAMS = 6
_CLOSE = 1.0  # how far below the likeliest title another may be, in log probability


def write_titles(network: Network, drafts: Sequence[Draft]) -> list[list[str]]:
    """Return each poem's likeliest titles. The poems share a rhyme book."""
    vocabulary, rows = network.vocabulary, range(len(drafts))
    [end], verses, titles = vocabulary.encode(END_MARK), [], []
    for draft in drafts:
        numbers = range(len(draft.lines))
        verses.append(np.concatenate([slots.line_slots(vocabulary, draft, n) for n in numbers]))
        titles.append(inputs.title_slots(len(verses[-1]), _LONGEST + 1))
        [titles[-1][0, TOKEN]] = vocabulary.encode(draft.lines[-1][-1])
    prefixes = [slots.prefix(vocabulary, draft) for draft in drafts]
    cache, _ = Cache.of_prefixes(network, prefixes).read(rows, verses, causal=True)
    decoder = BeamDecoder(cache, rows, titles, _BEAMS)

    def predict(written: Tensor, parents: Tensor) -> Tensor:
        """A title that has ended goes on ending, at no cost."""
        has_ended = (written == end).any(dim=2)
        gains = decoder(written, parents).masked_fill_(has_ended[..., None], -torch.inf)
        gains[..., end].masked_fill_(has_ended, 0)
        return gains

    free = np.zeros((_LONGEST + 1, len(vocabulary)), dtype=np.float32)
    mask = drafts[0].brief.masks.line("x" * len(free), frozenset(), free)
    mask.bias[_SHORTEST:, end] = 0
    mask.force([end], _LONGEST)
    start = torch.full((len(drafts),), START, device=network.device)
    found = beam_search(predict, start, [[mask]] * len(drafts), None, _BEAMS, repeats=True)
    return [
        _likeliest(draft, [vocabulary.decode(own).rstrip(END_MARK) for own in beams], scores)
        for draft, beams, scores in zip(
            drafts, found.tokens.tolist(), found.scores.tolist(), strict=True
        )
    ]


def _likeliest(draft: Draft, titles: list[str], scores: list[float]) -> list[str]:
    """Return the best titles that the draft admits, or if it admits none, all of them."""
    admitted = {t: score for t, score in zip(titles, scores, strict=True) if draft.admits_title(t)}
    least = max(admitted.values(), default=0) - _CLOSE
    return [title for title, score in admitted.items() if score >= least] or titles
