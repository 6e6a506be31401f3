"""What the poem is written on: paper, with ink-wash hills where there is no photo."""

from functools import cache

import numpy as np
from PIL import Image, ImageDraw

PAPER = (246, 240, 226)
_WASH = (58, 70, 74)
_SUN = (214, 118, 92)
_COARSE = 3  # hills are painted at a third of their size, which also softens them


@cache
def _sheet() -> Image.Image:
    grain = np.random.default_rng(0).normal(0, 1.6, (500, 500, 1))
    small = Image.fromarray((np.array(PAPER) + grain).astype(np.uint8))
    return small.resize((2000, 2000), Image.Resampling.BILINEAR)


def paper(width: int, height: int) -> Image.Image:
    return _sheet().crop((0, 0, width, height))


def paint_hills(card: Image.Image, top: int, seed: int) -> None:
    """Three ridges below `top`, each fading into mist, and a low sun."""
    rng, size = np.random.default_rng(seed), (card.width, card.height - top)
    width, height = (side // _COARSE for side in size)
    x, radius = rng.uniform(0.15, 0.85) * card.width, 0.1 * size[1]
    sun = Image.new("L", (int(6 * radius),) * 2)
    ImageDraw.Draw(sun).ellipse((0, 0, sun.width - 1, sun.height - 1), fill=190)
    card.paste(_SUN, (int(x), top), sun.reduce(3))

    across, down = np.linspace(0, 1, width), np.linspace(0, 1, height)[:, None]
    waves, ink = np.array([1.1, 2.3, 4.7, 9.1, 19, 41])[:, None], np.zeros((height, width))
    for level, darkness in ((0.5, 0.25), (0.68, 0.42), (0.88, 0.7)):
        folds = np.abs(np.sin(np.pi * waves * across * 1.3 + rng.uniform(0, np.pi, waves.shape)))
        depth = down - (level - 0.32 * ((1 - folds) / waves**1.05).sum(axis=0))
        covered = np.clip(depth * height, 0, 1)
        ink = ink * (1 - covered) + covered * darkness * np.exp(-5 * np.maximum(depth, 0))
    mask = Image.fromarray((255 * ink).astype(np.uint8)).resize(size, Image.Resampling.BILINEAR)
    card.paste(_WASH, (0, top), mask)
