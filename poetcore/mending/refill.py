"""Has the network refill the faulty words of a poem, and scores the lines that result."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import starmap
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from poetcore.mending.plans import WORD_SWAP, Plan, Repair, Source
from poetcore.mending.sense import CHANGE, Sense
from poetcore.network import inputs
from poetcore.network.cache import BeamDecoder, Cache
from poetcore.network.inputs import RHYME, TOKEN, Rows, stacked
from poetcore.network.model import Network
from poetcore.network.vocabulary import START
from poetcore.prosody.books import PINGSHUI
from poetcore.prosody.rhymes import group_number
from poetcore.writing.beam import beam_search
from poetcore.writing.draft import Brief
from poetcore.writing.masks import LineMask

_BEAMS_IN_ALL, _FEWEST_BEAMS, _MOST_BEAMS = 80, 6, 24
_MOST_REWORDINGS = 8


class Choice(NamedTuple):
    """A line that could stand in place of a faulty one."""

    text: str
    gain: float  # over the faulty line, in sense and likelihood, less the cost of its changes


def _open_places(source: Source, repair: Repair) -> set[int]:
    """Return the places of every word that has a wrong character."""
    words = (word for word in source.words if not repair.wrong.isdisjoint(word))
    return {at for word in words for at in word if at >= source.locked}


def _up_to(cache: Cache, rows: Sequence[int], unseen: Sequence[int]) -> Cache:
    """Copy rows of a cache, and hide some of the last entries of each."""
    cache, length = cache.select(rows), cache.visible.shape[1]
    places = torch.arange(length, device=cache.visible.device)
    return replace(
        cache, visible=cache.visible & (places < length - places.new_tensor(unseen)[:, None])
    )


class Refiller:
    def __init__(self, network: Network, sense: Sense) -> None:
        self._network, self._vocabulary, self._sense = network, network.vocabulary, sense

    def _slots(self, brief: Brief, number: int, before: str, line: str, tones: str) -> Rows:
        """Return a line's slots, each with the character before it."""
        slots = inputs.line_slots(brief.form.layout, number, tones)
        slots[:, TOKEN] = [START, *self._vocabulary.encode(before[-1:] + line[:-1])][-len(line) :]
        return slots

    def _masks(self, brief: Brief, lines: Sequence[Source], repair: Repair) -> list[LineMask]:
        source, last = lines[repair.source], len(lines[repair.source].text) - 1
        preference = brief.bias - self._sense.character_costs(source.text)
        opened = _open_places(source, repair)
        # No new character may repeat one that stays.
        others = "".join(line.text for line in lines if line is not source)
        preference[:, self._vocabulary.encode(others)] = -np.inf
        groups = frozenset(repair.group if last in repair.wrong else "")
        masks = [brief.masks.line(own, groups, preference) for own in repair.templates]
        for mask, template in zip(masks, repair.templates, strict=True):
            for at, token in enumerate(self._vocabulary.encode(source.text)):
                is_needed = repair.group and at == last
                if at not in opened or (is_needed and at not in repair.wrong):
                    mask.force([token], at)
                elif at == last and at in repair.wrong:
                    mask.bias[at, token] = -np.inf
                elif source.tones[at] and template[at] in source.tones[at] + "x":
                    mask.bias[at, token] = 0  # the checker allows readings that a writer would not
        return masks

    def _read_plan(
        self, brief: Brief, lines: Sequence[Source], plan: Plan
    ) -> tuple[Rows, list[Rows]]:
        """Return the prefix, which shows what stays, and each line's slots."""
        given, slots, before = [], [], ""
        for number, repair in enumerate(plan.repairs):
            source = lines[repair.source]
            slots.append(self._slots(brief, number, before, source.text, repair.templates[0]))
            kept = sorted(set(range(len(source.text))) - _open_places(source, repair))
            given.append(inputs.given_rows(slots[-1], self._vocabulary.encode(source.text))[kept])
            slots[-1][:, RHYME] = group_number(plan.group * (brief.masks.book.name == PINGSHUI))
            before = source.text
        # The faulty lines stand as the request, so that the network keeps to their sense.
        asked = " ".join([brief.title, *(lines[r.source].text for r in plan.repairs if r.wrong)])
        return np.concatenate([inputs.request_rows(self._vocabulary, asked), *given]), slots

    def _propose(
        self, brief: Brief, lines: Sequence[Source], plans: Sequence[Plan]
    ) -> dict[Repair, list[str]]:
        """Refill every faulty line at once. Each follows the lines above as they stood."""
        places = {
            repair: (at, number)
            for at, plan in reversed(list(enumerate(plans)))
            for number, repair in enumerate(plan.repairs)
            if repair.wrong
        }
        prefixes, slots = zip(*(self._read_plan(brief, lines, plan) for plan in plans), strict=True)
        verses = [np.concatenate(own) for own in slots]
        cache, _ = Cache.of_prefixes(self._network, prefixes).read(
            range(len(plans)), verses, causal=True
        )
        unseen = [sum(map(len, slots[at][number:])) for at, number in places.values()]
        cache = _up_to(cache, [at for at, _ in places.values()], unseen)
        beams = min(_MOST_BEAMS, max(_FEWEST_BEAMS, _BEAMS_IN_ALL // len(places)))
        own_slots = [slots[at][number] for at, number in places.values()]
        decoder = BeamDecoder(cache, range(len(places)), own_slots, beams)
        opened = [_open_places(lines[repair.source], repair) for repair in places]
        is_given = torch.tensor(
            [[at not in own for at in range(brief.form.width)] for own in opened],
            device=self._network.device,
        )

        def predict(written: Tensor, parents: Tensor) -> Tensor:
            """A given character is free, since the network never learned to predict one."""
            return decoder(written, parents).masked_fill_(
                is_given[:, written.shape[2], None, None], 0
            )

        start = torch.full((len(places),), START, device=self._network.device)
        masks = [self._masks(brief, lines, repair) for repair in places]
        found = beam_search(predict, start, masks, None, beams, repeats=True)
        proposed = {}
        for repair, tokens, scores in zip(
            places, found.tokens.tolist(), found.scores.tolist(), strict=True
        ):
            old = lines[repair.source].text
            old_tokens = self._vocabulary.encode(old)
            proposed[repair] = [
                "".join(
                    char if token == was else self._vocabulary.decode([token])
                    for char, was, token in zip(old, old_tokens, beam, strict=True)
                )
                for beam, score in zip(tokens, scores, strict=True)
                if score > -np.inf
            ]
        return proposed

    def _likelihoods(
        self, brief: Brief, lines: Sequence[Source], versions: Sequence[tuple[int, str]]
    ) -> list[float]:
        """Return the log probability of each version of a line, after the lines above it."""
        texts, readings = [line.text for line in lines], brief.masks.book.usual

        def slots(number: int, line: str) -> Rows:
            tones = readings.line_tones(line, rhymes=bool(number % 2))
            return self._slots(brief, number, "".join(texts[:number]), line, tones)

        request = inputs.request_rows(self._vocabulary, brief.title)
        verse = np.concatenate([slots(*own) for own in enumerate(texts)])
        cache, _ = Cache.of_prefixes(self._network, [request]).read([0], [verse], causal=True)
        # All the versions follow one copy of the poem, and each sees only its own tokens.
        device, width, entries = self._network.device, brief.form.width, cache.visible.shape[1]
        numbers = torch.tensor([number for number, _ in versions], device=device)
        above = torch.arange(entries, device=device) < len(request) + width * numbers[:, None]
        version = torch.arange(len(versions), device=device).repeat_interleave(width)
        own = (version[:, None] == version).tril()
        mask = torch.cat([above.repeat_interleave(width, dim=0), own], dim=1)
        rows = stacked([np.concatenate([slots(*version) for version in versions])])
        buffer = cache.select([0], room=rows.shape[1]).buffer
        states = self._network(torch.from_numpy(rows).to(device), mask[None], buffer)
        targets = numbers.new_tensor(self._vocabulary.encode("".join(t for _, t in versions)))
        logits = self._network.logits(states)[0].float()
        losses = functional.cross_entropy(logits, targets, reduction="none")
        return [-loss for loss in losses.view(-1, width).sum(dim=1).tolist()]

    def _costs(
        self, brief: Brief, source: Source, repair: Repair, proposed: list[str]
    ) -> dict[str, float]:
        """Return the cost of the network's lines, of the closest rewordings, and of any swaps."""
        reworded = [
            line
            for line in self._sense.rewordings(source, _open_places(source, repair))
            if repair.fits(line, source, brief.masks.book)
        ]
        costs = zip(self._sense.line_costs(source, reworded), reworded, strict=True)
        texts = [*proposed, *(line for _, line in sorted(costs)[:_MOST_REWORDINGS])]
        found = dict(zip(texts, self._sense.line_costs(source, texts), strict=True))
        return found | dict.fromkeys(repair.swaps, CHANGE * WORD_SWAP)

    def choices(
        self, brief: Brief, lines: Sequence[Source], plans: Sequence[Plan]
    ) -> dict[Repair, list[Choice]]:
        """Return the lines that could make each repair of the plans, the best first."""
        if not any(repair.wrong for plan in plans for repair in plan.repairs):
            return {}
        costs = {
            repair: self._costs(brief, lines[repair.source], repair, texts)
            for repair, texts in self._propose(brief, lines, plans).items()
        }
        versions = list(
            dict.fromkeys(
                (repair.source, text)
                for repair, own in costs.items()
                for text in (lines[repair.source].text, *own)
            )
        )
        likelihoods = dict(zip(versions, self._likelihoods(brief, lines, versions), strict=True))
        found = {}
        for repair, own in costs.items():
            before = likelihoods[repair.source, lines[repair.source].text]
            gains = {t: likelihoods[repair.source, t] - before - cost for t, cost in own.items()}
            found[repair] = sorted(starmap(Choice, gains.items()), key=lambda choice: -choice.gain)
        return found
