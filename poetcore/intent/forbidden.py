"""The words that a poem may not hold, given its occasion and whom it is for."""

import json
import tomllib
from dataclasses import dataclass
from typing import Any

from poetcore.bundle import FORBIDDEN_WORDS, MARKER_WORDS, Bundle
from poetcore.intent.occasion import Intent


@dataclass(frozen=True)
class ForbiddenWords:
    """Sets of words, each with the occasions and recipients that rule it out."""

    sets: list[dict[str, Any]]
    markers: dict[str, str]  # by group of requests, the words that mark a poem for another group

    @classmethod
    def load(cls, bundle: Bundle) -> "ForbiddenWords":
        sets = tomllib.loads(bundle.file(FORBIDDEN_WORDS).read_text(encoding="utf-8"))
        return cls(list(sets.values()), json.loads(bundle.file(MARKER_WORDS).read_bytes()))

    def choose(self, intent: Intent, asked: str, heads: str = "") -> list[str]:
        """`asked` is the request's words and themes, which may call for a word.

        `heads` are the characters of its acrostic.
        """
        markers = " ".join(self.markers.get(group, "") for group in intent.groups).split()
        forbidden = [word for word in markers if word not in asked]
        for own in self.sets:
            words = own["words"].split()
            if own.get("after_heads"):
                words = [word for word in words if word[0] in heads] if heads else []
            applies = (
                intent.occasion in own.get("occasions", [intent.occasion])
                and intent.situation in own.get("situations", [intent.situation])
                and intent.recipient in own.get("recipients", [intent.recipient])
                and intent.recipient not in own.get("not_for", [])
                and not any(sign in asked for sign in own.get("unless", "").split())
            )
            if applies:
                forbidden += [word for word in words if own.get("always") or word not in asked]
        return forbidden
