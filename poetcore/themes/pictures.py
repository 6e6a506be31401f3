"""Turns a user's bytes into an upright RGB picture."""

import io
import math
import warnings

from pi_heif import register_heif_opener
from PIL import Image, ImageOps, UnidentifiedImageError

from poetcore.errors import InputError
from poetcore.text import Text

MAX_PIXELS = 120_000_000
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "GIF", "TIFF", "BMP")
_TOO_MANY_PIXELS = Text(
    "The picture is too large: the limit is {limit} megapixels.", limit=MAX_PIXELS // 10**6
)


def _decode(data: bytes, side: int) -> Image.Image:
    register_heif_opener()
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        image: Image.Image = Image.open(io.BytesIO(data), formats=_FORMATS)
    if image.width * image.height > MAX_PIXELS:
        raise Image.DecompressionBombError
    image.draft("RGB", (side, side))  # a JPEG can be decoded at an eighth of its size
    # Each later step makes a copy, so a huge picture is first thinned out. It keeps several pixels
    # to average for each one that is wanted.
    step = max(min(image.size) / (4 * side), max(image.size) / (12 * side))
    if step > 1:
        image.load()  # which can turn a TIFF, and so change its size
        size = math.ceil(image.width / step), math.ceil(image.height / step)
        image = image.resize(size, Image.Resampling.NEAREST)
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I"):  # Pillow would clip 16 bits to 8, not scale them
        image = image.convert("I").point(lambda value: value / 256)
    mode = "RGBA" if image.has_transparency_data else "RGB"
    image = image if image.mode == mode else image.convert(mode)
    image = image.reduce(max(1, min(image.size) // (2 * side)))
    if image.mode == "RGBA":
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image).convert("RGB")
    return image


def open_picture(data: bytes, side: int) -> Image.Image:
    """Decode at reduced size, keeping at least `side` pixels each way where it had them."""
    try:
        return _decode(data, side)
    except Image.DecompressionBombError as error:
        raise InputError(_TOO_MANY_PIXELS) from error
    except MemoryError as error:
        raise InputError(
            "The picture needs more memory than there is. Send a smaller one."
        ) from error
    except UnidentifiedImageError as error:
        raise InputError(
            "The file is not a picture. Send a JPEG, PNG, WebP, AVIF, HEIC, GIF, TIFF or BMP."
        ) from error
    # Pillow's decoders report bad data in all of these ways.
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise InputError("The picture is damaged or cut short, and cannot be read.") from error
