"""HieAS2S's encoder: character, phrase and sentence memories, in the tile variant."""

from itertools import product
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from poetcore.network.conditions import ROLES, Role
from poetcore.prosody.forms import MAX_LINES, MAX_WIDTH

# A slot says what an entry of the memory is: its level, and its role or its place in the poem.
# Cues have no sentence level. Slot 0 is padding, and is never attended to.
_CUE_SLOTS = 2 * ROLES
_VERSE_SLOTS = 3 * MAX_LINES * MAX_WIDTH
_REST_SLOT = _CUE_SLOTS + _VERSE_SLOTS  # always visible: attention can choose to read nothing
_SLOTS = _REST_SLOT + 1


class Memory(NamedTuple):
    entries: Tensor  # [poems, entries, 2 * dim]: keys then values, projected once
    slots: Tensor  # [poems, entries]

    def extend(self, other: "Memory") -> "Memory":
        return Memory(*(torch.cat(pair, dim=1) for pair in zip(self, other, strict=True)))

    def select(self, poems: Tensor) -> "Memory":
        return Memory(self.entries[poems], self.slots[poems])


class Encoder(nn.Module):
    def __init__(self, dim: int) -> None:
        super().__init__()
        self.filters = nn.ModuleList(nn.Linear(size * dim, dim) for size in (1, 2, 3))
        self.sentence = nn.GRU(dim, dim, batch_first=True, bidirectional=True)
        self.project = nn.Linear(2 * dim, 2 * dim, bias=False)
        self.slot = nn.Embedding(_SLOTS, 2 * dim)
        nn.init.normal_(self.slot.weight, std=0.1)

    def cues(self, chars: Tensor, roles: Tensor) -> Memory:
        """chars [poems, length, dim]; roles [poems, length]."""
        chars = chars * (roles != Role.NONE)[..., None]
        entries = self._tiled(torch.cat([chars, self._phrases(chars)], dim=1))
        entries = functional.pad(entries, (0, 0, 0, 1))
        slots = torch.cat([roles, roles + ROLES, torch.full_like(roles[:, :1], _REST_SLOT)], dim=1)
        return Memory(entries + self.slot(slots), slots)

    def verse(self, chars: Tensor, first_line: int) -> Memory:
        """chars [poems, lines, width, dim].

        Each line is encoded alone, so that it is encoded once and serves every later line.
        """
        poems, lines, width, _ = chars.shape
        rows = chars.flatten(0, 1)
        levels = torch.stack(
            [
                self._tiled(rows),
                self._tiled(self._phrases(rows)),
                self.project(self.sentence(rows)[0]),
            ],
            dim=2,
        )
        grid = torch.arange(_VERSE_SLOTS, device=chars.device).view(MAX_LINES, MAX_WIDTH, 3)
        slots = _CUE_SLOTS + grid[first_line : first_line + lines, -width:].flatten()
        entries = levels.view(poems, len(slots), -1) + self.slot(slots)
        return Memory(entries, slots.expand(poems, -1))

    def _phrases(self, chars: Tensor) -> Tensor:
        """Equations 5 and 6: the strongest of the 1-, 2- and 3-character filters at each place."""
        length, dim = chars.shape[1:]
        padded = functional.pad(chars, (0, 0, 0, 2))
        windows = torch.cat([padded[:, shift : shift + length] for shift in range(3)], dim=-1)
        one, two, three = (
            layer(windows[..., : size * dim]) for size, layer in enumerate(self.filters, 1)
        )
        return torch.maximum(torch.maximum(one, two), three).tanh()

    def _tiled(self, vectors: Tensor) -> Tensor:
        """Project [x; x], at half the cost of building it."""
        left, right = self.project.weight.chunk(2, dim=1)
        return functional.linear(vectors, left + right)


def _relation(line: int, place: int, slot: int) -> tuple[object, ...] | None:
    """How an entry stands to the character being written; None if it must not be seen."""
    if slot == _REST_SLOT:
        return ("rest",)
    if slot < _CUE_SLOTS:
        level, role = divmod(slot, ROLES)
        if role < Role.AIMED:
            return ("cue", level, role) if role else None
        return ("aimed", level, max(-1, min(1, role - Role.AIMED - line)))
    position, level = divmod(slot - _CUE_SLOTS, 3)
    source_line, source_place = divmod(position, MAX_WIDTH)
    if source_line >= line:
        return None
    offset = max(-2, min(2, source_place - place))
    return ("verse", level, min(line - source_line, 3), offset, line % 2)


class RelationBias(nn.Module):
    """A learned attention bias for each relation, such as "same place, one line up"."""

    relations: Tensor  # [slots, lines, places]

    def __init__(self, heads: int) -> None:
        super().__init__()
        ids: dict[tuple[object, ...] | None, int] = {None: 0}
        relations = [
            ids.setdefault(_relation(line, place, slot), len(ids))
            for slot, line, place in product(range(_SLOTS), range(MAX_LINES), range(MAX_WIDTH))
        ]
        table = torch.tensor(relations).view(_SLOTS, MAX_LINES, MAX_WIDTH)
        self.register_buffer("relations", table, persistent=False)
        # Parallelism and keywords are learned far sooner when a head starts out looking at them.
        weight = torch.zeros(len(ids), heads)
        for relation, index in ids.items():
            match relation:
                case ("verse", _, 1, 0, _):
                    weight[index, 0] = 3.0
                case ("aimed", _, 0):
                    weight[index, 1] = 4.0
                case ("cue", *_):
                    weight[index, 1:3] = 2.0
        self.weight = nn.Parameter(weight)

    def forward(self, slots: Tensor, lines: Tensor, places: Tensor) -> Tensor:
        """slots [poems, entries]; lines and places [queries] → [poems, heads, queries, entries]."""
        relations = self.relations[:, lines, places]
        bias = functional.embedding(relations, self.weight)
        bias = bias.masked_fill(relations[..., None] == 0, -torch.inf)  # [slots, queries, heads]
        chosen = functional.embedding(slots, bias.flatten(1))
        return torch.unflatten(chosen, -1, bias.shape[1:]).permute(0, 3, 2, 1)
