"""A front end's settings, from the environment or `.env`."""

import re
from typing import Annotated

from pydantic import Field, HttpUrl, SecretStr, ValidationError, field_validator
from pydantic_settings import NoDecode

from poetcore.errors import InputError
from worker.settings import WorkerSettings


class Settings(WorkerSettings):
    telegram_bot_token: SecretStr | None = None
    telegram_api_url: HttpUrl = Field(
        default=HttpUrl("https://api.telegram.org"), alias="POETBOT_TELEGRAM_API_URL"
    )
    host: str = Field(default="127.0.0.1", alias="POETBOT_HOST")
    port: int = Field(default=8080, ge=0, le=65535, alias="POETBOT_PORT")
    admin_token: SecretStr | None = Field(default=None, alias="POETBOT_ADMIN_TOKEN")
    chats: Annotated[frozenset[int], NoDecode] = Field(default=frozenset(), alias="POETBOT_CHATS")

    @field_validator("chats", mode="before")
    @classmethod
    def _split(cls, listed: object) -> object:
        if not isinstance(listed, str):
            return listed
        # With no id in it, it must fail: an empty list would open the bot to everyone.
        return re.findall(r"[^\s,，;\[\]]+", listed) or [listed]

    @classmethod
    def read(cls) -> "Settings":
        try:
            settings = cls()
        except ValidationError as error:
            # Not pydantic's own text, which repeats the value, and that may be a secret.
            wrong = [f"{str(found['loc'][0]).upper()}: {found['msg']}" for found in error.errors()]
            raise InputError("; ".join(wrong)) from None
        except UnicodeDecodeError:
            raise InputError("The .env file is not UTF-8 text.") from None
        if bool(settings.experiment) != bool(settings.bundle_b or settings.effort_b):
            raise InputError(
                "An experiment needs POETBOT_EXPERIMENT, and POETBOT_BUNDLE_B or POETBOT_EFFORT_B."
            )
        return settings

    @property
    def bot_token(self) -> str:
        return self.telegram_bot_token.get_secret_value().strip() if self.telegram_bot_token else ""
