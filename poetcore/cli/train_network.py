"""The kinds of `poetcore train` that make the parts of a format-2 bundle."""

import json
import random
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from poetcore.bundle import MARKER_WORDS, STOCK_WORDS, SYNONYMS, Bundle
from poetcore.cli.options import AddCommand, announce
from poetcore.console import positive
from poetcore.errors import InputError
from poetcore.script import has_chinese

if TYPE_CHECKING:
    from poetcore.training.network.fitting import Schedule
    from poetcore.training.network.steps import Steps
    from poetcore.training.network.texts import Text

_NETWORK, _PARTS, _BUNDLE = "network", "parts", "new-bundle"
_DRAFTS, _RATINGS = "drafts", "ratings.tsv"
_DRAFTS_EACH = 6


def add_kinds(add: AddCommand) -> dict[ArgumentParser, str]:
    """Return each kind's parser, with the name of its output in the work folder."""
    network = add("network", help="train a network that reads the request")
    network.add_argument(
        "--start", default="large", help="bert, large (the default), small, writer or a folder"
    )
    shape = network.add_mutually_exclusive_group().add_argument
    shape("--keep", type=int, nargs="+", default=[], metavar="LAYER", help="only these, from 0")
    shape("--new", type=positive, nargs=2, default=[], metavar=("LAYERS", "WIDTH"))
    network.add_argument("--taught-by", default=None, metavar="NETWORK", help="as for --start")
    network.add_argument(
        "--pairs-share", type=float, default=1.0, help="of the texts; the rest are old. Default: 1"
    )
    network.set_defaults(kind=_network, shares={"millions", "dropout", "batch", "corpus", "data"})

    adapter = add("adapter", help="train an adapter on a large network")
    adapter.add_argument("adapter", choices=["writer", "critic", "intent"])
    adapter.add_argument("--on", default="large", metavar="DIR", help="default: the bundle's")
    adapter.add_argument("--start", type=Path, default=None, metavar="FILE", help="to go on from")
    adapter.set_defaults(kind=_adapter, shares={"millions", "dropout", "batch"})

    assemble = add("bundle", help="copy a bundle, with newly trained parts in place of its own")
    assemble.add_argument("parts", type=Path, help="a folder of files with a bundle's names")
    assemble.set_defaults(kind=_assemble, shares={"data"})

    drafts = add("drafts", help="write a sheet of the writer's drafts, for judges to rate")
    drafts.add_argument("--count", type=positive, default=500, help="of requests; default: 500")
    drafts.add_argument("--beams", type=positive, default=2, help="for each draft; default: 2")
    drafts.add_argument("--seed", type=int, default=0)
    drafts.set_defaults(kind=_drafts, shares=set())

    ratings = add("ratings", help="turn a filled sheet of drafts into a file of ratings")
    ratings.add_argument("folder", type=Path, help="the sheet's --out")
    ratings.add_argument("filled", type=Path, nargs="*", default=[], help="judges' copies")
    ratings.set_defaults(kind=_ratings, shares=set())

    stock = add("stock-words", help="find the words that the writer overuses")
    stock.add_argument("--count", type=positive, default=200, help="poems a round; default: 200")
    stock.set_defaults(kind=_stock_words, shares=set())

    lists = add("word-lists", help="make the lists of marker words and of synonyms")
    lists.set_defaults(kind=_word_lists, shares=set())

    for parser, rate in ((network, 1e-4), (adapter, 1e-3)):
        parser.add_argument("--millions", type=float, required=True, help="of tokens to read")
        parser.add_argument(
            "--rate", type=float, default=rate, help=f"at its peak; default: {rate}"
        )
        parser.add_argument("--dropout", type=float, metavar="SHARE")
        parser.add_argument("--batch", type=positive, metavar="TOKENS")
    network.add_argument("--corpus", type=Path, metavar="DIR", help="default: fetch it")
    for parser in (network, assemble):
        parser.add_argument("--data", type=Path, metavar="DIR", help="more old poems and texts")
    for parser in (network, adapter, assemble, drafts, stock, lists):
        parser.add_argument(
            "--pairs", type=Path, default=Path("data"), metavar="DIR", help="default: data"
        )
    return {
        network: _NETWORK,
        adapter: _PARTS,
        stock: _PARTS,
        lists: _PARTS,
        assemble: _BUNDLE,
        drafts: _DRAFTS,
        ratings: _RATINGS,
    }


def _steps(options: Namespace) -> "Steps":
    from poetcore.network.precision import best_device
    from poetcore.training.network.steps import Steps

    return Steps(Bundle.open(options.bundle), options.pairs, best_device(options.device))


def _schedule(options: Namespace) -> "Schedule":
    from poetcore.training.network.fitting import Schedule

    return Schedule(options.millions, options.rate, options.dropout, options.batch)


def _old_texts(options: Namespace) -> list["Text"]:
    from poetcore.training.build import Inputs
    from poetcore.training.network.old_texts import corpus_texts, extra_texts

    inputs = Inputs(options.corpus, data=options.data)
    return [*corpus_texts(inputs.read_corpus(options.work)), *extra_texts(options.data)]


def _network(options: Namespace) -> None:
    if not 0 <= options.pairs_share <= 1 or (options.new and options.new[1] % 64):
        raise InputError("--pairs-share must be from 0 to 1, and a new width a multiple of 64.")
    out = options.out or options.work / _NETWORK
    if any(out.glob("*")):
        raise InputError(f"{out} is not empty. Choose another --out.")
    steps, schedule = _steps(options), _schedule(options)
    network = steps.starting_network(options.start, options.keep, options.new)
    old = _old_texts(options) if options.pairs_share < 1 else []
    steps.train_network(network, options.taught_by, old, options.pairs_share, schedule, out)
    print(f"The network is in {out}")


def _adapter(options: Namespace) -> None:
    out = options.out or options.work / _PARTS
    _steps(options).train_adapter(
        options.adapter, options.on, options.start, _schedule(options), out
    )
    print(f"The adapter is in {out}")


def _assemble(options: Namespace) -> None:
    from poetcore.training.network.old_texts import added_poems, extra_texts

    old = [*added_poems(options.data), *extra_texts(options.data)]
    announce(_steps(options).assemble(options.parts, old, options.out or options.work / _BUNDLE))


def _requests(options: Namespace) -> list[str]:
    from poetcore.training.network.texts import read_labelled_requests

    # English reaches the writer only as themes, so it teaches little.
    requests = read_labelled_requests(options.pairs)
    if not (words := [own.words for own in requests if has_chinese(own.words)]):
        raise InputError(f"{options.pairs} has no requests. Give the repository's data folder.")
    return words


def _stock_words(options: Namespace) -> None:
    from poetcore.blocklist import Blocklist
    from poetcore.poet import Poet
    from poetcore.training.network.stock_words import find_stock_words

    asked, base = _requests(options), Poet.load(options.bundle, device=options.device)
    load_poet = partial(Poet, base.bundle, base.lexicon, base.device, blocklist=Blocklist())
    found = find_stock_words(load_poet, asked, options.count)
    print(f"{len(found)} stock words are in {_save_part(options, STOCK_WORDS, found)}")


def _word_lists(options: Namespace) -> None:
    from poetcore.training.network.marker_words import find_marker_words
    from poetcore.training.network.texts import read_synonyms

    if not (found := find_marker_words(options.pairs)):
        raise InputError(f"{options.pairs} has no pairs. Give the repository's data folder.")
    _save_part(options, SYNONYMS, read_synonyms(options.pairs))
    print(f"The lists are in {_save_part(options, MARKER_WORDS, found)}")


def _save_part(options: Namespace, name: str, part: object) -> Path:
    (out := options.out or options.work / _PARTS).mkdir(parents=True, exist_ok=True)
    (out / name).write_text(json.dumps(part, ensure_ascii=False, indent=0), encoding="utf-8")
    return Path(out)


def _drafts(options: Namespace) -> None:
    from poetcore.evaluation import sheets
    from poetcore.poet import Poet
    from poetcore.training.network import drafts

    sheets.start_sheet(out := options.out or options.work / _DRAFTS)
    words = _requests(options)
    asked = random.Random(options.seed).sample(words, min(options.count, len(words)))
    poet = Poet.load(options.bundle, device=options.device)
    items = drafts.draft_items(poet, asked, _DRAFTS_EACH, options.beams, options.seed)
    sheets.write_sheet(out, list(items))
    print(f"Give the judge {out / sheets.SHEET}. Ask: {drafts.QUESTION}")


def _ratings(options: Namespace) -> None:
    from poetcore.evaluation.sheets import read_sheet
    from poetcore.training.network.drafts import COLUMNS, ratings_file

    items, answers = read_sheet(options.folder, options.filled)
    if items[0].columns != COLUMNS:
        raise InputError(f"{options.folder} is not a sheet of drafts.")
    if (out := options.out or options.work / _RATINGS).exists():
        raise InputError(f"{out} already exists. Choose another --out.")
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(ratings_file(answers), encoding="utf-8")
    print(f"{len(answers)} ratings are in {out}")
