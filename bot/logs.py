"""Logging that cannot show a secret. Telegram's library puts the token in URLs and errors."""

import logging
from urllib.parse import quote


class _Redacting(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")
        self.secrets: frozenset[str] = frozenset()

    def format(self, record: logging.LogRecord) -> str:
        text = super().format(record)
        for secret in self.secrets:
            text = text.replace(secret, "[secret]")
        return text


def hide(*secrets: str) -> None:
    """Keep these out of the log from now on."""
    for handler in logging.getLogger().handlers:
        if isinstance(handler.formatter, _Redacting):
            escaped = (quote(secret, ":@") for secret in secrets)
            handler.formatter.secrets |= {*secrets, *escaped} - {""}


def set_up_logging(secrets: list[str], verbose: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Redacting())
    logging.basicConfig(level=logging.DEBUG if verbose else logging.WARNING, handlers=[handler])
    hide(*secrets)
    for ours in ("bot", "worker", "poetcore"):
        logging.getLogger(ours).setLevel(logging.DEBUG if verbose else logging.INFO)
    logging.captureWarnings(True)
