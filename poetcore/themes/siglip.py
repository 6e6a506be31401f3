"""SigLIP 2's two towers, each downloaded and loaded on first use."""

import logging
import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from poetcore.errors import ModelLoadingError, ModelUnavailableError
from poetcore.text import Text
from poetcore.themes import hub
from poetcore.themes.towers import TextTower, VisionTower

if TYPE_CHECKING:
    from tokenizers import Tokenizer

SIDE = 224
_AT_ONCE = {"cpu": 2, "cuda": 256}  # on a CPU, more would only fall out of the cache
_TEXT_TOKENS = 64  # it was trained on text padded to this length, and reads the last place

log = logging.getLogger(__name__)


class Siglip:
    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._preparing: threading.Thread | None = None
        self._trouble = hub.UNAVAILABLE  # why the last preparation failed

    def prepare_in_background(self) -> None:
        """Download the model and load its vision tower. Until then, using it raises
        ModelLoadingError, so that a service can get on with other work.
        """

        def prepare() -> None:
            try:
                self._vision_tower  # noqa: B018
                log.info("The vision model is ready.")
            except ModelUnavailableError as error:
                self._trouble = Text.of(error)
                log.warning("%s", hub.with_cause(error))

        self._preparing = threading.Thread(target=prepare, name="vision", daemon=True)
        self._preparing.start()

    def _require_ready(self) -> None:
        if not self._preparing:
            return
        if self._preparing.is_alive():
            raise ModelLoadingError("The vision model is still downloading. Try again shortly.")
        if "_vision_tower" not in vars(self):
            self.prepare_in_background()  # it may be mended in time for the next request
            raise ModelUnavailableError(self._trouble)

    @cached_property
    def _folder(self) -> Path:
        return hub.locate()

    @cached_property
    def _vision_tower(self) -> VisionTower:
        return VisionTower(self._folder / hub.WEIGHTS, self._device)

    @cached_property
    def _text_tower(self) -> tuple[TextTower, "Tokenizer"]:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(str(self._folder / hub.TOKENIZER))
        tokenizer.enable_truncation(_TEXT_TOKENS)
        tokenizer.enable_padding(length=_TEXT_TOKENS, pad_token="<pad>")
        return TextTower(self._folder / hub.WEIGHTS, self._device), tokenizer

    def embed_pictures(self, pixels: Sequence[NDArray[np.uint8]]) -> NDArray[np.float32]:
        """Each is [SIDE, SIDE, 3]. Gives unit vectors, [pictures, dim]."""
        self._require_ready()
        return self._embed(self._vision_tower, np.stack(pixels))

    def embed_texts(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Unit vectors, [texts, dim]."""
        self._require_ready()
        tower, tokenizer = self._text_tower
        return self._embed(tower, np.array([tokenizer.encode(text.lower()).ids for text in texts]))

    @torch.inference_mode()
    def _embed(
        self, tower: Callable[[Tensor], Tensor], inputs: NDArray[Any]
    ) -> NDArray[np.float32]:
        parts = torch.split(torch.from_numpy(inputs), _AT_ONCE[self._device.type])
        return functional.normalize(torch.cat(list(map(tower, parts))).float()).cpu().numpy()
