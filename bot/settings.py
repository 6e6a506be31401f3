"""A front end's settings, from the environment or `.env`."""

from pydantic import Field, HttpUrl, SecretStr, ValidationError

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

    @classmethod
    def read(cls) -> "Settings":
        try:
            return cls()
        except ValidationError as error:
            # Not pydantic's own text, which repeats the value, and that may be a secret.
            wrong = [f"{str(found['loc'][0]).upper()}: {found['msg']}" for found in error.errors()]
            raise InputError("; ".join(wrong)) from None
        except UnicodeDecodeError:
            raise InputError("The .env file is not UTF-8 text.") from None

    @property
    def bot_token(self) -> str:
        return self.telegram_bot_token.get_secret_value().strip() if self.telegram_bot_token else ""
