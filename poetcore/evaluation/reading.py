"""Measures the intent reader against model-labelled requests."""

from poetcore.evaluation.requests import labelled_rows
from poetcore.intent.occasion import Occasion
from poetcore.intent.reader import IntentReader
from poetcore.training.network.texts import labelled

_TUNING = ["personal-tuning", "harm-tuning"]
_TEST = ["personal-test", "deaths-test", "reading-test"]


def reading_report(reader: IntentReader, tuning: bool) -> str:
    names = _TUNING if tuning else _TEST
    asked = [labelled(*row[2:]) for name in names for row in labelled_rows(name)]
    read = [(own.intent, reader.read(own.words)) for own in asked]
    measures = {
        "Occasion": [true.occasion == found.occasion for true, found in read],
        "Recipient": [true.recipient == found.recipient for true, found in read],
        "Names, where there are any": [a.names == b.names for a, b in read if a.names],
        "No name, where there is none": [not b.names for a, b in read if not a.names],
        "Words to leave out": [a.leave_out == b.leave_out for a, b in read if a.leave_out],
    }
    for grave in (Occasion.MOURNING, Occasion.DESPAIR):
        said = [(true.occasion == grave, found.occasion == grave) for true, found in read]
        measures[f"{grave.title()} is found"] = [found for true, found in said if true]
        measures[f"{grave.title()} is not imagined"] = [
            not found for true, found in said if not true
        ]
    rows = (f"| {name} | {sum(own)} of {len(own)} |" for name, own in measures.items() if own)
    return "\n".join(["| Reading | Right |", "|---|---|", *rows])
