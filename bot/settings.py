"""A front end's settings, from the environment or `.env`."""

import hmac
import re
from urllib.parse import parse_qs, unquote, urlsplit

from pydantic import Field, HttpUrl, IPvAnyNetwork, SecretStr, ValidationError, field_validator

from bot.environment import read_variables
from poetcore.errors import InputError
from poetcore.poem import LLM
from worker.settings import WorkerSettings
from worker.store.layout import MAX_OPEN_JOBS

WEBHOOK_PATH = "/telegram"


class Settings(WorkerSettings):
    telegram_bot_token: SecretStr | None = None
    telegram_api_url: HttpUrl = Field(
        default=HttpUrl("https://api.telegram.org"), alias="POETBOT_TELEGRAM_API_URL"
    )
    webhook_url: HttpUrl | None = Field(default=None, alias="POETBOT_WEBHOOK_URL")
    send_speed: float = Field(default=1, gt=0, alias="POETBOT_SEND_SPEED")
    queue_limit: int = Field(default=MAX_OPEN_JOBS, ge=1, alias="POETBOT_QUEUE_LIMIT")
    rewrite_minutes: float = Field(default=60, gt=0, alias="POETBOT_REWRITE_MINUTES")
    web_poems: int = Field(default=100_000, ge=0, alias="POETBOT_WEB_POEMS")
    address_poems: int = Field(default=600, ge=0, alias="POETBOT_ADDRESS_POEMS")
    address_visitors: int = Field(default=4, ge=0, alias="POETBOT_ADDRESS_VISITORS")
    behind_proxy: bool | None = Field(default=None, alias="POETBOT_BEHIND_PROXY")
    proxies: tuple[IPvAnyNetwork, ...] = Field(default=(), alias="POETBOT_PROXIES")
    hosts: frozenset[str] = Field(default=frozenset(), alias="POETBOT_HOSTS")
    host: str = Field(default="127.0.0.1", alias="POETBOT_HOST")
    port: int = Field(default=8080, ge=0, le=65535, alias="POETBOT_PORT")
    admin_token: SecretStr | None = Field(default=None, alias="POETBOT_ADMIN_TOKEN")
    chats: frozenset[int] = Field(default=frozenset(), alias="POETBOT_CHATS")

    @field_validator("chats", "hosts", "proxies", mode="before")
    @classmethod
    def _split(cls, listed: object) -> object:
        if not isinstance(listed, str):
            return listed
        # With no id in it, it must fail: an empty list would open the bot to everyone.
        return re.findall(r"[^\s,，;\[\]]+", listed) or [listed]

    @field_validator("hosts")
    @classmethod
    def _as_browsers_send(cls, hosts: frozenset[str]) -> frozenset[str]:
        """Each may be given with a scheme or a port, in capitals, or in Chinese."""
        if any("*" in host for host in hosts):
            raise ValueError("name each host, with no *")
        urls = (HttpUrl(host if "://" in host else f"http://{host}") for host in hosts)
        return frozenset(str(url.host).removesuffix(".") for url in urls)

    @field_validator("admin_token", "telegram_bot_token", mode="before")
    @classmethod
    def _trimmed(cls, token: str | None) -> str | None:
        return (token or "").strip() or None

    @classmethod
    def read(cls) -> "Settings":
        """From the environment, or else from `.env`."""
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        given = read_variables([key.upper() for key in keys])
        try:
            settings = cls.model_validate(
                {key: given[key.upper()].value for key in keys if key.upper() in given}
            )
        except ValidationError as error:
            # Not pydantic's own text, which repeats the value, and that may be a secret.
            wrong = {str(found["loc"][0]).upper(): found["msg"] for found in error.errors()}
            causes = (
                f"{given[name].place}{name}: {cause.rstrip('.')}" for name, cause in wrong.items()
            )
            raise InputError("; ".join(causes) + ".") from None
        arm_b = settings.bundle_b or settings.effort_b or settings.writer_b
        if bool(settings.experiment) != bool(arm_b):
            raise InputError(
                "An experiment needs POETBOT_EXPERIMENT, and POETBOT_BUNDLE_B, POETBOT_EFFORT_B "
                "or POETBOT_WRITER_B."
            )
        if LLM in settings.writers and not settings.llm_url:
            raise InputError("The writer llm needs POETBOT_LLM_URL.")
        if settings.webhook_url and not settings.bot_token:
            raise InputError("POETBOT_WEBHOOK_URL needs TELEGRAM_BOT_TOKEN.")
        return settings

    @property
    def bot_token(self) -> str:
        return self.telegram_bot_token.get_secret_value() if self.telegram_bot_token else ""

    @property
    def webhook_address(self) -> str:
        """The setting may be the site's address, or the webhook's own."""
        site = str(self.webhook_url or "").rstrip("/").removesuffix(WEBHOOK_PATH)
        return site and site + WEBHOOK_PATH

    @property
    def public_hosts(self) -> frozenset[str]:
        """The names that the operator has given the site."""
        return self.hosts | ({str(self.webhook_url.host)} if self.webhook_url else set())

    @property
    def webhook_secret(self) -> str:
        """The same on every front end, and it gives nothing away about the token."""
        return hmac.new(self.bot_token.encode(), b"webhook", "sha256").hexdigest()

    @property
    def secrets(self) -> list[str]:
        """Of the token, what follows the bot's id, to be found however the colon is escaped."""
        store = urlsplit(self.redis_url.get_secret_value() if self.redis_url else "")
        options = parse_qs(store.query)
        return [
            self.bot_token.rpartition(":")[2],
            self.webhook_secret,
            self.llm_key.get_secret_value(),
            self.admin_token.get_secret_value() if self.admin_token else "",
            f":{unquote(store.password)}@" if store.password else "",
            *options.get("password", []),
            *options.get("ssl_password", []),
        ]
