"""Rhyme books and groups, by the names that people give them."""

from poetcore.errors import InputError
from poetcore.prosody.rhymes import RhymeBook
from poetcore.script import normalise
from poetcore.text import Text

PINGSHUI, XINYUN = "平水韵", "中华新韵"
DEFAULT_BOOK = PINGSHUI
_BOOKS = dict.fromkeys([PINGSHUI, "平水", "pingshui"], PINGSHUI)
_BOOKS |= dict.fromkeys([XINYUN, "新韵", "xinyun"], XINYUN)


def book_named(name: str) -> str | None:
    return _BOOKS.get(normalise(name[:40]).strip().lower())


def require_book(name: str) -> str:
    if book := book_named(name):
        return book
    raise InputError("The rhyme book must be 平水韵 (pingshui) or 中华新韵 (xinyun).")


def group_named(book: RhymeBook, name: str) -> str:
    """A level group by its name (尤, 十一尤, 下平十一尤韵), or by a character that rhymes in it."""
    name = name.removesuffix("韵") or name
    if book.group_names.get(name[-1], "").endswith(name):
        return name[-1]
    groups = book.usual.groups.get(name) or book.listed.groups.get(name, "")
    if len(groups) == 1:
        return groups
    if groups:
        choices = "、".join(book.group_names[group] for group in groups)
        raise InputError(Text("{char} rhymes in {groups}. Name one.", char=name, groups=choices))
    message = "{char} is no level rhyme in {book}. Its groups are {groups}."
    raise InputError(Text(message, char=name[:8], book=book.name, groups="".join(book.group_names)))
