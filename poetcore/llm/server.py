"""Which large model to call and how, and what a call can come to."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from poetcore.errors import InputError

GRAMMAR_SERVERS = ("llama.cpp", "vllm", "sglang")
DEFAULT_SECONDS = 45.0

Message = dict[str, Any]


class Cause(StrEnum):
    """Why the bundle wrote a poem that a large model was to write."""

    TIMEOUT = "timeout"
    UNREACHABLE = "unreachable"
    OVERLOADED = "overloaded"  # 429 or 503
    SERVER_ERROR = "server_error"
    DENIED = "denied"  # the key, the address or the model's name is wrong
    REJECTED = "rejected"  # the endpoint does not take this request
    REFUSED = "refused"  # by the model or its filter
    NONSENSE = "nonsense"  # the answer holds no poem
    FAULTY = "faulty"  # the poem broke a rule, and could not be mended
    PAUSED = "paused"  # after failures, the endpoint is left alone for a time
    CAP = "cap"  # the day's calls are spent
    SKIPPED = "skipped"  # the request was given no time to wait for it


class Call(NamedTuple):
    messages: list[Message]
    grammar: str = ""
    seed: int = 0


class Reply(NamedTuple):
    text: str = ""
    failure: Cause | None = None
    detail: str = ""  # of a failure. It never quotes the endpoint, which may repeat the key.
    is_cut_off: bool = False
    prompt_tokens: int = 0
    completion_tokens: int = 0
    retry_after: float = 0.0  # seconds


def require_url(url: str) -> str:
    """The message does not quote the address, as it may hold a key."""
    try:
        parts = urlsplit(url := url.strip())
        is_usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_usable = False
    if not is_usable or re.search(r"[@?#\s]", url):
        raise InputError(
            "The large model's address must be like http://127.0.0.1:8000/v1, with no key, "
            "password or query in it."
        )
    return url.rstrip("/").removesuffix("/chat/completions")


def require_key(key: str) -> str:
    """An HTTP library would quote a bad header in its error."""
    if not re.fullmatch(r"[!-~]*", key := key.strip()):
        raise InputError("The large model's key may hold only ASCII characters, and no spaces.")
    return key


@dataclass
class Server:
    """An OpenAI-compatible endpoint."""

    url: str
    model: str = ""
    key: str = field(default="", repr=False)
    grammar: str = ""  # one of GRAMMAR_SERVERS, if it is to be sent the metre
    seconds: float = DEFAULT_SECONDS  # for all of a request's calls
    photos: bool = False  # whether it is sent the photo itself
    options: Mapping[str, Any] = field(default_factory=dict)  # more fields for each call's body

    def __post_init__(self) -> None:
        self.url, self.key = require_url(self.url), require_key(self.key)
        if self.grammar and self.grammar not in GRAMMAR_SERVERS:
            raise InputError("The server that takes a grammar must be llama.cpp, vllm or sglang.")
        if not self.seconds > 0:
            raise InputError("The time to wait for the large model must be above 0 seconds.")
