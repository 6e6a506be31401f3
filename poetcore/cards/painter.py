"""Sets a poem in columns from right to left. The text is beside the photo, never over it, so it
is as legible with one photo as with another.
"""

import io
from functools import cache, lru_cache
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont, ImageOps

from poetcore.cards import DEFAULT_FONT
from poetcore.cards.paper import PAPER, paint_hills, paper
from poetcore.errors import InputError
from poetcore.poem import Poem
from poetcore.themes.pictures import open_picture

_INK, _TITLE_INK, _RULE, _SEAL = (34, 30, 27), (96, 52, 40), (214, 196, 172), (176, 48, 40)
_SIDE, _MARGIN = 960, 36
_ADVANCE, _PITCH = 1.12, 1.5  # down a column and from one to the next, in characters
_LARGEST = 92
_NO_GLYPH = "\U0010fffd"


class _Box(NamedTuple):
    left: int
    top: int
    width: int
    height: int


def _layout(poem: Poem, photo: Image.Image | None) -> tuple[tuple[int, int], _Box, _Box]:
    """The card's size, and the boxes of its picture and its text."""
    inner, text_height = _SIDE - 2 * _MARGIN, 560 if len(poem.lines[0]) == 5 else 660
    if not photo:
        return (_SIDE, 1280), _Box(0, 900, _SIDE, 380), _Box(0, 50, _SIDE, 850)
    shape = min(2.2, max(0.56, photo.width / photo.height))  # a panorama is cropped
    # Eight lines beside a photo would be too small to read on a phone.
    if shape >= 1 or len(poem.lines) == 8:
        width = round(inner * min(1, shape))
        picture = _Box((_SIDE - width) // 2, _MARGIN, width, round(width / shape))
        text = _Box(0, _MARGIN + picture.height, _SIDE, text_height)
        return (_SIDE, text.top + text.height), picture, text
    picture = _Box(_MARGIN, _MARGIN, round(inner * shape), inner)
    text = _Box(_MARGIN + picture.width, 0, 640, _SIDE)
    return (text.left + text.width, _SIDE), picture, text


class Painter:
    def __init__(self, font: str = DEFAULT_FONT) -> None:
        try:
            self._path = ImageFont.truetype(font, 10).path
        except OSError as error:
            raise InputError(
                f"The font {font} cannot be opened. Install fonts-lxgw-wenkai, or name another."
            ) from error
        self._font = cache(lambda size: ImageFont.truetype(self._path, size))
        self._glyph = lru_cache(maxsize=2000)(self._draw_glyph)

    def _draw_glyph(self, char: str, size: int) -> Image.Image:
        glyph = Image.new("L", (size + 8, size + 8))
        middle = glyph.width / 2
        ImageDraw.Draw(glyph).text((middle, middle), char, 255, self._font(size), anchor="mm")
        return glyph

    def lacks(self, text: str) -> str:
        """The characters that the font cannot draw."""
        blank = self._glyph(_NO_GLYPH, 24).tobytes()
        return "".join(char for char in text if self._glyph(char, 24).tobytes() == blank)

    def draw(self, poem: Poem, photo: bytes | None = None) -> bytes:
        """A JPEG, which holds none of the photo's metadata."""
        if missing := self.lacks(poem.title + "".join(poem.lines)):
            raise InputError(f"The font has no glyph for {missing}.")
        picture = open_picture(photo, _SIDE * 2 // 3) if photo else None
        size, frame, text = _layout(poem, picture)
        card = paper(*size)
        if picture:
            card.paste(ImageOps.fit(picture, frame[2:], Image.Resampling.BICUBIC), frame[:2])
        else:
            paint_hills(card, frame.top, poem.seed)
        self._set_text(card, text, poem)
        card.save(encoded := io.BytesIO(), "JPEG", quality=88)
        return encoded.getvalue()

    def _column(
        self, card: Image.Image, text: str, x: float, top: float, size: int, ink: tuple[int, ...]
    ) -> None:
        for at, char in enumerate(text):
            glyph, y = self._glyph(char, size), top + (at + 0.5) * size * _ADVANCE
            card.paste(ink, (round(x - glyph.width / 2), round(y - glyph.height / 2)), glyph)

    def _set_text(self, card: Image.Image, box: _Box, poem: Poem) -> None:
        """The title's column, the lines between faint rules, and the seal's column."""
        count, length = len(poem.lines), len(poem.lines[0])
        across, down = (count + 2) * _PITCH + 0.6, length * _ADVANCE + 1.7
        size = min(_LARGEST, int(box.width / across), int(box.height / down))
        pitch, height = size * _PITCH, length * size * _ADVANCE
        right, top = box.left + (box.width + count * pitch) / 2, box.top + (box.height - height) / 2
        draw = ImageDraw.Draw(card)
        for at in range(count + 1):
            x = right - at * pitch
            draw.line((x, top - size / 5, x, top + height + size / 5), _RULE, 2)
        for at, line in enumerate(poem.lines):
            self._column(card, line, right - (at + 0.5) * pitch, top, size, _INK)
        title_size = min(int(size * 0.72), int(height / _ADVANCE / max(1, len(poem.title))))
        self._column(card, poem.title, right + pitch / 2, top, title_size, _TITLE_INK)

        x, y, half = right - (count + 0.5) * pitch, top + height - size * 0.3, size * 0.42
        draw.rounded_rectangle((x - half, y - half, x + half, y + half), half / 5, _SEAL)
        mark, mark_size = "詩" if poem.script == "traditional" else "诗", int(size * 0.66)
        self._column(card, mark, x, y - mark_size * _ADVANCE / 2, mark_size, PAPER)
