"""Decides what a poem is about: by the lexicon where it can, and else by embedding."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from poetcore import bundle as files
from poetcore.blocklist import Blocklist
from poetcore.bundle import Bundle
from poetcore.errors import InputError, ModelUnavailableError, Refusal
from poetcore.poem import Note, NoteKind
from poetcore.request import Request
from poetcore.script import normalise
from poetcore.themes.lexicon import Lexicon, Theme
from poetcore.themes.photos import Embedded, Recognition, Sights, Vector
from poetcore.themes.scene import Mood, Scene
from poetcore.themes.siglip import SIDE, Siglip
from poetcore.themes.subjects import BACKGROUND, OWN_WORD, SubjectReader, spell_emoji, word_theme
from poetcore.wording import read_wording

_ANY_SUBJECT = ("随便", "闲适")  # for "write a poem", with nothing more
_FOR_A_NAME = ("祝福", "闲适")  # an acrostic that names no theme is most often someone's name
_MOST_THEMES = 4
_MOST_FROM_A_PHOTO = 3
_RUNNERS_UP = 3
_PHOTOS_AT_ONCE = 256
_BLANK_SPREAD = 3.0  # of 255: the standard deviation below which a picture is one flat colour


@dataclass(frozen=True)
class Topic:
    themes: list[Theme]  # best first
    subject: str  # the user's words for it
    scene: Scene
    notes: list[Note]
    runners_up: list[Theme] = field(default_factory=list)  # what else it might have been

    @property
    def mood(self) -> Mood:
        """A sorrow that the user names outweighs a glad subject: the cat has died."""
        moods = {theme.mood for theme in self.themes}
        return next(mood for mood in (Mood.SAD, Mood.GLAD, Mood.PLAIN) if mood in moods)


class Look(NamedTuple):
    """At a photo."""

    vector: Vector
    is_blank: bool


def squared_pixels(photo: bytes) -> NDArray[np.uint8]:
    from PIL.Image import Resampling

    from poetcore.themes.pictures import open_picture

    return np.asarray(open_picture(photo, SIDE).resize((SIDE, SIDE), Resampling.BILINEAR))


class _Sight(NamedTuple):
    themes: list[Theme]
    runners_up: list[Theme]
    times: str


def _says_too_little(themes: list[Theme], subject: str) -> bool:
    """Whether the themes found would miss the point, as 今天 would of a whole sentence."""
    return all(
        theme.category == OWN_WORD
        or (theme.name in BACKGROUND and theme.mood != Mood.GLAD and len(subject) > 4)
        for theme in themes
    )


class ThemeFinder:
    def __init__(
        self,
        bundle: Bundle,
        lexicon: Lexicon,
        subjects: SubjectReader,
        siglip: Siglip,
        blocklist: Blocklist,
    ) -> None:
        self._bundle, self._lexicon, self._siglip = bundle, lexicon, siglip
        self._subjects, self._blocklist = subjects, blocklist

    @cached_property
    def _sights(self) -> Sights:
        return Sights(self._bundle.file(files.THEME_EMBEDDINGS))

    @cached_property
    def _meanings(self) -> Embedded:
        return Embedded.load(self._bundle.file(files.THEME_EMBEDDINGS), "words")

    def look_at(self, photos: Sequence[bytes]) -> list[Look | Refusal]:
        """In batches. One that cannot be read gets its error."""
        starts = range(0, len(photos), _PHOTOS_AT_ONCE)
        return [look for at in starts for look in self._look_at(photos[at : at + _PHOTOS_AT_ONCE])]

    def _look_at(self, photos: Sequence[bytes]) -> list[Look | Refusal]:
        pixels, errors = {}, dict[int, Look | Refusal]()
        for at, photo in enumerate(photos):
            try:
                pixels[at] = squared_pixels(photo)
            except InputError as error:
                errors[at] = error
        try:
            vectors = list(self._siglip.embed_pictures(list(pixels.values()))) if pixels else []
        except ModelUnavailableError as error:
            return [errors.get(at, error) for at in range(len(photos))]
        looks = {
            at: Look(vector, bool(own[::4, ::4].std(axis=(0, 1)).max() < _BLANK_SPREAD))
            for (at, own), vector in zip(pixels.items(), vectors, strict=True)
        }
        return [looks.get(at) or errors[at] for at in range(len(photos))]

    def recognize(self, look: Look, count: int) -> list[Recognition]:
        return list(islice(self._sights.subjects.rank(look.vector, self._lexicon), count))

    def _allowed(self, themes: list[Theme]) -> list[Theme]:
        return [theme for theme in themes if not self._blocklist.holds(theme.name)]

    def _nearest(self, embedded: Embedded, vector: Vector, count: int = 1) -> list[Theme]:
        names = (found.name for found in embedded.rank(vector, self._lexicon))
        allowed = (name for name in names if not self._blocklist.holds(name))
        return [self._lexicon.themes[name] for name in islice(allowed, count)]

    def _named(self, *choices: tuple[str, ...]) -> list[Theme]:
        return self._allowed(list(filter(None, map(self._lexicon.named, choices))))

    def _by_meaning(self, subject: str) -> list[Theme]:
        [vector] = self._siglip.embed_texts([spell_emoji(subject)])
        return self._nearest(self._meanings, vector, 1 + _RUNNERS_UP)

    def _as_before(self, request: Request, read: list[Theme]) -> list[Theme]:
        """The request's own themes. One that its words name keeps the user's word for it."""
        by_name = self._lexicon.themes | {theme.name: theme for theme in read}
        first, *others = (by_name.get(name) or word_theme(name) for name in request.themes)
        if request.phrase:
            first = replace(first, key_phrases=[request.phrase], related=first.phrases)
        return self._allowed([first, *others])

    def _see(self, look: Look) -> _Sight | None:
        vector, blank = look
        if blank or self._sights.is_unreadable(vector):
            return None
        around = self._sights.surroundings(vector)
        first, *runners_up = self._nearest(self._sights.subjects, vector, 1 + _RUNNERS_UP)
        others = [theme for theme in self._named(*zip(around.themes)) if not theme.overlaps(first)]
        return _Sight([first, *others], runners_up, around.times)

    def find(self, request: Request, look: Look | None) -> Topic:
        """`look` is at its photo, if that must be read. Words lead a photo that they come with."""
        subject, kind = read_wording(request.words).subject, None
        text = subject or normalise(request.acrostic or " ".join(request.lines))
        themes = self._allowed(self._subjects.read(text)) if text else []
        if not subject:  # the user's own characters are in the poem as it is
            themes = [theme for theme in themes if theme.category != OWN_WORD]
        scene, runners_up = Scene().after(subject)[0].narrowed(request.times), list[Theme]()

        if request.themes:
            themes = self._as_before(request, themes)
        elif look and (sight := self._see(look)):
            themes = themes[: _MOST_THEMES - 1]
            seen = [t for t in sight.themes if t.name not in [theme.name for theme in themes]]
            themes += seen[: max(1, _MOST_FROM_A_PHOTO - len(themes))]
            scene, runners_up = scene.narrowed(sight.times), sight.runners_up
        else:
            kind = NoteKind.UNSURE if request.photo else None
            if subject and _says_too_little(themes, subject):
                nearest, *runners_up = self._by_meaning(subject)
                own = [theme for theme in themes if theme.category == OWN_WORD]
                themes, kind = [*own, nearest], kind or (None if own else NoteKind.INSTEAD)

        themes = themes[:_MOST_THEMES] or self._named(
            _FOR_A_NAME if request.acrostic else _ANY_SUBJECT
        )
        if not themes:
            raise InputError("No theme in the lexicon fits this request.")
        for theme in themes:
            scene = scene.narrowed(theme.times)
        notes = [Note(kind, "、".join(theme.name for theme in themes))] if kind else []
        return Topic(themes, subject, scene, notes, runners_up)
