"""Chooses the themes of a request: by the lexicon where it can, and else by embedding."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from poetcore import bundle as files
from poetcore.bundle import Bundle
from poetcore.errors import InputError
from poetcore.request import Request
from poetcore.themes.lexicon import MAX_THEMES, Lexicon, Theme, subject_of
from poetcore.themes.siglip import SIDE, Siglip

_SHARPNESS = 100.0  # turns cosines into shares, and is close to SigLIP's own learned scale
_ANY_SUBJECT = ("随便", "闲适")  # for "write a poem", with nothing more


class Recognition(NamedTuple):
    name: str
    score: float  # its share of the likelihood, among all themes that one can see


@dataclass(frozen=True)
class EmbeddedThemes:
    names: list[str]  # for each theme: its name, then its other names, separated by spaces
    vectors: NDArray[np.float32]  # [themes, dim]

    @classmethod
    def load(cls, path: Path, kind: str) -> "EmbeddedThemes":
        with np.load(path) as stored:
            return cls(stored[f"{kind}.names"].tolist(), stored[f"{kind}.vectors"].astype("f4"))

    def rank(self, vector: NDArray[np.float32], lexicon: Lexicon) -> Iterator[Recognition]:
        """Themes of `lexicon`, nearest first. It may know them by their other names."""
        weights = np.exp(_SHARPNESS * ((cosines := self.vectors @ vector) - cosines.max()))
        seen = set()
        for row in np.argsort(-cosines):
            theme = lexicon.named(self.names[row].split())
            if theme and theme.name not in seen:
                seen.add(theme.name)
                yield Recognition(theme.name, float(weights[row] / weights.sum()))


class ThemeFinder:
    def __init__(self, bundle: Bundle, lexicon: Lexicon, siglip: Siglip) -> None:
        self._bundle, self._lexicon, self._siglip = bundle, lexicon, siglip

    @cached_property
    def _visible(self) -> EmbeddedThemes:
        return EmbeddedThemes.load(self._bundle.file(files.THEME_EMBEDDINGS), "photo")

    @cached_property
    def _verbal(self) -> EmbeddedThemes:
        return EmbeddedThemes.load(self._bundle.file(files.THEME_EMBEDDINGS), "words")

    def recognize(self, photo: bytes, count: int) -> list[Recognition]:
        from poetcore.themes.pictures import open_picture

        [vector] = self._siglip.embed_pictures([open_picture(photo, SIDE)])
        return list(islice(self._visible.rank(vector, self._lexicon), count))

    def find(self, request: Request) -> list[Theme]:
        """Best first. Words that come with a photo lead, where the lexicon knows them."""
        subject = subject_of(request.words)
        themes = self._lexicon.find(subject) if subject else []
        nearest: list[Recognition] = []
        if request.photo:
            nearest = self.recognize(request.photo, 1)
        elif not subject:
            themes = list(filter(None, [self._lexicon.named(_ANY_SUBJECT)]))
        elif not themes:
            [vector] = self._siglip.embed_texts([subject])
            nearest = list(islice(self._verbal.rank(vector, self._lexicon), 1))
        names = [theme.name for theme in themes][: MAX_THEMES - len(nearest)]
        names += [found.name for found in nearest]
        if not names:
            raise InputError("No theme in the lexicon fits this request.")
        return [self._lexicon.themes[name] for name in dict.fromkeys(names)]
