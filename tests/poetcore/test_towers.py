"""Our SigLIP, against the stock one."""

import io

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

from poetcore.themes import hub, towers
from poetcore.themes.siglip import SIDE
from tests.support.shared import crescent_moon

PIXELS = np.array(Image.open(io.BytesIO(crescent_moon())).resize((SIDE, SIDE)))


@torch.inference_mode()
def stock(name, inputs):
    model = getattr(transformers, name).from_pretrained(hub.MODEL, revision=hub.REVISION)
    return torch.nn.functional.normalize(model(inputs).pooler_output)[0].numpy()


@pytest.fixture(scope="module")
def stock_picture():
    return stock("SiglipVisionModel", torch.from_numpy(PIXELS).permute(2, 0, 1)[None] / 127.5 - 1)


def test_without_its_short_cuts_the_vision_tower_is_the_stock_one(stock_picture, monkeypatch):
    monkeypatch.setattr(towers, "_MERGED", (0,) * 12)
    monkeypatch.setattr("platform.machine", lambda: "arm64")
    tower = towers.VisionTower(hub.download() / hub.WEIGHTS, torch.device("cpu"))
    [vector] = tower(torch.from_numpy(PIXELS)[None])
    assert np.allclose(vector / vector.norm(), stock_picture, atol=1e-4)


def test_with_them_it_is_close_whatever_shares_its_batch(poet, stock_picture):
    [alone] = poet.vision.embed_pictures([PIXELS])
    _, together = poet.vision.embed_pictures([255 - PIXELS, PIXELS])
    assert (alone @ stock_picture > 0.97, alone @ together > 0.995) == (True, True)


def test_the_text_tower_is_close_to_the_stock_one(poet):
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_file=str(hub.download() / hub.TOKENIZER), pad_token="<pad>"
    )
    tokens = tokenizer(["加班到深夜"], padding="max_length", max_length=64, return_tensors="pt")
    [ours] = poet.vision.embed_texts(["加班到深夜"])
    assert ours @ stock("SiglipTextModel", tokens.input_ids) > 0.995
