"""Lists the product's prompts for a large model, and replays its answers to them.

Run it with no answers, have prompts.jsonl answered, and run it again with every file of answers
until no prompt is left. docs/large-model.md has the steps.
"""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from poetcore.cli.options import add_poet_options, load_poet
from poetcore.console import positive
from poetcore.evaluation.forwarding import save_poems
from poetcore.evaluation.replay import read_answers, replay
from poetcore.evaluation.requests import read_asked
from poetcore.request import Request


def _options(arguments: list[str] | None) -> Namespace:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("answers", type=Path, nargs="*", help="JSON Lines: id, answer")
    parser.add_argument("--out", type=Path, metavar="DIR", required=True)
    parser.add_argument("--requests", default="personal-test", help="or personal-tuning")
    parser.add_argument("--count", type=positive, default=100, help="of every third; default: 100")
    add_poet_options(parser)
    return parser.parse_args(arguments)


def _write_rows(path: Path, rows: list[dict[str, object]]) -> None:
    text = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    path.write_text(text, encoding="utf-8")


def main(arguments: list[str] | None = None) -> None:
    options = _options(arguments)
    answers, out = read_answers(options.answers), options.out
    out.mkdir(parents=True, exist_ok=True)
    asked = list(enumerate(read_asked(options.requests)))[::3][: options.count]
    requests = {at + 1: Request.of(own.words, form=own.form, seed=at) for at, own in asked}
    poet = load_poet(options)
    poems, unanswered, ways = replay(poet, requests, answers)
    _write_rows(out / "prompts.jsonl", [{"id": k, "messages": v} for k, v in unanswered.items()])
    _write_rows(out / "poems.jsonl", [{"number": k} | v.as_dict() for k, v in poems.items()])
    for way, count in ways.most_common():
        print(f"{count} {way}")
    regular = sum(poet.reader.check([own.lines], own.book)[0].ok for own in poems.values())
    print(f"{regular} of {len(poems)} poems are regular.")
    if unanswered:
        print(f"{len(unanswered)} prompts in {out / 'prompts.jsonl'} need answers. Then run again.")
    else:
        save_poems(out / "llm.tsv", {at: (own.title, own.lines) for at, own in poems.items()})
        print(f"Next: poetcore evaluate forwarding --beside {out / 'llm.tsv'} --out DIR")


if __name__ == "__main__":
    main()
