"""The records that pass between a front end and a worker."""

import json
from dataclasses import dataclass
from enum import StrEnum

from poetcore.poem import Poem
from poetcore.request import Request
from poetcore.text import Text

WEB_SCOPE = "web"


class Status(StrEnum):
    QUEUED = "queued"
    DONE = "done"
    FAILED = "failed"


class Reason(StrEnum):
    """For a 👎."""

    OFF_TOPIC = "off_topic"
    UNREADABLE = "unreadable"
    DULL = "dull"


@dataclass(frozen=True)
class Destination:
    """Where in Telegram a reply goes."""

    chat_id: int
    message_id: int
    thread_id: int | None = None
    topic_id: int | None = None  # in a channel's direct messages


@dataclass(frozen=True)
class Origin:
    scope: str  # whose statistics it counts in, and who may vote: WEB_SCOPE or a chat's keyed hash
    channel: str  # "web", or the type of the chat
    author: str  # a keyed hash
    language: str = "en"
    card: bool = False
    from_photo: bool = False  # though the request may hold only its themes by now
    file_id: str = ""  # Telegram's handle on the photo, which outlasts our copy
    reply_to: Destination | None = None
    source: str = ""  # whose words or photo it uses, if not the author's; they can erase it too
    address: str = ""  # a web client's, as a keyed hash
    spoiler: bool = False  # the photo was sent covered
    download: bool = False  # no worker may take the job until a front end has fetched `file_id`

    @property
    def crowd(self) -> str:
        """Whose share of the queue it takes. A visitor can change cookies, but hardly address."""
        return self.address or self.scope


def request_as_json(request: Request) -> str:
    return json.dumps(request.as_dict(), ensure_ascii=False, separators=(",", ":"))


def input_kind(request: Request, origin: Origin) -> str:
    kinds = {
        "mend": request.mend,
        "rewrite": request.rewrite,
        "first_line": request.lines,
        "acrostic": request.acrostic,
        "photo": request.photo or origin.from_photo,
    }
    return next((kind for kind, applies in kinds.items() if applies), "words")


@dataclass(frozen=True)
class Job:
    id: str
    request: Request
    author: str
    card: bool
    attempt: int = 1
    waited: float = 0.0  # seconds of its deadline that had passed when it was claimed


@dataclass(frozen=True)
class Writer:
    """What answered a job."""

    bundle: str
    arm: str = ""  # in an experiment: its name, a slash, and A or B


@dataclass(frozen=True)
class Tally:
    up: int = 0
    down: int = 0


@dataclass(frozen=True)
class Outcome:
    """A job as it stands."""

    id: str
    request: Request  # without its photo
    origin: Origin
    status: Status
    poem: Poem | None
    pinyin: list[str]  # for each line
    error: Text | None
    votes: Tally

    @classmethod
    def from_fields(cls, id_: str, stored: dict[bytes, bytes]) -> "Outcome":
        fields = {name.decode(): value.decode() for name, value in stored.items()}
        return cls(
            id=id_,
            request=Request.from_dict(json.loads(fields["request"])),
            origin=Origin(
                scope=fields["scope"],
                channel=fields["channel"],
                author=fields["author"],
                language=fields["language"],
                card=fields["card"] == "1",
                from_photo=fields["from_photo"] == "1",
                file_id=fields["file_id"],
                source=fields["source"],
                spoiler="spoiler" in fields,
            ),
            status=Status(fields["status"]),
            poem=Poem.from_dict(json.loads(fields["poem"])) if "poem" in fields else None,
            pinyin=fields.get("pinyin", "").splitlines(),
            error=Text.from_json(json.loads(fields["error"])) if "error" in fields else None,
            votes=Tally(int(fields.get("up", 0)), int(fields.get("down", 0))),
        )


class BusyError(Exception):
    """The queue is full."""


class TooManyError(BusyError):
    """This sender's share of it is."""
