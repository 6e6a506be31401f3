"""Stage 2: the title, by equation 3."""

from collections.abc import Sequence
from dataclasses import replace

from poetcore.writing.desk import Desk
from poetcore.writing.draft import Draft


def choose_titles(desk: Desk, drafts: Sequence[Draft]) -> list[Draft]:
    """Of the theme's titles that suit the lines so far, the most relevant to their words.

    It runs after the first line, to steer the others, and again to name the finished poem.
    """
    titled = []
    for draft, cut in zip(drafts, desk.segmenter.cut([d.lines for d in drafts]), strict=True):
        brief, theme = draft.brief, draft.brief.topic.themes[0]
        titles = [
            title
            for title in theme.titles
            if title not in draft.lines[0]
            and not draft.scene.after(title)[1]
            and not brief.unwanted.search(title)
        ] or [theme.name]
        words = [word for line in cut for word in line]
        best = titles[int(desk.topics.relevance(titles, words).sum(axis=1).argmax())]
        titled.append(replace(draft, title=brief.title or best))
    return titled
