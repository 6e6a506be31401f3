"""The user's own characters, which a poem must keep: an acrostic, a first line or a whole poem."""

import re
import unicodedata

from poetcore.errors import InputError
from poetcore.prosody.forms import FORM_BY_SHAPE, MAX_LINES, Form
from poetcore.reading.pasted import read_poem, read_verse
from poetcore.script import HAN, normalise
from poetcore.text import Text


def only_punctuation(text: str) -> bool:
    return all(unicodedata.category(char)[0] in "PZ" for char in text)


def read_acrostic(text: str) -> str:
    heads = "".join(c for c in unicodedata.normalize("NFKC", text) if not only_punctuation(c))
    if others := re.sub(f"[{HAN}]", "", heads):
        raise InputError(
            Text("An acrostic takes Chinese characters only, not {others}.", others=others[:8])
        )
    if not 2 <= len(heads) <= MAX_LINES:
        raise InputError(
            Text("An acrostic has 2 to 8 characters; this has {count}.", count=len(heads))
        )
    return heads


def read_own_lines(first_line: str, poem: str, rewrite: int | None) -> list[str]:
    if bool(poem) != (rewrite is not None) or (poem and first_line):
        raise InputError("To rewrite a line, give the poem and the line's number.")
    lines = read_poem(poem) if poem else read_verse(first_line) if first_line else []
    if first_line and lines[1:]:
        raise InputError("Give one line to continue, of 5 or 7 characters.")
    if rewrite is not None and not 1 <= rewrite <= len(lines):
        raise InputError(
            Text("The line to rewrite must be a number from 1 to {last}.", last=len(lines))
        )
    if re.search(f"[^{HAN}]", "".join(lines)):
        raise InputError("The text has a gap, marked □ or 〇. Fill it in first.")
    return lines


def nearest_form(usual: Form, lines: list[str], acrostic: str) -> Form:
    """The usual form, changed as little as the user's characters need."""
    length = len(lines) if lines[1:] else 8 if len(acrostic) > 4 else usual.lines
    return FORM_BY_SHAPE[length, len(lines[0]) if lines else usual.width]


def require_fit(form: Form, lines: list[str], acrostic: str) -> None:
    if len(acrostic) > form.lines:
        message = "A {form} has 4 lines, too few for {acrostic}. Choose 五律 or 七律."
        raise InputError(Text(message, form=form.name, acrostic=acrostic))
    if nearest_form(form, lines, acrostic) != form:
        message = "A {form} has {lines} lines of {width} characters, which does not fit your text."
        raise InputError(Text(message, form=form.name, lines=form.lines, width=form.width))
    if any(normalise(line[0]) != normalise(h) for line, h in zip(lines, acrostic, strict=False)):
        raise InputError("Your text does not begin as the acrostic does.")
