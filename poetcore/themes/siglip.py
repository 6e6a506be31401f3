"""SigLIP 2's two towers, each downloaded and loaded on first use."""

import logging
import threading
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from poetcore.errors import ModelLoadingError, ModelUnavailableError
from poetcore.themes import hub

if TYPE_CHECKING:
    from PIL.Image import Image

SIDE = 224
_TEXT_TOKENS = 64  # it was trained on text padded to this length, and reads the last place

log = logging.getLogger(__name__)


class Siglip:
    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._preparing: threading.Thread | None = None

    def prepare_in_background(self) -> None:
        """Download the model and load its vision tower. Until then, using it raises
        ModelLoadingError, so that a service can get on with other work.
        """

        def prepare() -> None:
            try:
                self._vision_tower  # noqa: B018
                log.info("The vision model is ready.")
            except ModelUnavailableError as error:
                log.warning("%s (%s)", error, error.__cause__)

        self._preparing = threading.Thread(target=prepare, name="vision", daemon=True)
        self._preparing.start()

    def _require_ready(self) -> None:
        if not self._preparing:
            return
        if self._preparing.is_alive():
            raise ModelLoadingError("The vision model is still downloading. Try again shortly.")
        if "_vision_tower" not in vars(self):
            self.prepare_in_background()  # the network may be back for the next request
            raise ModelUnavailableError(hub.UNAVAILABLE)

    @cached_property
    def _folder(self) -> Path:
        return hub.download()

    def _load(self, class_name: str) -> Any:
        folder = self._folder
        import transformers

        # Loading one tower would otherwise list every weight of the other as unexpected.
        transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
        transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        return getattr(transformers, class_name).from_pretrained(folder).to(self._device)

    @cached_property
    def _vision_tower(self) -> tuple[Any, Any]:
        model = self._load("SiglipVisionModel")
        from torchvision.transforms import v2

        steps = [
            v2.Resize((SIDE, SIDE)),
            v2.ToImage(),
            v2.ToDtype(torch.float32, scale=True),
            v2.Normalize([0.5] * 3, [0.5] * 3),
        ]
        return model, v2.Compose(steps)

    @cached_property
    def _text_tower(self) -> tuple[Any, Any]:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(str(self._folder / "tokenizer.json"))
        tokenizer.enable_truncation(_TEXT_TOKENS)
        tokenizer.enable_padding(length=_TEXT_TOKENS, pad_token="<pad>")
        return self._load("SiglipTextModel"), tokenizer

    def embed_pictures(self, pictures: Sequence["Image"]) -> NDArray[np.float32]:
        """Unit vectors, [pictures, dim]."""
        self._require_ready()
        model, transform = self._vision_tower
        return self._embed(model, torch.stack([transform(picture) for picture in pictures]))

    def embed_texts(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Unit vectors, [texts, dim]."""
        self._require_ready()
        model, tokenizer = self._text_tower
        encoded = tokenizer.encode_batch([text.lower() for text in texts])
        return self._embed(model, torch.tensor([text.ids for text in encoded]))

    @torch.inference_mode()
    def _embed(self, model: Any, inputs: torch.Tensor) -> NDArray[np.float32]:
        return functional.normalize(model(inputs.to(self._device)).pooler_output).cpu().numpy()
