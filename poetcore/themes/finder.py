"""Decides what a poem is about: by the lexicon where it can, and else by embedding."""

from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np

from poetcore import bundle as files
from poetcore.blocklist import Blocklist
from poetcore.bundle import Bundle
from poetcore.errors import InputError
from poetcore.poem import Note, NoteKind
from poetcore.request import Request
from poetcore.script import normalise
from poetcore.themes.lexicon import Lexicon, Theme
from poetcore.themes.photos import Embedded, Recognition, Sights, Vector
from poetcore.themes.scene import Mood, Scene
from poetcore.themes.siglip import SIDE, Siglip
from poetcore.themes.subjects import BACKGROUND, OWN_WORD, SubjectReader, spell_emoji
from poetcore.wording import read_wording

_ANY_SUBJECT = ("随便", "闲适")  # for "write a poem", with nothing more
_FOR_A_NAME = ("祝福", "闲适")  # an acrostic that names no theme is most often someone's name
_MOST_THEMES = 4
_MOST_FROM_A_PHOTO = 3
_BLANK_SPREAD = 3.0  # of 255: the standard deviation below which a picture is one flat colour


@dataclass(frozen=True)
class Topic:
    themes: list[Theme]  # best first
    subject: str  # the user's words for it
    scene: Scene
    notes: list[Note]

    @property
    def mood(self) -> Mood:
        """A sorrow that the user names outweighs a glad subject: the cat has died."""
        moods = {theme.mood for theme in self.themes}
        return next(mood for mood in (Mood.SAD, Mood.GLAD, Mood.PLAIN) if mood in moods)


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

    def _look(self, photo: bytes) -> tuple[Vector, bool]:
        """The photo's embedding, and whether it is blank."""
        from poetcore.themes.pictures import open_picture

        picture = open_picture(photo, SIDE)
        spread = np.asarray(picture.resize((64, 64))).std(axis=(0, 1)).max()
        return self._siglip.embed_pictures([picture])[0], bool(spread < _BLANK_SPREAD)

    def recognize(self, photo: bytes, count: int) -> list[Recognition]:
        vector, _ = self._look(photo)
        return list(islice(self._sights.subjects.rank(vector, self._lexicon), count))

    def _allowed(self, themes: list[Theme]) -> list[Theme]:
        return [theme for theme in themes if not self._blocklist.holds(theme.name)]

    def _nearest(self, embedded: Embedded, vector: Vector) -> list[Theme]:
        names = (found.name for found in embedded.rank(vector, self._lexicon))
        allowed = (name for name in names if not self._blocklist.holds(name))
        return [self._lexicon.themes[name] for name in islice(allowed, 1)]

    def _named(self, *choices: tuple[str, ...]) -> list[Theme]:
        return self._allowed(list(filter(None, map(self._lexicon.named, choices))))

    def find(self, request: Request) -> Topic:
        """Words lead a photo that they come with."""
        subject, kind = read_wording(request.words).subject, None
        own = normalise(request.acrostic or " ".join(request.lines))
        themes = self._allowed(self._subjects.read(subject or own)) if subject or own else []
        scene = Scene().after(subject)[0]

        seen: list[Theme] = []
        if request.photo:
            vector, blank = self._look(request.photo)
            if blank or self._sights.is_unreadable(vector):
                kind = NoteKind.UNSURE
            else:
                around = self._sights.surroundings(vector)
                scene = scene.narrowed(around.times)
                seen = self._nearest(self._sights.subjects, vector)
                seen += [t for t in self._named(*zip(around.themes)) if not t.overlaps(seen[0])]
        if subject and not seen and all(theme.name in BACKGROUND for theme in themes):
            if not themes or (len(subject) > 4 and themes[0].mood != Mood.GLAD):
                [vector] = self._siglip.embed_texts([spell_emoji(subject)])
                themes, kind = self._nearest(self._meanings, vector), kind or NoteKind.INSTEAD
        elif subject and not seen and all(theme.category == OWN_WORD for theme in themes):
            [vector] = self._siglip.embed_texts([subject])
            themes += self._nearest(self._meanings, vector)

        chosen = themes[: _MOST_THEMES - bool(seen)]
        for theme in seen:
            room = theme is seen[0] or len(chosen) < _MOST_FROM_A_PHOTO
            chosen += [theme] if room and theme.name not in [t.name for t in chosen] else []
        chosen = chosen or self._named(_FOR_A_NAME if request.acrostic else _ANY_SUBJECT)
        if not chosen:
            raise InputError("No theme in the lexicon fits this request.")
        for theme in chosen:
            scene = scene.narrowed(theme.times)
        notes = [Note(kind, "、".join(theme.name for theme in chosen))] if kind else []
        return Topic(chosen, subject, scene, notes)
