"""Logging that cannot show the bot's token, which Telegram's library puts in URLs and errors."""

import logging
from urllib.parse import quote


class _Redacting(logging.Formatter):
    def __init__(self, token: str) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")
        # The part after the bot's id, so that it is found however the colon is escaped.
        secret = token.rpartition(":")[2]
        self._secrets = {secret, quote(secret)} - {""}

    def format(self, record: logging.LogRecord) -> str:
        text = super().format(record)
        for secret in self._secrets:
            text = text.replace(secret, "[token]")
        return text


def set_up_logging(token: str, verbose: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Redacting(token))
    logging.basicConfig(level=logging.DEBUG if verbose else logging.WARNING, handlers=[handler])
    for ours in ("bot", "worker", "poetcore"):
        logging.getLogger(ours).setLevel(logging.DEBUG if verbose else logging.INFO)
    logging.captureWarnings(True)
