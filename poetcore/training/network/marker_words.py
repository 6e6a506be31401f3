"""Finds the words that mark a poem as meant for another occasion, situation or recipient.

The network rarely chooses such a word, except where the metre rules out the right one.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from poetcore.intent.occasion import Intent
from poetcore.prosody.forms import word_places
from poetcore.training.network.texts import read_labelled_pairs

_COMMON, _LEAST_USES = 0.08, 12  # a marker is in this share, and this many, of some group's poems
_RARER = 15  # and is forbidden to a group that uses it this many times less often
_SMOOTHING = 0.5
_UNEXPLAINED = 4  # and this many times less often than its occasions would explain

Poems = list[tuple[Intent, set[str]]]  # each with the words that its request does not hold


def _words(lines: Sequence[str]) -> set[str]:
    pairs = {line[at : at + 2] for line in lines for at in word_places(len(line))}
    return pairs.union(*lines)


def _shares(poems: Poems) -> dict[str, float]:
    uses = Counter(word for _, words in poems for word in words)
    return defaultdict(float, {word: count / len(poems) for word, count in uses.items()})


def _grouped(poems: Poems, group_of: Callable[[Intent], str]) -> dict[str, Poems]:
    groups: dict[str, Poems] = defaultdict(list)
    for intent, words in poems:
        if group := group_of(intent):
            groups[group].append((intent, words))
    return groups


def _markers(groups: dict[str, Poems]) -> dict[str, list[str]]:
    """Return, for each group, the words that are common in another and far rarer in it."""
    shares, highest = {name: _shares(own) for name, own in groups.items()}, dict[str, float]()
    for name, own in shares.items():
        for word, share in own.items():
            if share >= max(_COMMON, _LEAST_USES / len(groups[name]), highest.get(word, 0)):
                highest[word] = share
    return {
        name: [
            word
            for word, share in sorted(highest.items())
            if own[word] + _SMOOTHING / len(groups[name]) < share / _RARER
        ]
        for name, own in shares.items()
    }


def find_marker_words(data: Path) -> dict[str, str]:
    """Return, for each group of requests, the words that its poems may not hold."""
    poems = [
        (request.intent, {word for word in _words(text.lines) if word not in request.words})
        for text, (request, _) in read_labelled_pairs(data)
        if request.intent.is_personal and not text.held_out
    ]
    by_occasion = _grouped(poems, lambda intent: intent.occasion)
    found, usual = _markers(by_occasion), {name: _shares(own) for name, own in by_occasion.items()}
    for groups in (
        _grouped(poems, lambda intent: intent.situation),
        _grouped(poems, lambda intent: intent.recipient),
    ):
        for name, words in _markers(groups).items():
            # 福 is rare in poems for nobody only because few of those are greetings.
            occasions, own = Counter(i.occasion for i, _ in groups[name]), _shares(groups[name])
            found[name] = [
                word
                for word in words
                if _UNEXPLAINED * own[word] * occasions.total()
                <= sum(count * usual[occasion][word] for occasion, count in occasions.items())
            ]
    return {name: " ".join(words) for name, words in sorted(found.items())}
