"""Downloads the vision model, and checks that its files are whole."""

import logging
from pathlib import Path

from poetcore.bundle import checksum
from poetcore.errors import ModelUnavailableError
from poetcore.text import Text

MODEL = "google/siglip2-base-patch16-224"
# The bundle's embeddings belong to these exact weights.
REVISION = "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"
TOKENIZER, WEIGHTS = "tokenizer.json", "model.safetensors"
_SHA256 = {
    TOKENIZER: "cb9140fae3ac5122c972d37adf83e1248471a38147ad76f8215c8872c6fd8322",
    WEIGHTS: "612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b",
}
UNAVAILABLE = Text(
    "Photos and unfamiliar words need the vision model, which could not be downloaded from "
    "huggingface.co. Common themes, such as 明月, work without it."
)

log = logging.getLogger(__name__)


def with_cause(error: ModelUnavailableError) -> str:
    """The message for an operator. A user is not shown the cause, which can name paths."""
    return f"{error} ({error.__cause__})" if error.__cause__ else str(error)


def _repository() -> Path:
    from huggingface_hub.constants import HF_HUB_CACHE

    return Path(HF_HUB_CACHE, f"models--{MODEL.replace('/', '--')}")


def _snapshot() -> Path:
    return _repository() / "snapshots" / REVISION


def _missing() -> list[str]:
    try:
        return [name for name in _SHA256 if not (_snapshot() / name).exists()]
    except OSError as error:
        raise ModelUnavailableError(UNAVAILABLE) from error


def _is_whole(name: str) -> bool:
    try:
        return checksum(_snapshot() / name) == _SHA256[name]
    except OSError:
        return False


def _fetch(names: list[str], again: bool) -> None:
    from huggingface_hub import hf_hub_download

    from poetcore.themes.leftovers import downloading_into

    try:
        with downloading_into(_repository()):
            for name in names:
                hf_hub_download(MODEL, name, revision=REVISION, force_download=again)
    except Exception as error:  # the hub's client raises its HTTP library's errors too
        raise ModelUnavailableError(UNAVAILABLE) from error


def _fetch_missing() -> None:
    if missing := _missing():
        log.warning("Downloading %s (1.5 GB), which is done once.", MODEL)
        _fetch(missing, again=False)


def verify() -> Path:
    """The model's folder, once every byte of it is checked. Nothing is downloaded."""
    if _missing():
        raise ModelUnavailableError(
            f"{MODEL} is not here yet. Run `poetcore download`, or point HF_HOME at a copy."
        )
    for name in _SHA256:
        if not _is_whole(name):
            raise ModelUnavailableError(
                Text(
                    "Photos and unfamiliar words need the vision model, whose file {name} is "
                    "damaged. Run `poetcore download` on the bot's machine to mend it.",
                    name=name,
                )
            )
    return _snapshot()


def locate() -> Path:
    """The model's folder, for loading. A missing file is downloaded, and a damaged one refused."""
    _fetch_missing()
    return verify()


def download() -> Path:
    """The model's folder, after downloading each file that is missing or damaged."""
    _fetch_missing()
    if not (damaged := [name for name in _SHA256 if not _is_whole(name)]):
        return _snapshot()
    log.warning("Downloading again what is damaged: %s", ", ".join(damaged))
    _fetch(damaged, again=True)
    return verify()
