"""Classifier-free guidance: lean towards what the theme and title make likelier.

The network predicts each character twice, once blind to them, and the difference is amplified.
A filler that would suit any poem gains nothing by it.
"""

import torch
from torch import Tensor

from poetcore.network.conditions import Role
from poetcore.network.model import Memory, PoemNetwork, Step
from poetcore.prosody.forms import Form

_GUIDANCE = 0.5


def start_guided_line(
    network: PoemNetwork, form: Form, memory: Memory, lines: Tensor, setting: Tensor
) -> Step:
    hidden = memory.slots.new_tensor(network.cue_slots(Role.TITLE) + network.cue_slots(Role.THEME))
    blind = memory.slots.masked_fill(torch.isin(memory.slots, hidden), 0)
    both = Memory(memory.entries.repeat(1, 1, 2, 1, 1, 1), torch.cat([memory.slots, blind]))
    predict = network.start_line(form, both, lines.repeat(2, 1, 1), setting.repeat(2, 1, 1))

    def step(written: Tensor, parents: Tensor) -> Tensor:
        seeing, unseeing = predict(written.repeat(2, 1, 1), parents.repeat(2, 1)).chunk(2)
        # Logits are linear in the state, so the output layer runs once.
        return torch.lerp(unseeing, seeing, 1 + _GUIDANCE)

    return step
