"""Retrains the last layer of photo recognition: the vector of each theme that has photos."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from poetcore.bundle import THEME_EMBEDDINGS, Bundle
from poetcore.errors import InputError
from poetcore.poet import Poet
from poetcore.themes.photos import SHARPNESS, Embedded
from poetcore.training.derived import derive
from poetcore.training.own_photos import FiledPhoto, embed_photos, filed_photos

_STEPS, _BATCH = 200, 256
_LEARNING_RATE = 3e-4
_SHIFT = 0.3  # about how much of its theme's description a photo's vector holds
_LOYALTY = 5.0  # the weight of the decoys
_RESTRAINT = 3.0  # and of staying near the description
_FAULTS_SHOWN = 5

log = logging.getLogger(__name__)


def head_for(bundle: Bundle, photos: Sequence[FiledPhoto]) -> Embedded:
    """The bundle's last layer. A theme that it could not see joins it, from the theme's words."""
    path = bundle.file(THEME_EMBEDDINGS)
    head, words = Embedded.load(path, "photo"), Embedded.load(path, "words")
    unseen = {theme for photo in photos for theme in photo.themes} - set(head.themes)
    if unlisted := unseen - set(words.themes):  # in a lexicon from a file
        raise InputError(
            f"Photos cannot be taught for {'、'.join(sorted(unlisted))} in this bundle."
        )
    rows = [row for row, theme in enumerate(words.themes) if theme in unseen]
    names = head.names + [words.names[row] for row in rows]
    return Embedded(names, np.concatenate([head.vectors, words.vectors[rows]]))


def classes_of(
    head: Embedded, photos: Sequence[FiledPhoto]
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Each photo's class, and which themes are right for each class: [classes, themes]."""
    numbers = {themes: n for n, themes in enumerate(sorted({photo.themes for photo in photos}))}
    members = [np.isin(head.themes, themes) for themes in numbers]
    return np.array([numbers[photo.themes] for photo in photos]), np.array(members)


def retrain_head(
    head: Embedded, photos: Sequence[FiledPhoto], vectors: NDArray[np.float32]
) -> Embedded:
    """Any photo is nearer to other photos than to a description, so a theme that learned only from
    its own would soon claim them all. Hence the decoys: the same photos, with their class's look
    taken out and any theme's description put in. For those, the layer must answer as before.
    """
    start, seen = torch.from_numpy(head.vectors), torch.from_numpy(vectors)
    numbers, members = map(torch.from_numpy, classes_of(head, photos))
    wanted, odds = members[numbers], 1 / numbers.bincount()[numbers]  # each class counts alike
    looks = torch.zeros(len(members), seen.shape[1]).index_add_(0, numbers, seen * odds[:, None])
    described = functional.normalize(members.float() @ start)
    blank = seen - looks[numbers] + (looks - _SHIFT * described).mean(dim=0)
    change, learns = torch.zeros_like(start, requires_grad=True), wanted.any(dim=0)[:, None]
    optimizer = torch.optim.Adam([change])
    rng = torch.Generator().manual_seed(0)
    for step in range(_STEPS):
        rows = odds.multinomial(_BATCH, replacement=True, generator=rng)
        others = torch.randint(len(start), (_BATCH,), generator=rng)
        decoys = functional.normalize(blank[rows] + _SHIFT * start[others])
        layer = SHARPNESS * (start + change * learns).T
        shares = (seen[rows] @ layer).log_softmax(dim=1).masked_fill(~wanted[rows], -torch.inf)
        as_before = (decoys @ start.T * SHARPNESS).softmax(dim=1)
        loss = _LOYALTY * functional.cross_entropy(decoys @ layer, as_before)
        loss += _RESTRAINT * change.square().sum() / learns.sum() - shares.logsumexp(dim=1).mean()
        optimizer.param_groups[0]["lr"] = _LEARNING_RATE * (1 - step / _STEPS)
        optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimizer.step()
    return Embedded(head.names, (start + change * learns).detach().numpy())


def train_vision(poet: Poet, folder: Path, out: Path) -> Bundle:
    step: dict[str, object] = {"on": "photos"}
    with derive(poet.bundle, out, step) as copy:
        photos, vectors, faults = embed_photos(
            filed_photos(poet, folder), poet.vision.embed_pictures
        )
        for (label, themes), count in Counter((p.label, p.themes) for p in photos).items():
            log.info("%s: %d photos of %s", label, count, " or ".join(themes))
        if faults:
            log.warning(
                "Skipped files: %d.\n  %s", len(faults), "\n  ".join(faults[:_FAULTS_SHOWN])
            )
        head = retrain_head(head_for(poet.bundle, photos), photos, vectors)
        with np.load(copy / THEME_EMBEDDINGS) as stored:
            arrays: dict[str, Any] = dict(stored) | {"photo.names": head.names}
        arrays["photo.vectors"] = head.vectors.astype(np.float16)
        arrays["digest"] = "retrained"  # so that it is never taken for the descriptions' own
        np.savez_compressed(copy / THEME_EMBEDDINGS, **arrays)
        step["photos"] = dict(Counter(theme for photo in photos for theme in photo.themes))
    return Bundle.open(out)
