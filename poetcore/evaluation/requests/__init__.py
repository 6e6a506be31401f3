"""Model-written requests, as people would type them. Choices are made on the tuning list only."""

from pathlib import Path

from poetcore.errors import InputError
from poetcore.poem import Poem
from poetcore.poet import Poet
from poetcore.request import Request

KINDS = ("classical", "modern", "occasion")


def read_requests(*kinds: str, tuning: bool = False) -> list[str]:
    path = Path(__file__).parent / ("tuning.tsv" if tuning else "test.tsv")
    rows = (row.split("\t") for row in path.read_text(encoding="utf-8").splitlines())
    return [words for kind, words in rows if kind in (kinds or KINDS)]


def write_each(poet: Poet, requests: list[Request]) -> list[Poem]:
    """A refusal stops the measure, since leaving it out would flatter the figure."""
    poems = []
    for request, result in zip(requests, poet.write_all(requests), strict=True):
        if not isinstance(result, Poem):
            raise InputError(f"No poem for {request.words or 'a photo'}: {result}")
        poems.append(result)
    return poems
