"""The names of the keys. docs/redis.md says what each holds."""

from typing import Any

from poetcore.errors import InputError

VERSION = 1

LAYOUT = "poetbot:layout"
SECRET = "poetbot:secret"
ADMIN_TOKEN = "poetbot:admin-token"
POEM = "poetbot:poem:"
PHOTO = "poetbot:photo:"
CARD = "poetbot:card:"
CARDS = "poetbot:cards"
VOTES = "poetbot:votes:"
ASKED = "poetbot:asked:"
FAILED = "poetbot:failed:"
VOTED = "poetbot:voted:"
TOP = "poetbot:top:"
CHAT = "poetbot:chat:"
ONCE = "poetbot:once:"
OWED = "poetbot:owed:"
SENT = "poetbot:sent:"
TOTALS = "poetbot:totals"
STATS = "poetbot:stats:"
VOTERS = "poetbot:voters:"
VALUES = "poetbot:values:"
DUE = "poetbot:due"
DOWNLOADS = "poetbot:downloads"
OPEN = "poetbot:open"
PHOTO_BYTES = "poetbot:photo-bytes"
FINISHED = "poetbot:finished"
OUTBOX = "poetbot:outbox"
WORKERS = "poetbot:workers"
LOADING = "poetbot:loading"
SHARED = "poetbot:shared"
UNERASED = "poetbot:unerased"
CALLS = "poetbot:llm"
CLOCK = "poetbot:clock"
TASKS = "poetbot:tasks"  # Celery's queue

EVERYTHING = "all"  # the cell of counters that every job is in
# A job is also in one cell for its value of each of these fields, and in one for its scope.
DIMENSIONS = ("day", "input", "form", "theme", "channel", "writer", "bundle", "arm")
DAY_SECONDS = 24 * 3600
FAILED_SECONDS = 2 * DAY_SECONDS
CARD_SECONDS = 300
DEADLINE_SECONDS = 120  # for a job
MAX_OPEN_JOBS = 500  # by default
MOST_CARDS = 1000
FULL_SHARE = 0.9  # of Redis's maxmemory. The rest is for the jobs that are already accepted.
# In Telegram, how many answers a person and a chat may be waiting for, and still ask for a poem.
PERSON_SHARE, CHAT_SHARE = 10, 30

# A read that blocks must do so for less than this.
CONNECTION: dict[str, Any] = {"socket_timeout": 3, "socket_connect_timeout": 3}


def require_version(stored: bytes | None) -> None:
    if stored is not None and stored != str(VERSION).encode():
        raise InputError(
            f"Redis holds layout {stored.decode()}, and this release reads layout {VERSION}. "
            "Upgrade poetbot."
        )
