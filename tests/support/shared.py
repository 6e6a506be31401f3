"""The measuring data that lies beside a developer's checkout, and pictures that need none."""

import io
from pathlib import Path

import pytest
from PIL import Image, ImageDraw, ImageFilter

SHARED = Path(__file__).resolve().parents[3] / "shared" / "data"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared/data is absent")

STORK_TOWER = "白日依山尽，黄河入海流。欲穷千里目，更上一层楼。"
FAULTY = STORK_TOWER.replace("楼", "台")


def encoded(image, kind="JPEG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def crescent_moon():
    image = Image.new("RGB", (640, 480), (6, 10, 32))
    draw = ImageDraw.Draw(image)
    draw.ellipse((240, 140, 400, 300), fill=(250, 245, 220))
    draw.ellipse((280, 120, 430, 280), fill=(6, 10, 32))
    return encoded(image.filter(ImageFilter.GaussianBlur(1)))
