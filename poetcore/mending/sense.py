"""Says how far a changed line has strayed from its sense, in units of log probability."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from heapq import nlargest
from itertools import islice, product

import numpy as np
import torch
from torch.nn import functional

from poetcore.mending.plans import Source
from poetcore.network.model import Network
from poetcore.reading.perceptron import Floats

# These follow a regression on model-labelled ratings of 4,100 mended lines.
CHANGE = 0.5  # the cost of each changed character
_UNLIKE = 7.0  # and besides, of one that is nothing like the old
_UNLISTED = 6.0  # of a word of two characters that is no listed synonym of the old
_STRANGE = 2.5  # and besides, of one that no poet has written
_FAMILIAR = 40  # the uses in the corpus from which a word is not strange at all
_NEAR = 0.8  # the cosine at which two characters would be as good as listed synonyms
_MOST_TRIED, _MOST_ENDINGS = 600, 8
_RANK = 0.3  # the cost of each place down a list of synonyms


class Sense:
    def __init__(
        self, network: Network, synonyms: Mapping[str, str], verse_uses: Callable[[str], float]
    ) -> None:
        """`synonyms` lists each word's, the closest first. `verse_uses` counts a word's uses."""
        self._vocabulary, self._synonyms, self._verse_uses = (
            network.vocabulary,
            synonyms,
            verse_uses,
        )
        embeddings = network.token.weight.detach().to(torch.float32)
        self._directions = functional.normalize(embeddings - embeddings.mean(dim=0)).cpu().numpy()

    def synonyms(self, word: str) -> list[str]:
        return self._synonyms.get(word, "").split()

    def endings(self, line: str, rhymes: Iterable[str]) -> list[str]:
        """Return the rhymes that poets most often write after a line's last character but one."""
        uses = {char: self._verse_uses(line[-2] + char) for char in rhymes}
        return [c for c in nlargest(_MOST_ENDINGS, uses, uses.__getitem__) if uses[c] > 1]

    def character_costs(self, old: str) -> Floats:
        """Return [places, tokens]: the cost of each token in place of each old character."""
        tokens = self._vocabulary.encode(old)
        nearness = (self._directions[tokens] @ self._directions.T / _NEAR).clip(0, 1)
        costs: Floats = CHANGE + _UNLIKE * (1 - nearness)
        for own, char in zip(costs, old, strict=True):
            listed = self._vocabulary.encode("".join(self.synonyms(char)))
            own[listed] = CHANGE + _RANK * np.arange(len(listed))
        costs[range(len(old)), tokens] = 0
        return costs

    def rewordings(self, source: Source, places: set[int]) -> Iterator[str]:
        """Yield the line with synonyms in place of the words at these places."""
        words = [source.text[own.start : own.stop] for own in source.words]
        ways = (
            [word, *self.synonyms(word)] if places.issuperset(own) else [word]
            for word, own in zip(words, source.words, strict=True)
        )
        return map("".join, islice(product(*ways), _MOST_TRIED))

    def line_costs(self, source: Source, lines: list[str]) -> list[float]:
        """Return the cost of each line in place of the source."""
        by_char = self.character_costs(source.text)

        def cost(line: str, places: range) -> float:
            old, new = (text[places.start : places.stop] for text in (source.text, line))
            if new == old:
                return 0
            if new in (listed := self.synonyms(old)):
                return CHANGE * len(set(new) - set(old)) + _RANK * listed.index(new)
            changes = float(by_char[places, self._vocabulary.encode(new)].sum())
            if len(new) == 1:
                return changes
            familiar = math.log1p(self._verse_uses(new)) / math.log(_FAMILIAR)
            return changes + _UNLISTED + _STRANGE * max(0, 1 - familiar)

        return [sum(cost(line, places) for places in source.words) for line in lines]
