"""The one beam search. It writes a batch of lines, and knows the rules only as masks."""

from typing import NamedTuple

import torch
from torch import Tensor

from poetcore.network.memory import Memory
from poetcore.network.model import Decoder, PoemNetwork
from poetcore.network.vocabulary import PAD, UNKNOWN
from poetcore.writing.masks import LineMask, Pairs
from poetcore.writing.taste import PAIR_STEP


class Prompts(NamedTuple):
    """The lines to write. Each has some options, such as tone templates, that share its beams."""

    start: Tensor  # [lines]: the token that is read first
    setting: Tensor  # [lines, steps, dim]
    options: list[list[LineMask]]
    memory: Memory | None = None
    attention_bias: Tensor | None = None  # [lines, heads, steps, entries]


class Beams(NamedTuple):
    """Best first. A beam that found no legal path has the score -inf."""

    tokens: Tensor  # [lines, beams, steps]
    scores: Tensor  # [lines, beams]: fluency plus the masks' preferences
    fluency: Tensor  # [lines, beams]: log probability plus the preferences for pairs


def _stack(options: list[list[LineMask]]) -> LineMask:
    """Each field as [lines, options, ...], filling short lists with their last option."""
    most = max(map(len, options))
    masks = [found[min(at, len(found) - 1)] for found in options for at in range(most)]
    fields = (
        torch.unflatten(torch.stack(field), 0, (-1, most)) for field in zip(*masks, strict=True)
    )
    return LineMask(*fields)


def _ban_repeats(scores: Tensor, written: Tensor, joined: Tensor, doubling: Tensor) -> None:
    """No character twice, except as a 叠字 that fills a word's place. Padding may repeat."""
    written = written.masked_fill(written == PAD, UNKNOWN)
    scores.scatter_(-1, written[..., :-1], -torch.inf)
    penalty = torch.where(joined, doubling[written[..., -1]], -torch.inf)
    scores.scatter_add_(-1, written[..., -1:], penalty[..., None])


def beam_search(
    network: PoemNetwork, decoder: Decoder, prompts: Prompts, pairs: Pairs, beams: int
) -> Beams:
    lines, steps, _ = prompts.setting.shape
    device, masks = network.device, _stack(prompts.options)
    line = torch.arange(lines, device=device)[:, None]

    # One live beam to each option. The search widens to `beams` at the first step.
    option = torch.arange(masks.bias.shape[1], device=device).expand(lines, -1)
    counts = torch.tensor([len(found) for found in prompts.options], device=device)
    scores = torch.where(option < counts[:, None], 0.0, -torch.inf)
    fluency = torch.zeros_like(scores)
    tokens = prompts.start[:, None, None].expand(*option.shape, 1)
    hidden = None

    for step in range(steps):
        width, previous = option.shape[1], tokens[..., -1]
        inputs = network.embed(previous) + prompts.setting[:, step, None]
        bias = None if prompts.attention_bias is None else prompts.attention_bias[:, :, step, None]
        states, hidden = decoder(inputs.view(lines * width, 1, -1), hidden, prompts.memory, bias)
        gains = network.logits(states).view(lines, width, -1).log_softmax(-1)
        gains[..., PAD] = 0  # a line that has ended pads for free
        joined = masks.joined[line, option, step]
        gains.addcmul_(pairs.preferences[previous], joined[..., None] * PAIR_STEP)

        totals = masks.bias[line, option, step].add_(gains).add_(scores[..., None])
        _ban_repeats(totals, tokens, joined, pairs.doubling)
        totals.scatter_(
            -1, pairs.banned_after(previous, masks.pair_rule[line, option, step]), -torch.inf
        )

        scores, chosen = totals.flatten(1).topk(beams)
        parent, token = chosen // totals.shape[-1], chosen % totals.shape[-1]
        fluency = fluency[line, parent] + gains[line, parent, token]
        tokens = torch.cat([tokens[line, parent], token[..., None]], dim=-1)
        option = option[line, parent]
        hidden = hidden[:, (line * width + parent).flatten()]
    return Beams(tokens[..., 1:], scores, fluency)
