"""Reads the bot's replies."""

import re

from poetcore import check


def lines_of(reply):
    return [line.rstrip("，。") for line in reply.text.split("\n\n")[0].splitlines()[1:]]


def theme_of(reply):
    """Also checks that the reply is a titled poem in correct metre, with its buttons."""
    verse, theme = reply.text.split("\n\n")
    assert re.match("《.+》\n", verse)
    assert check(verse).ok
    assert reply.buttons[0] == ["👍", "👎"]
    return theme.removeprefix("Theme: ")
