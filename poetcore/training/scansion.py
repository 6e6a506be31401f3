"""Finds the tone pattern that each corpus poem follows, a whole form at a time."""

import numpy as np
from numpy.typing import NDArray

from poetcore.prosody.forms import Form, LineType, pattern, templates
from poetcore.prosody.rhymes import Readings
from poetcore.training.corpus import Verse


def code_points(poems: list[Verse], form: Form) -> NDArray[np.uint32]:
    """[poems, lines, width]."""
    encoded = "".join(poem.text for poem in poems).encode("utf-32-le")
    return np.frombuffer(encoded, dtype=np.uint32).reshape(-1, form.lines, form.width)


def scan(
    chars: NDArray[np.uint32], form: Form, readings: Readings
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Each line's type in the poem's closest pattern, and whether it fits: both [poems, lines].

    A character of unknown tone fits anywhere.
    """
    allowed = {tone: np.ones(0x110000, dtype=bool) for tone in "PZx"}
    for tone in "PZ":
        allowed[tone][[ord(c) for c, tones in readings.tones.items() if tone not in tones]] = False

    def fits(line: int, line_type: LineType) -> NDArray[np.bool_]:
        by_template = [
            np.all([allowed[tone][chars[:, line, at]] for at, tone in enumerate(template)], axis=0)
            for template in templates(line_type, form.width)
        ]
        return np.asarray(np.any(by_template, axis=0))

    patterns = [pattern(first, form.lines) for first in LineType]
    fitting = np.array([[fits(*line) for line in enumerate(types)] for types in patterns])
    best = fitting.sum(axis=1).argmax(axis=0)
    return np.array(patterns)[best], fitting[best, :, np.arange(len(chars))]
