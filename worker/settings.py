"""The settings that workers and front ends share. `bot.settings.Settings.read` reads them."""

import hashlib
import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote, urlsplit

from platformdirs import user_data_path
from pydantic import (
    BaseModel,
    ConfigDict,
    DirectoryPath,
    Field,
    FilePath,
    Json,
    SecretStr,
    field_validator,
)
from redis.connection import ConnectionPool
from redis.exceptions import OutOfMemoryError, RedisError

from poetcore.bundle import Bundle
from poetcore.cards import DEFAULT_FONT
from poetcore.errors import InputError
from poetcore.llm.server import DEFAULT_SECONDS, Server, require_key, require_url
from poetcore.poem import BUNDLE, LLM
from worker.store.folder import why_redis_stopped
from worker.store.sharing import Shared

EffortName = Literal["fast", "default", "best"]
WriterName = Literal["bundle", "llm"]
_MAX_SOCKET_PATH = 100  # bytes; the kernel allows few more


class WorkerSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    redis_url: SecretStr | None = None
    given_data_dir: Path | None = Field(default=None, alias="POETBOT_DATA_DIR")
    bundle: DirectoryPath | None = Field(default=None, alias="POETBOT_BUNDLE")
    lexicon: FilePath | None = Field(default=None, alias="POETBOT_LEXICON")
    blocklist: FilePath | None = Field(default=None, alias="POETBOT_BLOCKLIST")
    font: str = Field(default=DEFAULT_FONT, alias="POETBOT_FONT")
    effort: EffortName = Field(default="default", alias="POETBOT_EFFORT")
    experiment: str = Field(default="", pattern=r"^[\w.-]{0,40}$", alias="POETBOT_EXPERIMENT")
    bundle_b: DirectoryPath | None = Field(default=None, alias="POETBOT_BUNDLE_B")
    effort_b: EffortName | None = Field(default=None, alias="POETBOT_EFFORT_B")
    share_b: float = Field(default=0.5, ge=0, le=1, alias="POETBOT_SHARE_B")
    concurrency: int = Field(default=1, ge=1, alias="POETBOT_CONCURRENCY")
    heartbeat_file: Path | None = Field(default=None, alias="POETBOT_HEARTBEAT_FILE")
    writer: WriterName | None = Field(default=None, alias="POETBOT_WRITER")
    writer_b: WriterName | None = Field(default=None, alias="POETBOT_WRITER_B")
    llm_url: str = Field(default="", alias="POETBOT_LLM_URL")
    llm_model: str = Field(default="", alias="POETBOT_LLM_MODEL")
    llm_key: SecretStr = Field(default=SecretStr(""), alias="POETBOT_LLM_KEY")
    llm_grammar: Literal["", "llama.cpp", "vllm", "sglang"] = Field(
        default="", alias="POETBOT_LLM_GRAMMAR"
    )
    llm_timeout: float = Field(default=DEFAULT_SECONDS, gt=0, le=90, alias="POETBOT_LLM_TIMEOUT")
    llm_photos: bool = Field(default=False, alias="POETBOT_LLM_PHOTOS")
    llm_options: Json[dict[str, Any]] = Field(default={}, alias="POETBOT_LLM_OPTIONS")
    llm_daily_calls: int = Field(default=1000, ge=0, alias="POETBOT_LLM_DAILY_CALLS")
    llm_at_once: int = Field(default=100, ge=1, alias="POETBOT_LLM_AT_ONCE")

    @field_validator("llm_url")
    @classmethod
    def _plain_url(cls, url: str) -> str:
        return url and require_url(url)

    @field_validator("llm_key")
    @classmethod
    def _plain_key(cls, key: SecretStr) -> SecretStr:
        return SecretStr(require_key(key.get_secret_value()))

    @field_validator("given_data_dir", "bundle", "bundle_b", "lexicon", "blocklist", mode="before")
    @classmethod
    def _absolute(cls, path: str | Path | None) -> Path | None:
        try:
            return Path(path).expanduser().resolve() if path else None
        except RuntimeError:
            raise ValueError("~ stands for no home folder here, so give the whole path") from None

    @field_validator("redis_url")
    @classmethod
    def _usable(cls, url: SecretStr | None) -> SecretStr | None:
        """The client's own messages are not shown, as they can quote the password."""
        if not url:
            return None
        try:
            pool = ConnectionPool.from_url(url.get_secret_value())
            parts = urlsplit(url.get_secret_value())
            if parts.fragment or (
                parts.scheme != "unix" and not re.fullmatch(r"/?\d*/?", parts.path)
            ):
                raise ValueError  # the client would ignore that part, and use database 0
            pool.make_connection()  # which checks the options, and does not connect
        except ValueError:
            raise ValueError(
                "it must be a redis://, rediss:// or unix:// URL, with its password "
                "percent-encoded, and a number for its database and other numeric options"
            ) from None
        except (TypeError, AttributeError, RedisError):
            raise ValueError(
                "redis-py does not take one of the options after its ?. Those that begin ssl_ "
                "need rediss://"
            ) from None
        if pool.connection_kwargs.get("decode_responses"):
            raise ValueError("photos are not text, so leave out decode_responses")
        return url

    @property
    def writers(self) -> list[str]:
        """The writer of each arm. Without an experiment there is one."""
        first = self.writer or (LLM if self.llm_url else BUNDLE)
        return [first, self.writer_b or first] if self.experiment else [first]

    @property
    def llm_server(self) -> Server | None:
        """The large model, if any arm uses it."""
        if LLM not in self.writers:
            return None
        named = self.llm_url, self.llm_model, self.llm_key.get_secret_value(), self.llm_grammar
        return Server(*named, self.llm_timeout, self.llm_photos, self.llm_options)

    @property
    def shared(self) -> Shared:
        if LLM not in self.writers:
            return Shared.NOTHING
        return Shared.PHOTOS if self.llm_photos else Shared.WORDS

    @property
    def data_dir(self) -> Path:
        """Found only when it is needed, since a container's user may have no home."""
        with suppress(RuntimeError):
            if (folder := self.given_data_dir or user_data_path("poetbot")).is_absolute():
                return folder
        raise InputError("This user has no home folder. Set POETBOT_DATA_DIR or REDIS_URL.")

    def check_model(self) -> Bundle:
        """A pool child that cannot load its model could only say so in the log, again and again."""
        from poetcore.blocklist import Blocklist
        from poetcore.themes.lexicon import Lexicon

        bundles = [
            Bundle.open(self.bundle),
            *([Bundle.open(self.bundle_b)] if self.bundle_b else []),
        ]
        for bundle in bundles:
            for name in bundle.names:
                bundle.file(name)
        if self.lexicon:
            Lexicon.read_shixuehanying(self.lexicon)
        if self.blocklist:
            Blocklist.read(self.blocklist)
        return bundles[0]

    def redis_trouble(self, error: Exception) -> str:
        if isinstance(error, OutOfMemoryError):
            return "Redis is full. Raise its maxmemory, or export and delete poems."
        if not self.redis_url and (cause := why_redis_stopped(self.data_dir)):
            return cause
        hint = "Check REDIS_URL." if self.redis_url else "Is `poetbot serve` running?"
        return f"Redis does not answer ({error}) {hint}"

    @property
    def private_socket(self) -> Path:
        """Where the Redis of `poetbot serve` listens."""
        path = self.data_dir / "redis.sock"
        if len(os.fsencode(path)) <= _MAX_SOCKET_PATH:
            return path
        digest = hashlib.sha256(os.fsencode(path)).hexdigest()[:16]
        return Path(tempfile.gettempdir(), f"poetbot-{digest}", path.name)

    @property
    def store_url(self) -> str:
        if self.redis_url:
            return self.redis_url.get_secret_value()
        return f"unix://{quote(str(self.private_socket))}"
