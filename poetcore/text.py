"""Messages for people, in a form that a front end can put into another language."""

from collections.abc import Sequence
from typing import Any, Self


class Text(str):
    """An English message that remembers its template and the values that filled it.

    A message with nothing to fill in can stay a plain string: it is its own template.
    """

    template: str
    values: dict[str, Any]

    def __new__(cls, template: str, **values: Any) -> Self:
        text = super().__new__(cls, template.format(**values) if values else template)
        text.template, text.values = template, values
        return text

    @classmethod
    def of(cls, message: str | Exception) -> "Text":
        message = message.args[0] if isinstance(message, Exception) else message
        return message if isinstance(message, Text) else cls(str(message))

    def as_json(self) -> dict[str, Any]:
        values = {k: v.as_json() if isinstance(v, Text) else v for k, v in self.values.items()}
        return {"template": self.template, "values": values}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> "Text":
        values = stored.get("values", {}).items()
        filled = {k: cls.from_json(v) if isinstance(v, dict) else v for k, v in values}
        return cls(stored["template"], **filled)


def listed(parts: Sequence[str]) -> str:
    if len(parts) < 2:
        return parts[0] if parts else ""
    return Text("{first}, {rest}", first=parts[0], rest=listed(parts[1:]))
