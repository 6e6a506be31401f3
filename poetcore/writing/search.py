"""Writes the next line of every draft with the network that reads the request."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from poetcore.network.cache import BeamDecoder, Cache
from poetcore.network.inputs import stacked
from poetcore.network.model import Network
from poetcore.network.vocabulary import START
from poetcore.prosody.forms import stressed_places
from poetcore.writing import slots
from poetcore.writing.beam import beam_search
from poetcore.writing.critic import Critic, line_rows
from poetcore.writing.draft import Draft
from poetcore.writing.plan import line_templates, ways_to_place, weighted_order
from poetcore.writing.writer import Candidate, Prompt, Search, Writer, given_lines

_CHANCE = 0.3  # the scale of the noise that makes each draft try other lines
# What the critic's verdicts are worth, in units of log probability.
_POINT, _HARM, _FAULT = 8.0, 35.0, 4.0


def _templates(draft: Draft) -> list[str]:
    """Choose templates that agree in the tones that the network is told."""
    number = len(draft.lines)
    keyword = draft.keywords.get(number)
    found = (
        ways_to_place(draft, number, keyword)[draft.anchor - 1]
        if keyword
        else line_templates(draft, number)
    )
    first = weighted_order(found, [3.0] + [1.0] * (len(found) - 1), draft.brief.rng)[0]
    told = stressed_places(len(first))
    return [own for own in found if all(own[at] == first[at] for at in told)]


class SlotSearch:
    """A `Search` that fills each line's slots by beam search.

    Several networks are averaged, which drops the odd words that only one of them favours.
    """

    def __init__(
        self, writer: Writer, networks: Sequence[Network], plans: Sequence[Draft], beams: int
    ) -> None:
        self._writer, self._beams = writer, beams
        prefixes = [slots.prefix(writer.vocabulary, plan) for plan in plans]
        self._caches = [Cache.of_prefixes(network, prefixes) for network in networks]

    def next_lines(self, drafts: Sequence[Draft]) -> list[Candidate]:
        given = given_lines(drafts)
        open_drafts = {at: draft for at, draft in enumerate(drafts) if at not in given}
        return [*given.values(), *(self._write(open_drafts) if open_drafts else ())]

    def keep(self, chosen: Sequence[Candidate]) -> None:
        vocabulary, number = self._writer.vocabulary, len(chosen[0].draft.lines) - 1
        lines = [slots.line_slots(vocabulary, own.draft, number) for own in chosen]
        parents = [own.parent for own in chosen]
        self._caches = [cache.read(parents, lines, causal=True)[0] for cache in self._caches]

    def _prompt(self, draft: Draft, templates: Sequence[str]) -> Prompt:
        tokens, anchor = len(self._writer.vocabulary), 0 if draft.lines else draft.anchor
        chance = _CHANCE * draft.brief.rng.standard_normal(tokens, dtype=np.float32)
        bias = np.zeros((draft.next_line.width, tokens), dtype=np.float32)
        return self._writer.prompt(draft, templates, anchor, chance, bias)

    def _write(self, drafts: dict[int, Draft]) -> list[Candidate]:
        writer, prompts, lines, forced = self._writer, {}, [], []
        for at, draft in drafts.items():
            templates = _templates(draft)
            prompts[at] = self._prompt(draft, templates)
            lines.append(slots.line_slots(writer.vocabulary, draft, len(draft.lines), templates[0]))
            forced.append(np.isfinite(prompts[at].options[0].bias).sum(axis=1) == 1)
        is_forced = torch.from_numpy(stacked(forced, left=True)).to(writer.device).bool()
        decoders = [BeamDecoder(own, list(drafts), lines, self._beams) for own in self._caches]

        def predict(written: Tensor, parents: Tensor) -> Tensor:
            """A given character is free, since the network never learned to predict one."""
            is_given = is_forced[:, written.shape[2], None, None]
            gains, *others = (decoder(written, parents) for decoder in decoders)
            if others:
                gains = torch.stack([gains, *others]).mean(dim=0).log_softmax(2)
            return gains.masked_fill_(is_given, 0)

        found = beam_search(
            predict,
            torch.full((len(drafts),), START, device=writer.device),
            [prompt.options for prompt in prompts.values()],
            next(iter(drafts.values())).brief.masks.pairs(backward=False),
            self._beams,
        )
        return writer.candidates(prompts, found)


class JudgedSearch:
    """A `Search` that adds the critic's verdicts to the merit of another's candidates."""

    def __init__(self, search: Search, critic: Critic, plans: Sequence[Draft]) -> None:
        self._search, self._critic = search, critic
        self._cache = critic.read_requests([plan.brief.topic.prompt for plan in plans])
        self._rows = list(range(len(plans)))  # each draft's row in the cache
        self._candidate_rows: dict[tuple[int, str], int] = {}

    def next_lines(self, drafts: Sequence[Draft]) -> list[Candidate]:
        if not (candidates := self._search.next_lines(drafts)):
            return []
        vocabulary, number = self._critic.vocabulary, len(drafts[0].lines)
        lines = [
            line_rows(vocabulary, own.draft.brief.form.layout, number, own.draft.lines[-1])
            for own in candidates
        ]
        parents = [self._rows[own.parent] for own in candidates]
        self._cache, verdicts = self._critic.read_lines(self._cache, parents, lines)
        self._candidate_rows = {
            (c.parent, c.draft.lines[-1]): at for at, c in enumerate(candidates)
        }
        promises = (_POINT * verdicts.score - _HARM * verdicts.harm.sigmoid()).flatten().tolist()
        costs = (_FAULT * softplus(verdicts.fault)).flatten().tolist()
        judged = []
        for own, promise, cost in zip(candidates, promises, costs, strict=True):
            # The forecast for the whole poem replaces the one that was made a line ago.
            merit = own.draft.merit - own.draft.promise + promise - cost
            judged.append(own._replace(draft=replace(own.draft, merit=merit, promise=promise)))
        return judged

    def keep(self, chosen: Sequence[Candidate]) -> None:
        self._search.keep(chosen)
        self._rows = [self._candidate_rows[own.parent, own.draft.lines[-1]] for own in chosen]
