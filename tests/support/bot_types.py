"""The types and limits that Telegram publishes for its Bot API."""

import json
import re

from tests.support.shared import SHARED

_SPEC_FILE = SHARED / "telegram-bot-api.json"
_SPEC = json.loads(_SPEC_FILE.read_bytes()) if _SPEC_FILE.exists() else None
_SCALARS = {
    "String": str,
    "Integer": int,
    "Boolean": bool,
    "Float": int | float,
    "InputFile": bytes,
}


def _is_a(value, kind):
    if kind in _SCALARS:
        return isinstance(value, _SCALARS[kind])
    if kind.startswith("Array of "):
        inner = kind.removeprefix("Array of ")
        return isinstance(value, list) and all(_is_a(item, inner) for item in value)
    described = _SPEC["types"][kind]
    if "subtypes" in described:
        return any(_is_a(value, subtype) for subtype in described["subtypes"])
    return isinstance(value, dict) and not _wrong_fields(value, described)


def _wrong_fields(values, described):
    fields = {entry["name"]: entry for entry in described.get("fields", [])}
    missing = [name for name, entry in fields.items() if entry["required"] and name not in values]
    return missing + [
        name
        for name, value in values.items()
        if name not in fields or not any(_is_a(value, kind) for kind in fields[name]["types"])
    ]


def violations(method, parameters):
    """What Telegram would refuse in this call."""
    found = []
    if _SPEC:
        found += _wrong_fields(parameters, _SPEC["methods"][method])
    low, high = {"sendMessage": (1, 4096), "answerCallbackQuery": (0, 200)}.get(method, (0, 0))
    if not low <= len(parameters.get("text", "").encode("utf-16-le")) // 2 <= high:
        found.append("text length")
    if len(parameters.get("caption", "").encode("utf-16-le")) // 2 > 1024:
        found.append("caption length")
    for row in parameters.get("reply_markup", {}).get("inline_keyboard", []):
        found += [
            "callback_data" for key in row if not 1 <= len(key["callback_data"].encode()) <= 64
        ]
    for command in parameters.get("commands", []):
        if not (1 <= len(command["command"]) <= 32 and 1 <= len(command["description"]) <= 256):
            found.append("command length")
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,256}", parameters.get("secret_token", "unset")):
        found.append("secret_token")
    return found


def is_update(value):
    return not _SPEC or _is_a(value, "Update")
