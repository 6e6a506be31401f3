"""What is asked of the poet. No torch, so that front ends can check a request early."""

import re
import unicodedata
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from poetcore.errors import InputError
from poetcore.poem import Poem
from poetcore.prosody.books import DEFAULT_BOOK, require_book
from poetcore.prosody.forms import FORM_BY_SHAPE, FORMS, MAX_LINES
from poetcore.reading.pasted import read_poem, read_title, read_verse
from poetcore.script import HAN, is_traditional, normalise
from poetcore.wording import form_named, read_wording

MAX_THEME_CHARS = 200
MAX_PHOTO_BYTES = 20 * 1024 * 1024
PHOTO_TOO_LARGE = f"The picture is too large: the limit is {MAX_PHOTO_BYTES >> 20} MB."
_SCRIPTS = {"simplified": "simplified", "简体": "simplified"}
_SCRIPTS |= {"traditional": "traditional", "繁体": "traditional"}


class Effort(NamedTuple):
    drafts: int  # kept after each line
    beams: int  # next lines tried for each


EFFORTS = {"fast": Effort(1, 8), "default": Effort(4, 8), "best": Effort(12, 12)}


Photo = bytes | str | PathLike[str]


def read_photo(photo: Photo) -> bytes:
    if not isinstance(photo, bytes | bytearray):
        try:
            with Path(photo).open("rb") as file:
                photo = file.read(MAX_PHOTO_BYTES + 1)
        except OSError as error:
            raise InputError(f"Cannot read the photo {photo!s}: {error.strerror}.") from error
    if not 0 < len(photo) <= MAX_PHOTO_BYTES:
        raise InputError(PHOTO_TOO_LARGE if photo else "The file is empty, so it is not a picture.")
    return bytes(photo)


def _cleaned(text: str | None, what: str) -> str:
    text = " ".join((text or "").split())
    if len(text) > MAX_THEME_CHARS:
        raise InputError(
            f"The {what} is too long: {len(text)} characters; the limit is {MAX_THEME_CHARS}."
        )
    # Control and zero-width characters, and halves of a broken emoji.
    return "".join(c for c in text if unicodedata.category(c) not in ("Cc", "Cf", "Cs")).strip()


def _only_punctuation(text: str) -> bool:
    return all(unicodedata.category(char)[0] in "PZ" for char in text)


def _read_acrostic(text: str) -> str:
    heads = "".join(c for c in unicodedata.normalize("NFKC", text) if not _only_punctuation(c))
    if others := re.sub(f"[{HAN}]", "", heads):
        raise InputError(f"An acrostic takes Chinese characters only, not {others[:8]}.")
    if not 2 <= len(heads) <= MAX_LINES:
        raise InputError(f"An acrostic has 2 to {MAX_LINES} characters; this has {len(heads)}.")
    return heads


def _read_first_line(text: str) -> str:
    first, *others = read_verse(text)
    if others:
        raise InputError("Give one line to continue, of 5 or 7 characters.")
    return first


def _choose_form(named: str, given: list[str], acrostic: str) -> str:
    """The named form, if the user's own characters fit it. With none named, one that they fit."""
    if named:
        form = FORMS[named]
    else:
        lines = 8 if max(len(given), len(acrostic)) > 4 else 4
        form = FORM_BY_SHAPE[lines, len(given[0]) if given else 7]
    if len(acrostic) > form.lines:
        raise InputError(f"A {form.name} has 4 lines, too few for {acrostic}. Choose 五律 or 七律.")
    if given and (len(given[0]) != form.width or len(given) not in (1, form.lines)):
        shape = f"{form.lines} lines of {form.width} characters"
        raise InputError(f"A {form.name} has {shape}, which does not fit the text that you gave.")
    if any(normalise(line[0]) != normalise(h) for line, h in zip(given, acrostic, strict=False)):
        raise InputError(f"The text that you gave does not begin as the acrostic {acrostic} does.")
    return form.name


@dataclass(frozen=True)
class Request:
    """Use `Request.of` or `Request.rewriting`, which clean and check what people type."""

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
    ) -> "Request":
        """An option that is not given is taken from the words, if they name it."""
        words, first_line = _cleaned(words, "theme"), _cleaned(first_line, "line")
        said = read_wording(words)
        heads = _cleaned(acrostic, "acrostic") or said.acrostic
        heads = heads and _read_acrostic(heads)
        if bool(poem) != (rewrite is not None) or (poem and first_line):
            raise InputError("To rewrite a line, give the poem and the line's number.")
        lines = read_poem(poem) if poem else [_read_first_line(first_line)] if first_line else []
        if rewrite is not None and not 1 <= rewrite <= len(lines):
            raise InputError(f"The line to rewrite must be a number from 1 to {len(lines)}.")
        if re.search(f"[^{HAN}]", "".join(lines)):
            raise InputError("The text has a gap, marked □ or 〇. Fill it in first.")
        if photo is None and not heads and not lines:
            if not words:
                raise InputError("The theme is empty. Give a few words, such as 明月, or a photo.")
            if _only_punctuation(words):
                raise InputError("The theme has only punctuation. Give a few words, such as 明月.")

        if form and not form_named(form):
            raise InputError(f"The form must be one of {', '.join(FORMS)}.")
        if effort not in EFFORTS:
            raise InputError(f"The effort must be one of {', '.join(EFFORTS)}.")
        if seed is not None and seed < 0:
            raise InputError("The seed must be a whole number from 0 up.")
        own_script = "traditional" if is_traditional("".join([heads, *lines])) else "simplified"
        script = _SCRIPTS.get(
            normalise(_cleaned(script, "script")).lower() or said.script or own_script
        )
        if not script:
            raise InputError("The script must be simplified (简体) or traditional (繁體).")
        return cls(
            words=words,
            photo=None if photo is None else read_photo(photo),
            form=_choose_form(form_named(form) if form else said.form, lines, heads),
            seed=seed,
            effort=effort,
            book=require_book(book or said.book or DEFAULT_BOOK),
            rhyme=normalise(_cleaned(rhyme, "rhyme")) or said.rhyme,
            script=script,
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
        return cls.of(
            " ".join(poem.themes),
            poem=str(poem),
            rewrite=line,
            seed=seed,
            effort=effort,
            acrostic=poem.acrostic,
            book=poem.book,
            script=poem.script,
        )
