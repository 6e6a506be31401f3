"""`poetcore evaluate`."""

from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from poetcore.cli.options import AddCommand, add_bundle, add_device, add_lexicon
from poetcore.cli.train import add_corpus_options

if TYPE_CHECKING:
    from poetcore.poet import Poet
    from poetcore.reading.reader import Reader


def add_commands(add: AddCommand) -> None:
    measures = add("evaluate", help="measure a bundle").add_subparsers(
        required=True, metavar="MEASURE"
    )
    poems = measures.add_parser("poems", help="write poems on varied themes, and check them")
    poems.add_argument("--count", type=int, default=200)
    poems.add_argument("--show", action="store_true", help="print every poem")
    poems.set_defaults(run=_poems)

    photos = measures.add_parser("photos", help="recognise labelled photos")
    photos.add_argument("folder", type=Path, help="holds labels.tsv, and a folder for each label")
    photos.set_defaults(run=_photos)

    segmentation = measures.add_parser("segmentation", help="the Tang paper's Table 2")
    segmentation.add_argument(
        "file",
        type=Path,
        nargs="?",
        help='JSON Lines, each with "lines" as lists of words; default: our model-labelled poems',
    )
    segmentation.set_defaults(run=_segmentation)

    corpus = measures.add_parser("corpus", help="perplexity, parallelism and rhyme table coverage")
    add_corpus_options(corpus)
    corpus.set_defaults(run=_corpus)

    for parser in (poems, photos, segmentation, corpus):
        add_bundle(parser)
    for parser in (poems, photos):
        add_lexicon(parser)
    for parser in (poems, photos, corpus):
        add_device(parser)


def _poet(options: Namespace) -> "Poet":
    from poetcore.poet import Poet

    return Poet.load(options.bundle, lexicon=options.lexicon, device=options.device)


def _reader(options: Namespace) -> "Reader":
    from poetcore.bundle import Bundle
    from poetcore.reading.reader import Reader

    return Reader(Bundle.open(options.bundle))


def _poems(options: Namespace) -> None:
    from poetcore.evaluation.poems import measure_poems

    measured = measure_poems(_poet(options), options.count)
    if options.show:
        print(
            *(f"{poem.themes[0]}\t{''.join(str(poem).split())}" for poem in measured.poems),
            sep="\n",
        )
    print(measured)


def _photos(options: Namespace) -> None:
    from poetcore.evaluation.photos import measure_photos

    print(measure_photos(_poet(options), options.folder))


def _segmentation(options: Namespace) -> None:
    from poetcore.evaluation.segmentation import segmentation_report

    print(segmentation_report(_reader(options).segmenter, options.file))


def _corpus(options: Namespace) -> None:
    from poetcore.bundle import Bundle
    from poetcore.evaluation.held_out import held_out_report
    from poetcore.training.build import Inputs

    corpus = Inputs(options.corpus).read_corpus(options.work)
    print(held_out_report(Bundle.open(options.bundle), corpus, options.device))
