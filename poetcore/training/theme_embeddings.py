"""Embeds the themes with SigLIP's text tower, so that a worker needs only the vision tower."""

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from poetcore.bundle import SHIPPED, THEME_EMBEDDINGS
from poetcore.themes.hub import REVISION
from poetcore.training.theme_list import ListedTheme, read_aspects

_BATCH = 32
_ALIASES = 8  # a theme's first aliases are its plainest

Embed = Callable[[Sequence[str]], NDArray[np.float32]]
Prompts = list[list[str]]  # groups of texts, where each group weighs the same


def _photo_prompts(english: list[str], chinese: list[str]) -> Prompts:
    """The two languages together do better than either alone."""
    return [
        [f"this is a photo of {scene}." for scene in english],
        [f"一张{scene}的照片" for scene in chinese],
    ]


def _prompts(theme: ListedTheme) -> dict[str, Prompts]:
    """By kind of input."""
    prompts = {"words": [["，".join([theme.name, *theme.aliases[:_ALIASES]])]]}
    return prompts | (
        {"photo": _photo_prompts(theme.english, theme.chinese)} if theme.english else {}
    )


def write_theme_embeddings(path: Path, themes: list[ListedTheme], embed: Embed) -> None:
    """They do not depend on the corpus, so the shipped ones serve until the list changes."""
    names = [" ".join([theme.name, *theme.aliases[:_ALIASES], *theme.cues]) for theme in themes]
    prompts = [_prompts(theme) for theme in themes]
    for answer in read_aspects():
        names.append(f"{answer.theme} {answer.times}")
        prompts.append({answer.aspect: _photo_prompts(answer.english, answer.chinese)})
    digest = hashlib.sha256(repr((REVISION, names, prompts)).encode()).hexdigest()
    shipped = SHIPPED / THEME_EMBEDDINGS
    if shipped.is_file():
        with np.load(shipped) as stored:
            if str(stored["digest"]) == digest:
                path.write_bytes(shipped.read_bytes())
                return

    texts = [t for own in prompts for groups in own.values() for group in groups for t in group]
    embedded: dict[str, NDArray[np.float32]] = {}
    for start in tqdm(range(0, len(texts), _BATCH), desc="Embedding themes"):
        batch = texts[start : start + _BATCH]
        embedded |= zip(batch, embed(batch), strict=True)

    arrays: dict[str, Any] = {"digest": digest}
    for kind in sorted({kind for own in prompts for kind in own}):
        rows = [(name, own[kind]) for name, own in zip(names, prompts, strict=True) if kind in own]
        vectors = np.array(
            [sum(np.mean([embedded[t] for t in g], axis=0) for g in row) for _, row in rows]
        )
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        arrays |= {
            f"{kind}.names": [name for name, _ in rows],
            f"{kind}.vectors": vectors.astype(np.float16),
        }
    np.savez_compressed(path, **arrays)
