"""Colour profiles and transparent grounds, as the card and the vision model get them."""

import io
import itertools
import struct

import numpy as np
import pytest
from PIL import Image, ImageDraw

from poetcore import Poem
from poetcore.cards.painter import Painter
from poetcore.themes.finder import squared_pixels
from tests.support.shared import encoded

D50 = (0.9642, 1.0, 0.8249)
# The XYZ of each space's red, green and blue under D50.
SRGB = [(0.4361, 0.2225, 0.0139), (0.3851, 0.7169, 0.0971), (0.1431, 0.0606, 0.7141)]
P3 = [(0.5151, 0.2412, -0.0011), (0.2920, 0.6922, 0.0419), (0.1571, 0.0666, 0.7841)]
ADOBE = [(0.6097, 0.3111, 0.0195), (0.2053, 0.6257, 0.0609), (0.1492, 0.0632, 0.7446)]
PROPHOTO = [(0.7977, 0.2880, 0.0), (0.1352, 0.7119, 0.0), (0.0313, 0.0001, 0.8249)]
GREEN = (40, 170, 70)


def fixed(*numbers):
    return b"".join(struct.pack(">i", round(number * 65536)) for number in numbers)


def icc(kind, space, connection, tags):
    tags = {b"wtpt": b"XYZ \0\0\0\0" + fixed(*D50)} | tags
    table, body = struct.pack(">I", len(tags)), b""
    start = 132 + 12 * len(tags)
    for name, data in tags.items():
        table += name + struct.pack(">II", start + len(body), len(data))
        body += data + bytes(-len(data) % 4)
    header = struct.pack(">I4xI", start + len(body), 0x02100000) + kind + space + connection
    return (header + bytes(12) + b"acsp" + bytes(28) + fixed(*D50)).ljust(128, b"\0") + table + body


def curve(gamma):
    return b"curv" + struct.pack(">4xIH", 1, round(gamma * 256))


def rgb_profile(primaries, gamma):
    tags = {}
    for letter, primary in zip((b"r", b"g", b"b"), primaries, strict=True):
        tags |= {letter + b"XYZ": b"XYZ \0\0\0\0" + fixed(*primary), letter + b"TRC": curve(gamma)}
    return icc(b"mntr", b"RGB ", b"XYZ ", tags)


def cyan_prints_grey():
    """A press on which full cyan is a neutral of lightness 50, which is 119 in sRGB."""
    corners = itertools.product((0, 1), repeat=4)
    grid = [(0 if k else 128 if c else 255, 128, 128) for c, _, _, k in corners]
    head = b"mft1" + bytes([0, 0, 0, 0, 4, 3, 2, 0]) + fixed(*np.eye(3).ravel())
    table = head + bytes(range(256)) * 4 + bytes(itertools.chain(*grid)) + bytes(range(256)) * 3
    return icc(b"prtr", b"CMYK", b"Lab ", {b"A2B0": table})


def stored_as(colour, primaries, gamma):
    """The numbers that stand for an sRGB colour in another space."""
    linear = ((np.array(colour) / 255 + 0.055) / 1.055) ** 2.4
    own = np.linalg.solve(np.transpose(primaries), linear @ SRGB)
    return tuple(round(255 * value ** (1 / gamma)) for value in own)


def seen(photo):
    return tuple(squared_pixels(photo)[112, 112].tolist())


def on_the_card(photo):
    card = Painter().draw(Poem("题", ["山" * 5] * 4, ["山"], "", "五绝", 0), photo)
    return Image.open(io.BytesIO(card)).getpixel((140, 140))


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize("space", [(P3, 2.2), (ADOBE, 2.2), (PROPHOTO, 1.8)])
def test_a_wide_gamut_photo_keeps_its_colours(kind, space):
    picture = Image.new("RGB", (64, 48), stored_as(GREEN, *space))
    photo = encoded(picture, kind, icc_profile=rgb_profile(*space), quality=100)
    assert picture.getpixel((0, 0)) != pytest.approx(GREEN, abs=20)
    assert seen(photo) == pytest.approx(GREEN, abs=6)
    assert on_the_card(photo) == pytest.approx(GREEN, abs=6)


@pytest.mark.parametrize("mode", ["P", "RGBA"])
def test_so_does_one_with_a_palette_or_transparency(mode):
    picture = Image.new("RGB", (64, 48), stored_as(GREEN, P3, 2.2)).quantize().convert(mode)
    photo = encoded(picture, "PNG", icc_profile=rgb_profile(P3, 2.2))
    assert seen(photo) == pytest.approx(GREEN, abs=3)


@pytest.mark.parametrize("kind", ["JPEG", "TIFF"])
def test_cmyk_is_read_by_its_profile_or_else_plainly(kind):
    cyan = Image.new("CMYK", (64, 48), (255, 0, 0, 0))
    printed = encoded(cyan, kind, icc_profile=cyan_prints_grey())
    assert seen(printed) == pytest.approx((119,) * 3, abs=4)
    assert seen(encoded(cyan, kind)) == pytest.approx((0, 255, 255), abs=2)


def test_grey_is_read_by_its_profile():
    linear = icc(b"mntr", b"GRAY", b"XYZ ", {b"kTRC": curve(1)})
    photo = encoded(Image.new("L", (64, 48), 128), "PNG", icc_profile=linear)
    assert seen(photo) == pytest.approx((188,) * 3, abs=2)


@pytest.mark.parametrize(
    "profile",
    [b"junk", rgb_profile(P3, 2.2)[:200], icc(b"mntr", b"RGB ", b"XYZ ", {}), cyan_prints_grey()],
    ids=["junk", "cut short", "empty", "for another mode"],
)
def test_a_profile_that_cannot_be_used_is_ignored(profile):
    assert seen(encoded(Image.new("RGB", (64, 48), GREEN), "PNG", icc_profile=profile)) == GREEN


def crescent(ink):
    drawing = Image.new("RGBA", (400, 400))
    draw = ImageDraw.Draw(drawing)
    draw.ellipse((80, 80, 320, 320), fill=ink)
    draw.ellipse((150, 55, 370, 275), fill=(0, 0, 0, 0))
    return drawing


@pytest.mark.parametrize("ink", ["white", "black", "lightyellow"])
def test_a_drawing_on_a_transparent_ground_is_recognised_in_any_ink(poet, ink):
    poem = poet.write(photo=encoded(crescent(ink), "PNG"), effort="fast", seed=1)
    assert ("月" in poem.themes[0], poem.notes) == (True, [])


@pytest.mark.parametrize("kind", ["PNG", "GIF", "WEBP"])
def test_white_and_black_strokes_both_show(kind):
    drawing = Image.new("RGBA", (224, 224))
    drawing.paste("white", (20, 20, 60, 200))
    drawing.paste("black", (160, 20, 200, 200))
    white, ground, black = squared_pixels(encoded(drawing, kind))[112, [40, 112, 180], 0].tolist()
    assert white - 100 > ground > black + 100


def test_a_white_shape_with_a_dark_outline_stays_on_white():
    drawing = Image.new("RGBA", (224, 224))
    ImageDraw.Draw(drawing).ellipse((20, 20, 200, 200), "white", "black", width=4)
    assert squared_pixels(encoded(drawing, "PNG"))[2, 2].tolist() == [255] * 3
