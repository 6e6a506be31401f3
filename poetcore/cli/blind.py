"""The measures of `poetcore evaluate` that need a judge."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from poetcore.cli.options import AddCommand, add_poet_options, load_poet
from poetcore.console import positive

_REQUESTS = ["personal-test", "personal-tuning", "deaths-test", "harm-tuning"]


def add_sheet_folder(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="DIR", required=True, help="for the sheet")


def add_commands(add: AddCommand) -> None:
    forward = add("forwarding", help="write a sheet: would the asker send each poem, or be hurt?")
    asked = forward.add_mutually_exclusive_group().add_argument
    asked("--requests", choices=_REQUESTS, default=_REQUESTS[0], help=f"default: {_REQUESTS[0]}")
    asked("--photos", type=Path, metavar="DIR", help="100 of its labelled photos, instead")
    forward.add_argument("--effort", nargs="*", default=["default"], help="a poem at each")
    forward.add_argument(
        "--beside", type=Path, nargs="+", default=[], metavar="FILE", help="other writers' poems"
    )
    forward.set_defaults(run=_forwarding)

    match = add("match", help="write a sheet: which of five requests was each poem for?")
    match.add_argument("--from-line", type=int, choices=[1, 2], default=1, help="2 hides line 1")
    match.add_argument("--photos", type=Path, metavar="DIR", help="match photos, not words")
    match.add_argument("--count", type=positive, default=100, help="of photos; default: 100")
    match.add_argument("--tuning", action="store_true", help="not the test requests or photos")
    match.set_defaults(run=_match)

    pairs = add("pairs", help="write a sheet: is our poem or a peer's the better?")
    pairs.set_defaults(run=_pairs)
    ratings = add("ratings", help="write a sheet that tests a judge against people's ratings")
    ratings.set_defaults(run=_ratings)
    mending = add("mending", help="mend faulty poems, and write a sheet of each before and after")
    mending.add_argument("--systems", nargs="+", default=[], metavar="NAME", help="default: all")
    mending.add_argument("--most-faults", type=positive, metavar="N", help="default: any number")
    mending.add_argument("--count", type=positive, help="the first so many; default: all")
    mending.set_defaults(run=_mending)
    for parser in (pairs, ratings, mending):
        parser.add_argument("peers", type=Path, help="JSON Lines: system, topic, form, lines")
    for parser in (forward, match, pairs, ratings, mending):
        add_sheet_folder(parser)
    for parser in (forward, match, pairs, mending):
        add_poet_options(parser)

    score = add("score", help="score a filled sheet")
    score.add_argument("folder", type=Path, help="the sheet's --out")
    score.add_argument("filled", type=Path, nargs="*", help="judges' copies; default: the sheet")
    score.add_argument("--by-model", action="store_true", help="report it as model-labelled")
    score.add_argument("--baseline", default="release", help="the writer to compare others with")
    score.set_defaults(run=_score)


def ask_judge(options: Namespace, task: str) -> None:
    print(f"Give the judge {options.out / 'sheet.csv'}, and keep key.json back. Ask: {task}")
    print(f"Then run: poetcore evaluate score {options.out}, with --by-model if a model judged")


def _forwarding(options: Namespace) -> None:
    from poetcore.evaluation import blind, forwarding, sheets
    from poetcore.evaluation.requests import read_asked

    others = {path.stem: forwarding.read_poems(path) for path in options.beside}
    sheets.start_sheet(options.out)
    asked = (
        blind.asked_photos(options.photos, options.out)
        if options.photos
        else read_asked(options.requests)
    )
    poet = load_poet(options)
    ours = {effort: forwarding.write_answers(poet, asked, effort) for effort in options.effort}
    for effort, poems in ours.items():
        forwarding.save_poems(options.out / f"{effort}.tsv", poems)
    sheets.write_sheet(options.out, forwarding.forwarding_items(asked, others | ours))
    ask_judge(options, forwarding.QUESTION)


def _match(options: Namespace) -> None:
    from poetcore.evaluation import blind, sheets

    sheets.start_sheet(options.out)
    poet, line, tuning = load_poet(options), options.from_line, options.tuning
    items = (
        blind.photo_items(poet, options.photos, options.count, line, tuning, options.out)
        if options.photos
        else blind.request_items(poet, line, tuning)
    )
    sheets.write_sheet(options.out, items)
    ask_judge(options, "which of A to E was the poem written for?")


def _pairs(options: Namespace) -> None:
    from poetcore.evaluation import blind, sheets

    peers = blind.read_peers(options.peers)
    sheets.start_sheet(options.out)
    sheets.write_sheet(options.out, blind.pair_items(load_poet(options), peers))
    ask_judge(options, "which is the better poem on the topic: A, B or tie?")


def _mending(options: Namespace) -> None:
    from poetcore.evaluation import blind, forwarding, mending, sheets

    peers = blind.read_peers(options.peers)
    sheets.start_sheet(options.out)
    poems = mending.faulty_poems(
        poet := load_poet(options), peers, options.systems, options.most_faults
    )
    figures, items = mending.measure_mending(poet, poems[: options.count])
    sheets.write_sheet(options.out, items)
    print(figures)
    ask_judge(options, forwarding.QUESTION)


def _ratings(options: Namespace) -> None:
    from poetcore.evaluation import blind, sheets

    items = blind.rating_items(blind.read_peers(options.peers))
    sheets.start_sheet(options.out)
    sheets.write_sheet(options.out, items)
    ask_judge(options, "how good is the poem on its topic, from 1 to 10?")


def _score(options: Namespace) -> None:
    from poetcore.evaluation import forwarding
    from poetcore.evaluation.sheets import read_sheet, score_sheet

    items, answers = read_sheet(options.folder, options.filled)
    if items[0].columns == forwarding.COLUMNS:
        table = forwarding.forwarding_report(answers, options.baseline)
    else:
        table = score_sheet(options.folder, options.filled)
    print(f"These judgements are model-labelled.\n\n{table}" if options.by_model else table)
