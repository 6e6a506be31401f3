"""Builds a whole format-1 bundle. A step whose file is in the work folder is not repeated."""

import json
import logging
import math
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch

from poetcore import bundle as files
from poetcore.blocklist import Blocklist
from poetcore.bundle import Bundle, checksum
from poetcore.errors import InputError
from poetcore.network.inputs import Style
from poetcore.network.precision import best_device
from poetcore.network.vocabulary import Vocabulary
from poetcore.paper.network.design import EMBEDDING_DIM
from poetcore.paper.network.storage import TrainedNetwork
from poetcore.paper.training.critic import fit_critic
from poetcore.paper.training.examples import encode_examples, example_splits, read_examples
from poetcore.paper.training.recipe import Recipe
from poetcore.paper.training.stock_words import find_stock_words
from poetcore.paper.training.token_file import choose_vocabulary, encode_poems
from poetcore.paper.writing.critic import Critic
from poetcore.paper.writing.desk import Desk
from poetcore.poet import Poet
from poetcore.prosody.rhymes import Readings, RhymeBook
from poetcore.reading.reader import Reader
from poetcore.reading.segmenter import Segmenter
from poetcore.themes import hub, siglip
from poetcore.themes.lexicon import Lexicon
from poetcore.training import sources
from poetcore.training.corpus import Corpus, read_corpus
from poetcore.training.lexicon import learn_lexicon
from poetcore.training.mandarin_readings import common_chars, with_mandarin_readings
from poetcore.training.pingshui import learn_pingshui
from poetcore.training.segmenter import LABELS, read_labels, train_segmenter
from poetcore.training.theme_embeddings import write_theme_embeddings
from poetcore.training.theme_list import read_theme_list
from poetcore.training.traditional import learn_traditional
from poetcore.training.trainer import CHECKPOINT_FILE, EXAMPLES_FILE, TOKEN_FILE, train
from poetcore.training.words import content_words, title_topics
from poetcore.training.xinyun import build_xinyun
from poetcore.writing.copies import CopyFilter
from poetcore.writing.masks import writable_tones

_PINGSHUI, _XINYUN = files.RHYME_BOOKS["平水韵"], files.RHYME_BOOKS["中华新韵"]
_FORMAT = 1
_STOCK_SAMPLE = 400  # poems a round, in finding stock words
_FULL_CHARS = 7_000_000  # a shorter run learns its taste from fewer poems, to stay short

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Inputs:
    corpus: Path | None = None  # the unpacked chinese-poetry package; fetched if None
    rhyme_table: Path | None = None  # likewise
    data: Path | None = None  # a folder of more poems (poet.*.json) and prose (prose*.txt)
    lexicon: Path | None = None  # 诗学含英, in place of a learned lexicon

    def data_files(self, pattern: str) -> list[Path]:
        return sorted(self.data.glob(pattern)) if self.data else []

    @property
    def poems(self) -> list[Path]:
        return self.data_files("poet.*.json*")

    @property
    def prose(self) -> list[Path]:
        return self.data_files("prose*.txt*")

    def describe(self) -> dict[str, str]:
        """Each source by name, with its version or checksum."""
        for path in filter(None, (self.corpus, self.rhyme_table, self.data, self.lexicon)):
            if not path.exists():
                raise InputError(f"{path} does not exist.")
        if self.data and not self.poems + self.prose:
            raise InputError(f"{self.data} holds no poet.*.json or prose*.txt, plain or as .xz.")
        given = filter(None, [*self.poems, *self.prose, self.lexicon])
        return {
            "corpus": self.corpus.resolve().name if self.corpus else sources.CORPUS,
            "rhyme table": checksum(self.rhyme_table) if self.rhyme_table else sources.RHYME_TABLE,
            "vision model": f"{hub.MODEL}@{hub.REVISION}",
        } | {path.name: checksum(path) for path in given}

    def read_corpus(self, work: Path) -> Corpus:
        work.mkdir(parents=True, exist_ok=True)
        return read_corpus(self.corpus or sources.fetch_corpus(work), self.poems, self.prose)


class _Steps:
    def __init__(self, work: Path, inputs: Inputs, device: torch.device) -> None:
        self.work, self.inputs, self.device = work, inputs, device

    def run(self) -> None:
        steps: dict[str, Callable[[Path], None]] = {
            files.SEGMENTER: self._train_segmenter,
            _XINYUN: self._build_xinyun,
            _PINGSHUI: self._learn_pingshui,
            files.LEXICON: self._make_lexicon,
            files.TOPICS: self._train_topics,
            files.THEME_EMBEDDINGS: self._embed_themes,
            files.TRADITIONAL: self._learn_traditional,
            files.COPIES: self._note_old_lines,
            TOKEN_FILE: self._write_tokens,
            EXAMPLES_FILE: self._write_examples,
        }
        for name, step in steps.items():
            if not (self.work / name).exists():
                log.info("Making %s", name)
                step(unfinished := self.work / f"partial-{name}")
                unfinished.replace(self.work / name)

    @cached_property
    def _corpus(self) -> Corpus:
        corpus = self.inputs.read_corpus(self.work)
        held_out = len(corpus.validation) + len(corpus.test)
        log.info("%d poems to train on, and %d held out", len(corpus.regular), held_out)
        return corpus

    @cached_property
    def _segmenter(self) -> Segmenter:
        return Segmenter.load(self.work / files.SEGMENTER)

    @cached_property
    def _cut(self) -> list[list[list[str]]]:
        return self._segmenter.cut([poem.lines for poem in self._corpus.regular])

    @cached_property
    def _resumed(self) -> TrainedNetwork | None:
        checkpoint = self.work / CHECKPOINT_FILE
        return TrainedNetwork.load(checkpoint, torch.device("cpu")) if checkpoint.exists() else None

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        if self._resumed:
            return self._resumed.vocabulary
        return choose_vocabulary(self._corpus.regular)

    @cached_property
    def _usual(self) -> Readings:
        return RhymeBook.load(self.work / _PINGSHUI).usual

    def _train_segmenter(self, path: Path) -> None:
        train_segmenter(self._corpus, read_labels(LABELS / "train.txt")).save(path)

    def _build_xinyun(self, path: Path) -> None:
        chars = {char for poem in self._corpus.train for char in poem.text}
        build_xinyun(chars | set(common_chars())).save(path)

    def _learn_pingshui(self, path: Path) -> None:
        table = self.inputs.rhyme_table or sources.fetch_rhyme_table(self.work)
        mandarin = RhymeBook.load(self.work / _XINYUN)
        book = learn_pingshui(self._corpus.regular, table, self._segmenter, mandarin)
        with_mandarin_readings(book).save(path)

    def _make_lexicon(self, path: Path) -> None:
        if self.inputs.lexicon:
            synonyms = [[theme.name, *theme.aliases] for theme in read_theme_list()]
            Lexicon.read_shixuehanying(self.inputs.lexicon).with_aliases(synonyms).save(path)
        else:
            writable = writable_tones(RhymeBook.load(self.work / _PINGSHUI), self._vocabulary)
            learn_lexicon(read_theme_list(), self._corpus.regular, self._cut, writable).save(path)

    def _train_topics(self, path: Path) -> None:
        from poetcore.training.topics import train_topics

        irregular = [poem.lines for poem in self._corpus.train if not poem.form]
        even = {lines: set(map(len, lines)) <= {5, 7} for lines in irregular}
        cut = self._cut + self._segmenter.cut([lines for lines in irregular if even[lines]])
        texts = [" ".join(lines) for lines in irregular if not even[lines]]
        lexicon = Lexicon.load(self.work / files.LEXICON)
        train_topics(cut, texts + self._corpus.other_texts, lexicon).save(path)

    def _embed_themes(self, path: Path) -> None:
        write_theme_embeddings(path, read_theme_list(), siglip.Siglip(self.device).embed_texts)

    def _learn_traditional(self, path: Path) -> None:
        in_traditional = (poem for poem in self._corpus.train if poem.style != Style.LATER)
        learn_traditional(in_traditional).save(path)

    def _note_old_lines(self, path: Path) -> None:
        examples = {line for _, poem in read_examples() for line in poem.lines}
        CopyFilter.of(list(self._corpus.known_lines | examples)).save(path)

    def _write_tokens(self, path: Path) -> None:
        from poetcore.paper.training.embeddings import skip_gram_embeddings

        corpus, vocabulary, words = self._corpus, self._vocabulary, content_words(self._cut)
        arrays: dict[str, Any] = {
            "vocabulary": np.array(vocabulary.chars),
            "embeddings": skip_gram_embeddings(corpus, vocabulary, EMBEDDING_DIM),
        }
        held_out = self._segmenter.cut([poem.lines for poem in corpus.validation])
        splits = ("train", corpus.regular, self._cut), ("validation", corpus.validation, held_out)
        for split, poems, cut in splits:
            topics = title_topics(poems)
            arrays |= encode_poems(split, poems, topics, cut, vocabulary, self._usual, words)
        np.savez_compressed(path, **arrays)

    def _write_examples(self, path: Path) -> None:
        lexicon = Lexicon.load(self.work / files.LEXICON)
        arrays: dict[str, Any] = encode_examples(
            example_splits(self._vocabulary),
            lexicon,
            self._vocabulary,
            self._usual,
            self._segmenter,
        )
        np.savez_compressed(path, **arrays)


def _claim(work: Path, described: dict[str, str]) -> None:
    """Refuse to finish one run's steps with another's inputs."""
    record = work / "sources.json"
    if record.exists() and json.loads(record.read_bytes()) != described:
        raise InputError(f"{work} holds a run with other inputs. Choose another --work folder.")
    work.mkdir(parents=True, exist_ok=True)
    record.write_text(json.dumps(described), encoding="utf-8")


def _learn_taste(work: Path, about: dict[str, Any], device: torch.device, share: float) -> None:
    """These are learned by writing and reading, with a bundle that is whole but for them."""
    lexicon = Lexicon.load(work / files.LEXICON)

    def load_poet(stock_words: Mapping[str, float]) -> Poet:
        return Poet(Bundle.seal(work, about, _FORMAT), lexicon, device, stock_words, Blocklist())

    bundle = Bundle.seal(work, about, _FORMAT)
    desk = Desk(bundle, Reader(bundle), device, Blocklist(), {})
    fit_critic(desk, lexicon, share).save(work / files.CRITIC)
    found = find_stock_words(load_poet, math.ceil(share * _STOCK_SAMPLE))
    (work / files.STOCK_WORDS).write_text(json.dumps(found, ensure_ascii=False), "utf-8")


def build_bundle(
    work: Path,
    out: Path,
    inputs: Inputs,
    recipe: Recipe,
    *,
    finish: bool = False,
    device: str | None = None,
    command: str = "",
) -> Bundle:
    """Its critic and stock words are learned once the budget is used up, or on `finish`."""
    if not find_spec("gensim"):
        raise InputError("Building a whole bundle needs gensim, which needs Python 3.11 to 3.13.")
    described, chosen = inputs.describe(), best_device(device)
    if not (out / files.MANIFEST).exists() and any(
        (out / name).exists() for name in files.FILES[_FORMAT]
    ):
        raise InputError(f"{out} has files of a bundle's names, and is no bundle. Choose another.")
    _claim(work, described)
    _Steps(work, inputs, chosen).run()
    trained = train(work, recipe, chosen)
    finish = finish or recipe.share_used(trained.progress) >= 1
    trained.save_for_bundle(work / files.NETWORK)
    about = {"command": command, "sources": described, "training": trained.progress.summary()}
    (work / files.STOCK_WORDS).write_text("{}")
    Critic().save(work / files.CRITIC)  # which rates every line alike
    if finish:
        _learn_taste(work, about, chosen, min(1.0, trained.progress.chars / _FULL_CHARS))

    out.mkdir(parents=True, exist_ok=True)
    if not out.samefile(work):
        for name in files.FILES[_FORMAT]:
            shutil.copyfile(work / name, out / name)
    return Bundle.seal(out, about, _FORMAT)
