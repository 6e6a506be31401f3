"""Turns a user's bytes into an upright sRGB picture."""

import io
import math
import warnings

from pi_heif import register_heif_opener
from PIL import ExifTags, Image, UnidentifiedImageError

from poetcore.errors import InputError
from poetcore.text import Text
from poetcore.themes.colours import in_srgb, on_a_ground

MAX_MEGAPIXELS = 120
_WEBP_MEGAPIXELS = 40  # its decoder holds four copies of the picture
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "GIF", "TIFF", "BMP")
_PROFILED_AS = {"L": "L", "LA": "L", "I;16": "L", "I;16B": "L", "CMYK": "CMYK"}  # the rest as RGB
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def _too_large(limit: int) -> InputError:
    return InputError(
        Text("The picture is too large: the limit is {limit} megapixels.", limit=limit)
    )


def _decode(data: bytes, side: int) -> Image.Image:
    register_heif_opener()
    with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
        image: Image.Image = Image.open(io.BytesIO(data), formats=_FORMATS)
        limit = _WEBP_MEGAPIXELS if image.format == "WEBP" else MAX_MEGAPIXELS
        if image.width * image.height > limit * 10**6:
            raise _too_large(limit)
        image.draft("RGB", (side, side))  # a JPEG can be decoded at an eighth of its size
        image.load()  # which turns a TIFF upright by itself
    profile, colours = image.info.get("icc_profile"), _PROFILED_AS.get(image.mode, "RGB")
    # Not exif_transpose, which writes all the tags out again, and fails on a mistyped one.
    turn = _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    # Each later step makes a copy, so a huge picture is first thinned out. It keeps several pixels
    # to average for each one that is wanted.
    step = max(min(image.size) / (4 * side), max(image.size) / (12 * side))
    if step > 1:
        size = math.ceil(image.width / step), math.ceil(image.height / step)
        image = image.resize(size, Image.Resampling.NEAREST)
    if image.mode.startswith("I"):  # Pillow would clip 16 bits to 8, not scale them
        image = image.convert("I").point(lambda value: value / 256)
    mode = "RGBA" if image.has_transparency_data else colours
    image = image if image.mode == mode else image.convert(mode)
    image = image.reduce(max(1, min(image.size) // (2 * side)))
    opaque = in_srgb(image, colours, profile)
    image = on_a_ground(opaque, image.getchannel("A")) if mode == "RGBA" else opaque
    return image if turn is None else image.transpose(turn)


def open_picture(data: bytes, side: int) -> Image.Image:
    """Decode at reduced size, keeping `side` pixels each way unless it is small or a long strip."""
    try:
        return _decode(data, side)
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise _too_large(MAX_MEGAPIXELS) from error
    except MemoryError as error:
        raise InputError(
            "The picture needs more memory than there is. Send a smaller one."
        ) from error
    except UnidentifiedImageError as error:
        raise InputError(
            "The file is not a picture. Send a JPEG, PNG, WebP, AVIF, HEIC, GIF, TIFF or BMP."
        ) from error
    except Exception as error:  # Pillow's decoders report bad data in a dozen ways
        raise InputError("The picture is damaged or cut short, and cannot be read.") from error
