"""Stage 2: the title, by equation 3."""

from collections.abc import Sequence

from poetcore.writing.draft import Desk, Draft


def choose_titles(desk: Desk, drafts: Sequence[Draft]) -> None:
    """Of the theme's titles that are not in the first line, the most relevant to its words."""
    cut = desk.segmenter.cut([draft.lines for draft in drafts])
    for draft, [words] in zip(drafts, cut, strict=True):
        theme = draft.themes[0]
        titles = [title for title in theme.titles if title not in draft.lines[0]] or [theme.name]
        draft.title = titles[int(desk.topics.relevance(titles, words).sum(axis=1).argmax())]
