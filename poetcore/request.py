"""What is asked of the poet, and what comes back. No torch, so front ends can validate early."""

import re
import unicodedata
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from poetcore.errors import InputError
from poetcore.prosody.forms import FORMS
from poetcore.script import normalise

MAX_THEME_CHARS = 200
MAX_PHOTO_BYTES = 20 * 1024 * 1024
PHOTO_TOO_LARGE = f"The picture is too large: the limit is {MAX_PHOTO_BYTES >> 20} MB."
DEFAULT_FORM = "七绝"
FORM_WORDS = re.compile("([五七])(?:言(?:(绝)句?|(律)诗?)?|(绝)句?|(律)诗?)")


class Effort(NamedTuple):
    drafts: int
    beams: int


EFFORTS = {"fast": Effort(1, 8), "default": Effort(3, 8), "best": Effort(8, 12)}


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


def _form_name(match: re.Match[str] | None) -> str | None:
    return match[1] + ("律" if "律" in match.groups() else "绝") if match else None


@dataclass(frozen=True)
class Request:
    """Use `Request.of`, which cleans and checks what people type."""

    words: str
    photo: bytes | None
    form: str
    seed: int | None
    effort: str

    @classmethod
    def of(
        cls,
        words: str | None = None,
        *,
        photo: Photo | None = None,
        form: str | None = None,
        seed: int | None = None,
        effort: str = "default",
    ) -> "Request":
        """With no `form`, it is the one that the words name, or else 七绝."""
        words = " ".join((words or "").split())
        if len(words) > MAX_THEME_CHARS:
            raise InputError(
                f"The theme is too long: {len(words)} characters; the limit is {MAX_THEME_CHARS}."
            )
        # Control and zero-width characters, and halves of a broken emoji.
        words = "".join(
            c for c in words if unicodedata.category(c) not in ("Cc", "Cf", "Cs")
        ).strip()
        if photo is None and not words:
            raise InputError("The theme is empty. Give a few words, such as 明月, or a photo.")
        if photo is None and all(unicodedata.category(char)[0] in "PZ" for char in words):
            raise InputError("The theme has only punctuation. Give a few words, such as 明月.")
        if form:
            name = _form_name(FORM_WORDS.fullmatch(normalise(form.strip()[:8])))
        else:
            name = _form_name(FORM_WORDS.search(normalise(words))) or DEFAULT_FORM
        if not name:
            raise InputError(f"The form must be one of {', '.join(FORMS)}.")
        if effort not in EFFORTS:
            raise InputError(f"The effort must be one of {', '.join(EFFORTS)}.")
        if seed is not None and seed < 0:
            raise InputError("The seed must be a whole number from 0 up.")
        return cls(words, None if photo is None else read_photo(photo), name, seed, effort)


def punctuate(lines: list[str]) -> list[str]:
    return [line + "，。"[number % 2] for number, line in enumerate(lines)]


@dataclass(frozen=True)
class Poem:
    title: str
    lines: list[str]  # without punctuation
    themes: list[str]  # what it is about, best first
    phrase: str  # the theme's phrase that the first line holds
    form: str
    seed: int  # give it again for the same poem

    def __str__(self) -> str:
        return "\n".join([f"《{self.title}》", *punctuate(self.lines)])
