"""The records that pass between a front end and a worker."""

from dataclasses import dataclass
from enum import StrEnum

from poetcore.poem import Poem
from poetcore.request import Request

WEB_SCOPE = "web"


class Status(StrEnum):
    QUEUED = "queued"
    DONE = "done"
    FAILED = "failed"


@dataclass(frozen=True)
class Destination:
    """Where in Telegram a reply goes."""

    chat_id: int
    message_id: int
    thread_id: int | None = None


@dataclass(frozen=True)
class Origin:
    scope: str  # whose statistics it counts in, and who may vote: WEB_SCOPE or a chat's keyed hash
    channel: str  # "web", or the type of the chat
    author: str = ""  # a keyed hash
    file_id: str = ""  # Telegram's handle on the photo, which outlasts our copy
    reply_to: Destination | None = None


@dataclass(frozen=True)
class Job:
    id: str
    request: Request


@dataclass(frozen=True)
class Tally:
    up: int = 0
    down: int = 0


@dataclass(frozen=True)
class Outcome:
    """A job as it stands."""

    id: str
    scope: str
    status: Status
    poem: Poem | None
    error: str | None
    votes: Tally


@dataclass(frozen=True)
class Statistics:
    poems: int = 0
    failed: int = 0
    up: int = 0
    down: int = 0

    @property
    def votes(self) -> int:
        return self.up + self.down

    @property
    def satisfaction(self) -> float | None:
        """The share of votes that are 👍; None with no votes."""
        return self.up / self.votes if self.votes else None

    def as_dict(self) -> dict[str, float | None]:
        return vars(self) | {"votes": self.votes, "satisfaction": self.satisfaction}


class BusyError(Exception):
    """The queue is full."""
