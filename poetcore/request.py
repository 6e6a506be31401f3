"""What is asked of the poet. No torch, so that front ends can check a request early."""

import unicodedata
from dataclasses import asdict, dataclass, field, replace
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from poetcore.errors import InputError
from poetcore.intent.occasion import Intent
from poetcore.own_text import (
    nearest_form,
    only_punctuation,
    read_acrostic,
    read_own_lines,
    require_fit,
)
from poetcore.poem import Poem
from poetcore.prosody.books import DEFAULT_BOOK, require_book
from poetcore.prosody.forms import FORMS, Form
from poetcore.reading.pasted import read_poem, read_title
from poetcore.script import is_traditional, normalise
from poetcore.text import Text
from poetcore.wording import form_named, read_wording

MAX_THEME_CHARS = 200
MAX_PHOTO_BYTES = 20 * 1024 * 1024
PHOTO_TOO_LARGE = Text(
    "The picture is too large: the limit is {limit} MB.", limit=MAX_PHOTO_BYTES >> 20
)
_FORM_TURNS = ["七绝", "五绝", "七律", "五律"]
_SCRIPTS = {"simplified": "simplified", "简体": "simplified"}
_SCRIPTS |= {"traditional": "traditional", "繁体": "traditional"}


EFFORTS = ("fast", "default", "best")

Photo = bytes | str | PathLike[str]


def read_photo(photo: Photo) -> bytes:
    if not isinstance(photo, bytes | bytearray):
        try:
            with Path(photo).open("rb") as file:
                photo = file.read(MAX_PHOTO_BYTES + 1)
        except OSError as error:
            raise InputError(f"Cannot read the photo {photo!s}: {error.strerror}.") from error
    if not 0 < len(photo) <= MAX_PHOTO_BYTES:
        raise InputError(
            PHOTO_TOO_LARGE if photo else Text("The file is empty, so it is not a picture.")
        )
    return bytes(photo)


def _cleaned(text: str | None) -> str:
    text = " ".join((text or "").split())
    if len(text) > MAX_THEME_CHARS:
        message = "The text is too long: {count} characters; the limit is {limit}."
        raise InputError(Text(message, count=len(text), limit=MAX_THEME_CHARS))
    # Control and zero-width characters, and halves of a broken emoji.
    return "".join(c for c in text if unicodedata.category(c) not in ("Cc", "Cf", "Cs")).strip()


def _require_form(name: str) -> Form:
    if not (known := form_named(_cleaned(name))):
        raise InputError("The form must be one of 五绝, 七绝, 五律 and 七律.")
    return FORMS[known]


def _require_script(name: str) -> str:
    if not (known := _SCRIPTS.get(normalise(_cleaned(name)).lower())):
        raise InputError("The script must be simplified (简体) or traditional (繁體).")
    return known


def _require_seed(seed: int | None) -> int | None:
    if seed is not None and not (isinstance(seed, Integral) and seed >= 0):
        raise InputError("The seed must be a whole number from 0 up.")
    return seed and int(seed)


class Habits(NamedTuple):
    """What someone gets when they do not say."""

    form: str = "七绝"
    book: str = DEFAULT_BOOK
    script: str = "simplified"


_USUAL = Habits()


@dataclass(frozen=True)
class Request:
    """Use `Request.of`, which cleans and checks what people type."""

    words: str
    photo: bytes | None
    form: str
    seed: int | None
    effort: str
    book: str
    rhyme: str
    script: str
    acrostic: str
    lines: list[str]  # the user's own: none, the first, or a whole poem
    rewrite: int  # the line of that poem to replace, from 1; or 0
    title: str  # of that poem
    # An earlier poem's reading of the words or photo, so that they are not read again.
    themes: list[str] = field(default_factory=list)
    times: str = ""
    intent: Intent | None = None
    phrase: str = ""  # for line 1, where the user chose one
    mend: bool = False  # `lines` is a whole poem, to be made regular
    # These matter only to a poet that has a large model.
    writer: str = ""  # BUNDLE keeps the request from it
    language: str = ""  # of the poem's meaning, such as "zh" or "en"; by default, of the words
    earlier: list[str] = field(default_factory=list)  # the lines of a poem not to be repeated

    @classmethod
    def from_dict(cls, stored: dict[str, Any], photo: bytes | None = None) -> "Request":
        intent = stored.get("intent")
        return replace(cls(photo=photo, **stored), intent=intent and Intent(**intent))

    def as_dict(self) -> dict[str, Any]:
        """Every field but the photo."""
        return {name: value for name, value in asdict(self).items() if name != "photo"}

    @classmethod
    def of(
        cls,
        words: str | None = None,
        *,
        photo: Photo | None = None,
        form: str | None = None,
        seed: int | None = None,
        effort: str = "default",
        acrostic: str | None = None,
        first_line: str | None = None,
        poem: str | None = None,
        rewrite: int | None = None,
        book: str | None = None,
        rhyme: str | None = None,
        script: str | None = None,
        habits: Habits = _USUAL,
    ) -> "Request":
        """An option that is not given is taken from the words, and else from `habits`."""
        said = read_wording(words := _cleaned(words))
        asked_heads = _cleaned(acrostic) or said.acrostic
        heads = "" if asked_heads is None else read_acrostic(asked_heads)
        lines = read_own_lines(_cleaned(first_line), poem or "", rewrite)
        if photo is None and not heads and not lines:
            if not words:
                raise InputError("The theme is empty. Give a few words, such as 明月, or a photo.")
            if only_punctuation(words):
                raise InputError("The theme has only punctuation. Give a few words, such as 明月.")
        named = form or said.form
        shape = _require_form(named) if named else nearest_form(FORMS[habits.form], lines, heads)
        require_fit(shape, lines, heads)
        if effort not in EFFORTS:
            raise InputError("The effort must be fast, default or best.")
        own_script = "traditional" if is_traditional("".join([heads, *lines])) else habits.script
        return cls(
            words=words,
            photo=None if photo is None else read_photo(photo),
            form=shape.name,
            seed=_require_seed(seed),
            effort=effort,
            book=require_book(_cleaned(book or said.book or habits.book)),
            rhyme=normalise(_cleaned(rhyme)) or said.rhyme,
            script=_require_script(script or said.script or own_script),
            acrostic=heads,
            lines=lines,
            rewrite=rewrite or 0,
            title=read_title(poem) if poem else "",
        )

    @classmethod
    def rewriting(
        cls, poem: Poem, line: int, *, seed: int | None = None, effort: str = "default"
    ) -> "Request":
        """The same poem with a new line in place of one, counted from 1."""
        request = cls.of(
            poem=" ".join(poem.lines),
            rewrite=line,
            seed=seed,
            effort=effort,
            acrostic=poem.acrostic,
            book=poem.book,
            script=poem.script,
        )
        return replace(
            request, title=poem.title, themes=poem.themes, times=poem.times, intent=poem.intent
        )

    @classmethod
    def mending(
        cls,
        text: str,
        *,
        seed: int | None = None,
        book: str | None = None,
        rhyme: str | None = None,
        habits: Habits = _USUAL,
    ) -> "Request":
        """The nearest regular poem to a pasted one, in the script that it came in."""
        read_poem(text)  # for its message, if the text is empty
        habits = habits._replace(script=_USUAL.script)
        request = cls.of(poem=text, rewrite=1, seed=seed, book=book, rhyme=rhyme, habits=habits)
        return replace(request, rewrite=0, mend=True)

    def again(
        self,
        poem: Poem,
        *,
        line: int | None = None,
        form: str | None = None,
        theme: str | None = None,
        phrase: str | None = None,
        seed: int | None = None,
    ) -> "Request":
        """Another poem for this request, which `poem` answered. It needs the photo no more.

        It may have only one `line` changed, or another form, or a theme or phrase of its `choices`.
        """
        if line is not None:
            if form or theme or phrase:
                raise InputError("Rewrite a line or ask for a new poem, not both at once.")
            return replace(Request.rewriting(poem, line, seed=seed), words=self.words)
        theme, lines = theme or poem.themes[0], [] if self.rewrite else self.lines
        if theme not in poem.choices or (phrase and (lines or phrase not in poem.choices[theme])):
            raise InputError("That theme or phrase is not one of this poem's choices.")
        require_fit(shape := _require_form(form or self.form), lines, self.acrostic)
        others = poem.themes if theme in poem.themes else poem.themes[1:]
        return replace(
            self,
            photo=None,
            form=shape.name,
            seed=_require_seed(seed),
            lines=lines,
            rewrite=0,
            title=self.title if self.mend else "",
            themes=list(dict.fromkeys([theme, *others])),
            times=poem.times if theme in poem.themes else "",
            intent=poem.intent,
            phrase=phrase or "",
            earlier=[] if self.mend else poem.lines,
        )

    def next_form(self) -> str:
        """Another form that the user's own characters fit, or this one if there is none."""
        lines, at = [] if self.rewrite else self.lines, _FORM_TURNS.index(self.form)
        turns = (FORMS[name] for name in _FORM_TURNS[at + 1 :] + _FORM_TURNS)
        return next(form.name for form in turns if nearest_form(form, lines, self.acrostic) == form)
