"""Reads settings from `.env` and the environment, and refuses a slip that would drop one.

A message names the line and never quotes it, as any part of it may be a secret.
"""

import codecs
import io
import os
import re
from collections.abc import Collection, Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple

from dotenv import dotenv_values
from dotenv.parser import Binding, parse_stream

from poetcore.errors import InputError

_FILE = Path(".env")
_PREFIX = "POETBOT_"
_ALIKE = 0.85  # REDIS_URI is this like REDIS_URL, and REDIS_PASSWORD is not
_COMMON = {"HOST", "PORT"}  # other programs use these, with no prefix
_QUOTES = "\"'`“”‘’「」＂＇"
# What Kubernetes sets for each service, such as one named poetbot or poetbot-redis.
_SERVICE_LINK = re.compile(
    r"\w+_(SERVICE_(HOST|PORT\w*)|PORT_\d+_(TCP|UDP|SCTP)\w*)=.*|\w+_PORT=(tcp|udp|sctp)://.*"
)


class Given(NamedTuple):
    value: str
    place: str  # how a message about it begins


def _misspelling(name: str, names: Collection[str], given: Collection[str]) -> str | None:
    """What is wrong with a name that is no setting. None if it can be another program's."""
    is_ours = re.sub(r"[\W_]", "", name).startswith(_PREFIX.rstrip("_"))
    candidates = names if is_ours else set(names) - set(given)
    if close := get_close_matches(name, candidates, 1, _ALIKE):
        return f"is not a setting. Did you mean {close[0]}?"
    return "is not a setting. docs/service.md lists them." if is_ours else None


def _shown(name: str) -> str:
    """With its = left out or mistyped, a name runs on into its value."""
    return name if re.fullmatch(r"[A-Za-z_]{1,28}", name) and name.isupper() else "the name"


def _file_text() -> str:
    try:
        data = _FILE.read_bytes()
    except OSError as error:
        # A folder of that name is someone's virtual environment.
        if os.path.lexists(_FILE) and not _FILE.is_dir():
            raise InputError(f"Cannot read {_FILE}: {error.strerror}.") from None
        return ""
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))  # as PowerShell writes
    try:
        return data.decode("utf-16" if is_wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = len((error.object[: error.start] + b".").splitlines())
        raise InputError(f"{_FILE}, line {line}: not UTF-8 text. Save the file as UTF-8.") from None


def _statements(text: str) -> Iterator[tuple[str, Binding]]:
    """Each with its place. The parser counts the blank lines before a statement as part of it."""
    for found in parse_stream(io.StringIO(text, newline=None)):
        if found.error or found.key is not None:
            source, line = found.original
            line += source.removesuffix(source.lstrip()).count("\n")
            yield f"{_FILE}, line {line}: ", found


def _slip(found: Binding, names: Collection[str], given: Collection[str]) -> str | None:
    if not found.key or found.value is None or not re.fullmatch(r"[\w.-]+", found.key, re.ASCII):
        return "write NAME=value, with a plain = and any quote closed, or begin the line with #."
    name, value = found.key.upper(), found.value
    if inner := re.search(rf"({'|'.join(names)})\s*=", value, re.IGNORECASE):
        return f"the value runs on into {inner[1].upper()}. Close its quote, or start a new line."
    if name not in names:
        if _PREFIX + name in set(names) - set(given) and name not in _COMMON:
            return f"{name} is not a setting. Did you mean {_PREFIX}{name}?"
        wrong = _misspelling(name, names, given)
        return wrong and f"{_shown(found.key)} {wrong}"
    is_quoted = found.original.string.partition("=")[2].lstrip().startswith(("'", '"'))
    if "\n" in value or (not is_quoted and value != value.strip(_QUOTES).lstrip("=＝")):
        return f"{name} has a stray quote or =. Only plain quotes, in a pair, may enclose a value."
    return None


def _from_file(names: Collection[str], elsewhere: Collection[str]) -> dict[str, Given]:
    statements = list(_statements(text := _file_text()))
    given = {*elsewhere, *((found.key or "").upper() for _, found in statements)}
    for place, found in statements:
        if slip := _slip(found, names, given):
            raise InputError(place + slip)
    written: dict[str, Given] = {}
    for place, (key, value, *_) in statements:
        name, stated = (key or "").upper(), Given(value or "", place)
        if name in names and written.setdefault(name, stated).value != stated.value:
            raise InputError(f"{place}{name} was already set to something else. Keep one.")
    values = dotenv_values(stream=io.StringIO(text, newline=None))
    expanded = {key.upper(): value or "" for key, value in values.items()}
    for name, (value, place) in written.items():
        if value and not expanded[name]:
            raise InputError(f"{place}{name} refers to a variable that is not set.")
    return {name: Given(expanded[name], place) for name, (_, place) in written.items()}


def read_variables(names: Collection[str]) -> dict[str, Given]:
    """Those of `names` that have a value. The environment overrides the file."""
    variables = {
        name.upper(): value
        for name, value in os.environ.items()
        if not _SERVICE_LINK.fullmatch(f"{name}={value}")
    }
    settings = _from_file(names, variables)
    for name, value in variables.items():
        if name in names:
            if value:
                settings[name] = Given(value, "")
        elif wrong := _misspelling(name, names, {*variables, *settings}):
            start = re.split(r"[^A-Z_]", name)[0]
            shown = name if start == name else f"a name that begins {start or name[0]!r}"
            raise InputError(f"In the environment, {shown} {wrong}")
    return {name: given for name, given in settings.items() if given.value}
