"""Writes, checks and segments classical Chinese regulated verse."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from poetcore.errors import InputError, ModelUnavailableError
    from poetcore.poem import Poem
    from poetcore.poet import Poet
    from poetcore.reading.reader import check, segment
    from poetcore.request import Request

__all__ = ["InputError", "ModelUnavailableError", "Poem", "Poet", "Request", "check", "segment"]

# Imported on first use, so that checking a poem or serving a page never loads torch.
_HOMES = {
    "InputError": "errors",
    "ModelUnavailableError": "errors",
    "Poem": "poem",
    "Poet": "poet",
    "Request": "request",
    "check": "reading.reader",
    "segment": "reading.reader",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'poetcore' has no attribute {name!r}")
    return getattr(import_module(f"poetcore.{_HOMES[name]}"), name)
