"""What a photo shows: its subject, its setting, its season and hour, or nothing certain."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from poetcore.themes.lexicon import Lexicon

Vector = NDArray[np.float32]

SHARPNESS = 100.0  # turns cosines into shares, and is close to SigLIP's own learned scale
_SURE = {"hour": 0.55, "setting": 0.25, "season": 0.8}  # the share that an answer needs
_UNREADABLE_MARGIN = 0.015  # no tuning photo came within twice this


class Recognition(NamedTuple):
    name: str
    score: float  # its share of the likelihood, among all themes that one can see


@dataclass(frozen=True)
class Embedded:
    """Texts that SigLIP's text tower has embedded, each with the words that it stands for."""

    names: list[str]
    vectors: NDArray[np.float32]  # [names, dim]

    @classmethod
    def load(cls, path: Path, kind: str) -> "Embedded":
        with np.load(path) as stored:
            return cls(stored[f"{kind}.names"].tolist(), stored[f"{kind}.vectors"].astype("f4"))

    @property
    def themes(self) -> list[str]:
        return [name.split()[0] for name in self.names]

    def shares(self, vector: Vector) -> Vector:
        weights = np.exp(SHARPNESS * ((cosines := self.vectors @ vector) - cosines.max()))
        return np.asarray(weights / weights.sum())

    def rank(self, vector: Vector, lexicon: Lexicon) -> Iterator[Recognition]:
        """Themes of `lexicon`, nearest first. It may know them by their other names."""
        shares, seen = self.shares(vector), set()
        for row in np.argsort(-shares):
            theme = lexicon.named(self.names[row].split())
            if theme and theme.name not in seen:
                seen.add(theme.name)
                yield Recognition(theme.name, float(shares[row]))


class Surroundings(NamedTuple):
    themes: list[str]
    times: str  # the seasons and hours that it can be; of either, none means any


class Sights:
    def __init__(self, path: Path) -> None:
        self.subjects = Embedded.load(path, "photo")
        self._unreadable = Embedded.load(path, "unreadable")
        self._aspects = {aspect: Embedded.load(path, aspect) for aspect in _SURE}

    def is_unreadable(self, vector: Vector) -> bool:
        """Whether it is more like a screenshot, a document or a blank than like any theme."""
        unreadable, subject = (e.vectors @ vector for e in (self._unreadable, self.subjects))
        return bool(unreadable.max() > subject.max() - _UNREADABLE_MARGIN)

    def surroundings(self, vector: Vector) -> Surroundings:
        """An answer's name is its theme and its times, with "-" for none."""
        themes, times = [], ""
        for aspect, answers in self._aspects.items():
            shares: dict[str, float] = defaultdict(float)
            for name, share in zip(answers.names, answers.shares(vector).tolist(), strict=True):
                shares[name] += share
            for name in sorted(shares, key=shares.__getitem__, reverse=True):
                if shares[name] >= _SURE[aspect]:
                    theme, when = name.split()
                    themes.append(theme)
                    times += when
        return Surroundings([theme for theme in themes if theme != "-"], times.replace("-", ""))
