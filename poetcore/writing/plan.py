"""Turns a request into a brief, and plans drafts: a tone pattern, and a line for each subject."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import TypeVar

import numpy as np

from poetcore.errors import InputError
from poetcore.prosody.books import group_named
from poetcore.prosody.forms import FORMS, LineType, pattern, templates, word_places
from poetcore.prosody.tones import misfit
from poetcore.request import Request
from poetcore.script import normalise
from poetcore.text import Text
from poetcore.themes.finder import Topic
from poetcore.themes.lexicon import Theme
from poetcore.themes.scene import Mood, other_sex, ruled_out, unhappy_terms, wrong_for_person
from poetcore.wording import reads_as_title
from poetcore.writing.desk import Desk
from poetcore.writing.draft import Brief, Draft
from poetcore.writing.masks import Masks

_RHYMED_OPENING_ODDS = {5: 0.4, 7: 6.0}  # as against an unrhymed one, by custom
_RHYMES_A_SEED = 4
# The lines that take a subject, in turn. A parallel couplet's second line is bound enough.
_SUBJECT_LINES = {4: (0, 1, 2, 3), 8: (0, 2, 4, 6, 1, 7, 3, 5)}

T = TypeVar("T")


def weighted_order(
    items: Sequence[T], weights: Sequence[float], rng: np.random.Generator
) -> list[T]:
    """A random order, in which an item comes first in proportion to its weight."""
    return [items[at] for at in np.argsort(rng.exponential(size=len(items)) / weights)]


def _by_rank(items: Sequence[T], rng: np.random.Generator) -> list[T]:
    return weighted_order(items, [1 / rank for rank in range(1, len(items) + 1)], rng)


def write_brief(desk: Desk, request: Request, topic: Topic, rng: np.random.Generator) -> Brief:
    form, masks = FORMS[request.form], desk.masks(request.book)
    given = [normalise(line) for line in request.lines]
    replaced = ""
    if request.rewrite:
        replaced, given[request.rewrite - 1] = given[request.rewrite - 1], ""
    heads = normalise(request.acrostic)
    kept = [line or head for _, line, head in zip_longest(range(form.lines), given, heads)]
    if request.rhyme:
        groups = [group_named(masks.book, request.rhyme)]
    else:  # each seed has some of them, or all would end their lines on the theme's favourite
        groups = rng.permutation(sorted(masks.open_groups(form))).tolist()[:_RHYMES_A_SEED]

    # A theme's own words are never out of place in its poem: 寒 in 寒食, 老 in 祝寿.
    own = " ".join([topic.subject, *(theme.name for theme in topic.themes)])
    of_family = any(theme.category == "family" for theme in topic.themes)
    unwanted = [*ruled_out(topic.scene), *(other_sex(topic.subject) if of_family else ())]
    if topic.mood == Mood.GLAD or (heads and topic.mood != Mood.SAD):  # an acrostic is a gift
        festive = any(theme.is_festive for theme in topic.themes)
        unwanted += unhappy_terms(festive or of_family)
        named = " ".join(word for t in topic.themes for word in t.key_phrases + t.images)
        unwanted += wrong_for_person(topic.subject, named) if festive else []
    unwanted = [term for term in unwanted if term not in own] + desk.blocklist.words
    hints, banned = desk.taste.hints(topic), "".join(term for term in unwanted if len(term) == 1)
    return Brief(
        form=form,
        topic=topic,
        masks=masks,
        groups=frozenset(groups),
        kept=tuple(text or "" for text in kept),
        replaced=replaced,
        title=normalise(request.title) or (topic.subject if reads_as_title(topic.subject) else ""),
        rng=rng,
        taste=desk.taste.for_poem(hints, topic.mood, banned, rng),
        endings=desk.taste.for_endings(rng),
        hints=hints,
        unwanted=re.compile("|".join(map(re.escape, unwanted)) or "(?!)"),
    )


def line_templates(draft: Draft, number: int) -> list[str]:
    """Those that suit the line's given head. Some do, whatever its tone, unless that is unknown."""
    brief = draft.brief
    shapes, head = templates(draft.pattern[number], brief.form.width), brief.kept[number][:1]
    above = brief.kept[number - 1] if number % 2 else ""
    is_bent = above[1:] and brief.masks.book.usual.tones.get(above[-2]) != "P"
    if is_bent and draft.pattern[number - 1] == LineType.ZZPPZ:  # a user's 大拗, repaired here
        shapes = tuple(f"{shape[:-3]}P{shape[-2:]}" for shape in shapes)
    fitting = [shape for shape in shapes if not head or brief.masks.takes_head(head, shape)]
    return fitting or ["xPPZP"]  # only this type binds its first tone, and this serves for both


def ways_to_place(draft: Draft, number: int, phrase: str) -> dict[int, list[str]]:
    """Each place where the phrase lies across no word break, with the templates that let it."""
    width, head = draft.brief.form.width, draft.brief.kept[number]
    places = {2: word_places(width), 3: (0, width - 3) if width == 7 else (2,), 4: (0,)}
    ways = {
        at: [
            template
            for template in line_templates(draft, number)
            if draft.brief.masks.admits(phrase, at, template, draft.groups)
        ]
        for at in places.get(len(phrase), ())
        if at >= len(head)
    }
    return {at: shapes for at, shapes in ways.items() if shapes}


def _kept_groups(brief: Brief, types: Sequence[LineType]) -> frozenset[str]:
    """The groups that most of the user's own rhymes share, unless the user has chosen another."""
    ends = [line[-1] for line in brief.kept[1::2] if line[1:]]
    # Line 1 may borrow a neighbouring rhyme, or end in a polyphone, so it counts for less.
    ends += ends + [line[-1] for line in brief.kept[: types[0].rhymes] if line[1:]]
    votes = Counter(group for end in ends for group in brief.masks.groups_of(end))
    shared = frozenset(group for group, count in votes.items() if count == max(votes.values()))
    return brief.groups if len(brief.groups) == 1 else shared or brief.groups


def _kept_misfit(masks: Masks, kept: Sequence[str], types: Sequence[LineType]) -> float:
    """How badly the user's own lines fit a pattern, by their words' readings."""
    cost = 0.0
    for line, line_type in zip(kept, types, strict=True):
        if line[1:]:
            for readings, weight in ((masks.book.listed, 1.0), (masks.book.usual, 0.3)):
                tones = [readings.tones.get(char, "") for char in line]
                for at in word_places(len(line)):
                    settled = masks.book.word_tones.get(line[at : at + 2], "xx")
                    for place, tone in enumerate(settled, at):
                        tones[place] = tones[place] if tone == "x" else tone
                cost += weight * misfit(tuple(tones), line_type)
    return cost


def _patterns(brief: Brief) -> list[tuple[LineType, ...]]:
    """Those that fit the user's own lines best, in a random order."""
    odds = [_RHYMED_OPENING_ODDS[brief.form.width] if first.rhymes else 1 for first in LineType]
    found = [pattern(t, brief.form.lines) for t in weighted_order(list(LineType), odds, brief.rng)]
    costs = [_kept_misfit(brief.masks, brief.kept, types) for types in found]
    return [types for types, cost in zip(found, costs, strict=True) if cost == min(costs)]


def _usable(draft: Draft, phrases: Sequence[str]) -> Iterator[str]:
    brief, spent = draft.brief, set(draft.spent)
    return (
        phrase
        for phrase in phrases
        if spent.isdisjoint(phrase)
        and not brief.unwanted.search(phrase)
        and not draft.scene.after(phrase)[1]
    )


def _with_subject(draft: Draft, theme: Theme, number: int) -> Draft | None:
    """Aim a phrase of the theme at the line. It must fit somewhere other than the rhyme."""
    rng, width = draft.brief.rng, draft.brief.form.width
    for phrase in _usable(draft, _by_rank(theme.key_phrases, rng) + theme.related + theme.images):
        places = ways_to_place(draft, number, phrase)
        rhymes = number and draft.pattern[number].rhymes
        if any(at + len(phrase) < width or not rhymes for at in places):
            keywords, scene = draft.keywords | {number: phrase}, draft.scene.after(phrase)[0]
            return replace(draft, keywords=keywords, scene=scene)
    return None


def _plan(brief: Brief, types: tuple[LineType, ...]) -> tuple[Draft, int]:
    """Also how many subjects had to do without a key phrase."""
    scene = brief.topic.scene.after(" ".join(brief.kept))[0]
    draft = Draft(brief, types, _kept_groups(brief, types), scene, title=brief.title)
    open_lines, wanting = list(filter(brief.is_open, _SUBJECT_LINES[brief.form.lines])), 0
    has_lines = len(open_lines) < brief.form.lines
    for theme in brief.topic.themes:
        shown = " ".join([*brief.kept, *draft.keywords.values()])
        if brief.replaced:
            is_owed = any(phrase in brief.replaced for phrase in theme.key_phrases)
        else:  # a first line is where its themes were found, unless words came with it
            is_owed = not has_lines or bool(brief.topic.subject)
        if not is_owed or any(phrase in shown for phrase in theme.key_phrases):
            continue
        if open_lines and (placed := _with_subject(draft, theme, open_lines[0])):
            draft = placed
            wanting += draft.keywords[open_lines.pop(0)] not in theme.key_phrases
        else:
            wanting += 2
    # A lone subject would fade after line 1, so its images take some of the other lines.
    main = brief.topic.themes[0]
    imagery = replace(main, key_phrases=main.images, related=[])
    if not has_lines and len(draft.keywords) <= brief.form.lines // 4:
        for number in brief.rng.permutation(open_lines[:2]).tolist()[: brief.form.lines // 4]:
            draft = _with_subject(draft, imagery, number) or draft
    return draft, wanting


def plan_draft(brief: Brief) -> Draft:
    plans = []
    for types in _patterns(brief):
        plans.append(_plan(brief, types))
        if not plans[-1][1]:
            break
    draft, _ = min(plans, key=lambda plan: plan[1])
    if not draft.keywords and not any(brief.kept):
        name = brief.topic.themes[0].name
        raise InputError(
            Text("No phrase of the theme {name} can stand in a regulated line.", name=name)
        )
    return draft
