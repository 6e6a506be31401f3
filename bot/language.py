"""Puts a message into the user's language. English is the source, and the catalogue has Chinese."""

import tomllib
from functools import cache
from pathlib import Path

from poetcore.text import Text

CHINESE, ENGLISH = "zh", "en"


@cache
def catalogue() -> dict[str, str]:
    return tomllib.loads(Path(__file__).with_name("catalogue.toml").read_text(encoding="utf-8"))


def language_of(tag: str) -> str:
    """From a language tag, or an Accept-Language header, whose first is the preferred one."""
    return CHINESE if tag.strip().lower().startswith(("zh", "yue")) else ENGLISH


def translate(message: str | Exception, language: str) -> str:
    """What a user wrote is only ever a value in a message, and is left as it is."""
    text = Text.of(message)
    if language != CHINESE or text.template not in catalogue():
        return str(text)
    values = {
        k: translate(v, language) if isinstance(v, Text) else v for k, v in text.values.items()
    }
    return catalogue()[text.template].format(**values)


def translate_rows(rows: list[str], language: str) -> str:
    return "\n".join(translate(row, language) for row in rows)
