"""Stage 2: the title, by equation 3."""

from collections.abc import Sequence
from dataclasses import replace

from poetcore.intent.occasion import Occasion
from poetcore.script import normalise
from poetcore.writing.draft import Draft
from poetcore.writing.writer import Writer

_MOST_NAME_CHARS = 12  # so that a title fits on a card
# What stands before a name, by situation or occasion, if the network has no title for it.
_VERBS: dict[str, str] = {"condolence": "慰", Occasion.MOURNING: "忆"}


def _titles(draft: Draft, proposed: Sequence[str]) -> list[str]:
    """Return the titles that may be used. A name that the user gave is in each."""
    topic = draft.brief.topic
    theme, names = topic.themes[0], list(map(normalise, topic.intent.names))
    listed = [title for title in theme.titles if not draft.scene.after(title)[1]]

    def allowed(titles: Sequence[str]) -> list[str]:
        return list(filter(draft.admits_title, titles))

    if names:
        verb = _VERBS.get(topic.intent.situation) or _VERBS.get(topic.intent.occasion, "赠")
        return allowed(proposed) or [verb + "".join(names)[:_MOST_NAME_CHARS]]
    # A theme's titles suit a poem on the theme, but may miss what a sentence says about it.
    if topic.is_bare:
        return allowed([*proposed, *listed]) or [theme.name]
    if proposed and topic.intent.is_personal:
        return allowed(proposed) or ["无题"]
    return allowed(proposed) or allowed(listed) or allowed([theme.name]) or ["无题"]


def choose_titles(
    writer: Writer, drafts: Sequence[Draft], proposed: Sequence[Sequence[str]] = ()
) -> list[Draft]:
    """Give each draft the title that is most relevant to its words, by LDA.

    It runs after the first line, on the theme's titles. It runs again for the finished poem,
    when the network has `proposed` some too.
    """
    titled, cuts = [], writer.words([draft.lines for draft in drafts])
    for draft, words, own in zip(drafts, cuts, proposed or [()] * len(drafts), strict=True):
        titles = _titles(draft, own)
        best = titles[int(writer.topics.relevance(titles, words).sum(axis=1).argmax())]
        titled.append(replace(draft, title=draft.brief.title or best))
    return titled
