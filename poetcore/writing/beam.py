"""The one beam search. It writes a batch of lines, and knows the rules only as masks."""

from typing import NamedTuple

import torch
from torch import Tensor

from poetcore.network.model import EMBEDDING_DIM, PoemNetwork, Step
from poetcore.network.vocabulary import PAD, START
from poetcore.writing.masks import LineMask, Pairs
from poetcore.writing.taste import PAIR_STEP


class Beams(NamedTuple):
    """Best first. A beam that found no legal path has the score -inf."""

    tokens: Tensor  # [lines, beams, steps]
    scores: Tensor  # [lines, beams]: log probability, plus the masks' and the pairs' preferences
    states: Tensor  # [lines, beams, steps, dim]: what predicted each token
    fluency: Tensor  # [lines, beams, steps]: each token's log probability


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
    written = written.masked_fill(written == PAD, START)
    scores.scatter_(-1, written[..., :-1], -torch.inf)
    penalty = torch.where(joined, doubling[written[..., -1]], -torch.inf)
    scores.scatter_add_(-1, written[..., -1:], penalty[..., None])


def beam_search(
    network: PoemNetwork,
    predict: Step,
    start: Tensor,
    options: list[list[LineMask]],
    pairs: Pairs,
    beams: int,
) -> Beams:
    """Each line has some options, such as tone templates, that share its beams.

    `start` [lines] is the token that each line goes on from.
    """
    masks = _stack(options)
    lines, most, steps, _ = masks.bias.shape
    line = torch.arange(lines, device=start.device)[:, None]

    # One live beam to each option. The search widens to `beams` at the first step.
    option = torch.arange(most, device=start.device).expand(lines, -1)
    counts = torch.tensor([len(found) for found in options], device=start.device)
    scores = torch.where(option < counts[:, None], 0.0, -torch.inf)
    tokens, parent = start[:, None, None].expand(-1, most, 1), torch.zeros_like(line)
    trail = torch.zeros(lines, 1, 0, EMBEDDING_DIM + 1, device=start.device)  # states and fluency

    for step in range(steps):
        previous, joined = tokens[..., -1], masks.joined[line, option, step]
        # At the first step the options differ only in their masks, so one prediction serves.
        states = predict(tokens[:, : parent.shape[1], 1:], parent)
        gains = network.logits(states).log_softmax(-1)
        gains[..., PAD] = 0  # a line that has ended pads for free

        totals = masks.bias[line, option, step].add_(gains).add_(scores[..., None])
        totals.addcmul_(pairs.preferences[previous], joined[..., None] * PAIR_STEP)
        _ban_repeats(totals, tokens, joined, pairs.doubling)
        totals.scatter_(
            -1, pairs.banned_after(previous, masks.pair_rule[line, option, step]), -torch.inf
        )

        scores, chosen = totals.flatten(1).topk(beams)
        parent, token = chosen // totals.shape[-1], chosen % totals.shape[-1]
        tokens = torch.cat([tokens[line, parent], token[..., None]], dim=-1)
        option = option[line, parent]
        parent = parent if step else torch.zeros_like(parent)
        latest = torch.cat([states[line, parent], gains[line, parent, token, None]], dim=2)
        trail = torch.cat([trail[line, parent], latest[:, :, None]], dim=2)
    return Beams(tokens[..., 1:], scores, trail[..., :-1], trail[..., -1])
