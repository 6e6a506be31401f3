"""Gives a decoded picture its true colours, and a ground where it is transparent."""

import io

import numpy as np
from PIL import Image, ImageCms, ImageFilter

_GROUNDS = (255, 0, 128)  # greys, in order of preference
_FAINT = 48  # levels of grey, within which a stroke is lost on a ground
_MOST_LOST = 0.25  # of a drawing's outline


def in_srgb(image: Image.Image, mode: str, profile: bytes | None) -> Image.Image:
    """Convert to sRGB from an ICC profile, which should describe `mode`: L, RGB or CMYK.

    A profile that is broken, or is for another mode, is ignored, as it is by browsers.
    """
    if profile:
        try:
            source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
        except (ImageCms.PyCMSError, OSError, TypeError, ValueError):
            pass
        else:
            return transform.apply(image if image.mode == mode else image.convert(mode))
    return image if image.mode == "RGB" else image.convert("RGB")


def on_a_ground(image: Image.Image, alpha: Image.Image) -> Image.Image:
    """Lay an RGB picture on white, or on black or grey if its outline would be lost on white."""
    clear_nearby = 255 - np.asarray(alpha.filter(ImageFilter.BoxBlur(1)), np.float32)
    outline = np.asarray(alpha) * clear_nearby
    greys = np.bincount(np.asarray(image.convert("L")).ravel(), outline.ravel(), minlength=256)

    def lost(ground: int) -> float:
        faint = greys[abs(np.arange(256) - ground) < _FAINT].sum()
        return float(max(faint, _MOST_LOST * greys.sum()))

    ground = Image.new("RGB", image.size, (min(_GROUNDS, key=lost),) * 3)
    return Image.composite(image, ground, alpha)
