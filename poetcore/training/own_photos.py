"""Reads folders of photos that are named by theme."""

import mimetypes
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from poetcore.errors import InputError
from poetcore.poet import Poet
from poetcore.request import read_photo
from poetcore.script import normalise
from poetcore.themes.finder import squared_pixels
from poetcore.themes.subjects import OWN_WORD

_AT_ONCE = 32
_LAYOUT = "Give a folder that holds a folder of photos for each theme, as in 荷花/1.jpg."

Embed = Callable[[Sequence[NDArray[np.uint8]]], NDArray[np.float32]]


@dataclass(frozen=True)
class FiledPhoto:
    path: Path
    label: str  # its folder's name
    themes: tuple[str, ...]  # that the name stands for; any of them is right


def _contents(folder: Path) -> list[Path]:
    clutter = (".", "__MACOSX", "@eaDir", "Thumbs.db")
    return sorted(path for path in folder.iterdir() if not path.name.startswith(clutter))


def filed_photos(poet: Poet, folder: Path) -> list[FiledPhoto]:
    """A folder's name is read as a request's words are, so any of a theme's names will do."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    photos, unknown = [], []
    for own in _contents(folder):
        if (mimetypes.guess_type(own)[0] or "").startswith("image/"):
            raise InputError(f"{own} is in no theme's folder. {_LAYOUT}")
        paths = _contents(own) if own.is_dir() else []
        if any(path.is_dir() for path in paths):  # train/ and test/ are themes' names too
            raise InputError(f"{own} holds folders. {_LAYOUT}")
        name = " ".join(normalise(own.name).lower().replace("_", " ").split())
        found = poet.subjects.read(name) if paths and name else []
        themes = tuple(theme.name for theme in found if theme.category != OWN_WORD)
        photos += [FiledPhoto(path, own.name, themes) for path in paths]
        unknown += [own.name] * bool(paths and not themes)
    if unknown:
        raise InputError(
            f"No theme goes by the name {', '.join(unknown)}. Rename the folder after one, such as "
            "荷花 or lotus; the bundle's lexicon.json lists them."
        )
    if not photos:
        raise InputError(f"{folder} has no photos. {_LAYOUT}")
    return photos


def embed_photos(
    photos: Sequence[FiledPhoto], embed: Embed
) -> tuple[list[FiledPhoto], NDArray[np.float32], list[str]]:
    """Those that can be read, their vectors, and what is wrong with each of the others."""
    read, vectors, faults = [], [], []
    for start in tqdm(range(0, len(photos), _AT_ONCE), desc="Reading photos", disable=None):
        pixels = []
        for photo in photos[start : start + _AT_ONCE]:
            try:
                pixels.append(squared_pixels(read_photo(photo.path)))
                read.append(photo)
            except InputError as error:
                faults.append(f"{photo.path}: {error}")
        vectors += [embed(pixels)] if pixels else []
    if not read:
        raise InputError(f"No file can be read as a picture. The first is {faults[0]}")
    return read, np.concatenate(vectors), faults
