"""Where the vision model comes from."""

import logging
from pathlib import Path

from poetcore.errors import ModelUnavailableError
from poetcore.text import Text

MODEL = "google/siglip2-base-patch16-224"
# The bundle's embeddings belong to these exact weights.
REVISION = "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"
_FILES = TOKENIZER, WEIGHTS = "tokenizer.json", "model.safetensors"
UNAVAILABLE = Text(
    "Photos and unfamiliar words need the vision model, which could not be downloaded from "
    "huggingface.co. Common themes, such as 明月, work without it."
)

log = logging.getLogger(__name__)


def is_downloaded() -> bool:
    from huggingface_hub import try_to_load_from_cache

    return all(try_to_load_from_cache(MODEL, name, revision=REVISION) for name in _FILES)


def download() -> Path:
    """The model's folder. Nothing is fetched if it is already there."""
    from huggingface_hub import hf_hub_download

    if not is_downloaded():
        log.warning("Downloading %s (1.5 GB), which is done once.", MODEL)
    try:
        paths = [hf_hub_download(MODEL, name, revision=REVISION) for name in _FILES]
    except Exception as error:  # the hub's client raises its HTTP library's errors too
        raise ModelUnavailableError(UNAVAILABLE) from error
    return Path(paths[0]).parent
