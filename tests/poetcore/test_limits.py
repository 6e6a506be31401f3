"""Pictures at and past the limits, in a process whose memory is capped."""

import io
import struct
import subprocess
import sys
import zlib

import pytest
from PIL import Image, ImageOps

from poetcore.themes.pictures import open_picture
from tests.support.shared import crescent_moon, encoded

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the cap is Linux's")

OPEN_UNDER_A_CAP = """
import resource, sys, psutil
from poetcore.errors import InputError
from poetcore.request import read_photo
from poetcore.themes.pictures import open_picture

cap = psutil.Process().memory_info().vms + (int(sys.argv[2]) << 20)
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
try:
    print(open_picture(read_photo(sys.argv[1]), 224).mode)
except InputError as error:
    print(error)
"""


def blank_png(width, height):
    """In colour with transparency, and made without holding it in memory."""

    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    packer, row = zlib.compressobj(1), bytes(1 + 4 * width)
    pixels = b"".join(packer.compress(row) for _ in range(height)) + packer.flush()
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 6, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


@pytest.mark.parametrize(
    ("make", "megabytes", "answer"),
    [
        (lambda: blank_png(12000, 10000), 600, "RGB"),
        (lambda: blank_png(1_000_000, 120), 600, "RGB"),
        (lambda: encoded(Image.new("L", (12000, 10000))), 60, "RGB"),
        (lambda: blank_png(12000, 10001), 60, "120 megapixels"),
        (lambda: encoded(Image.new("L", (8000, 5001)), "WEBP", method=0), 400, "40 megapixels"),
        (lambda: blank_png(12000, 10000), 60, "more memory"),
        (lambda: bytes(100 << 20), 60, "20 MB"),
        (lambda: crescent_moon()[:2000], 60, "cut short"),
        (lambda: "一首诗".encode(), 60, "not a picture"),
    ],
)
def test_a_picture_is_read_or_refused_within_its_memory(tmp_path, make, megabytes, answer):
    (path := tmp_path / "photo.jpg").write_bytes(make())
    command = [sys.executable, "-c", OPEN_UNDER_A_CAP, path, str(megabytes)]
    assert answer in subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_a_large_picture_is_still_turned_upright(kind):
    picture, exif = Image.new("RGB", (2400, 1600)), Image.Exif()
    picture.paste("white", (0, 0, 1200, 1600))
    exif[0x0112] = 6
    opened = open_picture(encoded(picture, kind, exif=exif), 32)
    assert opened.height > opened.width
    assert (
        opened.getpixel((opened.width - 3, 3))[0] > 200 > opened.getpixel((3, opened.height - 3))[0]
    )


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_as_pillow_turns_it_even_beside_a_mistyped_tag(orientation):
    exif, picture = Image.Exif(), Image.effect_noise((6, 4), 60).convert("RGB")
    exif[0x0112], exif[0x011A] = orientation, 72.0
    tags = exif.tobytes()
    wanted = ImageOps.exif_transpose(Image.open(io.BytesIO(encoded(picture, "PNG", exif=tags))))
    mistyped = tags.replace(b"\x01\x1a\x00\x05", b"\x01\x31\x00\x05")  # a number as the software
    assert mistyped != tags
    assert open_picture(encoded(picture, "PNG", exif=mistyped), 224).tobytes() == wanted.tobytes()
