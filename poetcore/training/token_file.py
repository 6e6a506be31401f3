"""Writes the one file that neural training reads: tokens, labels and initial embeddings."""

from collections import Counter
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
from gensim.models import Word2Vec
from numpy.typing import NDArray

from poetcore.network.vocabulary import PAD, SPECIAL_TOKENS, Vocabulary
from poetcore.prosody.forms import FORMS, Form
from poetcore.prosody.rhymes import Readings, group_number
from poetcore.reading.segmenter import Segmenter
from poetcore.training.corpus import Corpus, Verse
from poetcore.training.scansion import code_points, scan
from poetcore.training.words import title_parts, title_topics

VOCABULARY_SIZE = 6000
_TITLE_LENGTH = 6
_TOPICS, _TOPIC_LENGTH = 2, 4


def choose_vocabulary(poems: list[Verse]) -> Vocabulary:
    counts = Counter("".join(poem.text for poem in poems))
    return Vocabulary("".join(char for char, _ in counts.most_common(VOCABULARY_SIZE)))


def skip_gram_embeddings(corpus: Corpus, vocabulary: Vocabulary, dim: int) -> NDArray[np.float16]:
    """[tokens, dim], centred and of unit variance."""
    texts = [poem.text for poem in corpus.train] + corpus.other_texts
    # A string is a sequence of characters, which is all that gensim asks of a sentence.
    model = Word2Vec(texts, vector_size=dim, sg=1, window=4, epochs=1, min_count=1, sample=1e-4)
    known = np.array([char in model.wv for char in vocabulary.chars])
    learned = model.wv[[char for char in vocabulary.chars if char in model.wv]]
    learned -= learned.mean(axis=0)
    vectors = np.random.default_rng(0).standard_normal((len(vocabulary), dim))
    vectors[SPECIAL_TOKENS:][known] = learned / learned.std(axis=1, keepdims=True)
    return vectors.astype(np.float16)


def _rhyme_number(poem: Verse, readings: Readings) -> int:
    return group_number(readings.shared_groups("".join(line[-1] for line in poem.lines[1::2])))


def _word_starts(line: list[str], words: Counter[str]) -> int:
    starts = accumulate(map(len, line), initial=0)
    return sum(1 << at for word, at in zip(line, starts, strict=False) if word in words)


def _encode(
    poems: list[Verse], form: Form, vocabulary: Vocabulary, usual: Readings, starts: list[list[int]]
) -> dict[str, NDArray[Any]]:
    """The fields of `batches.Poems`."""

    def padded(text: str, length: int) -> list[int]:
        return vocabulary.encode(text) + [PAD] * (length - len(text))

    titles, topics = [], []
    for poem, found in zip(poems, title_topics(poems), strict=True):
        found = [word for word in found if len(word) <= _TOPIC_LENGTH]
        # A long title is mostly names and dates, so its best word stands in for it.
        short = [part for part in title_parts(poem.title) if len(part) <= _TITLE_LENGTH]
        titles.append(padded([*short[-1:], *found, ""][0], _TITLE_LENGTH))
        topics.append([padded(word, _TOPIC_LENGTH) for word in (found + [""] * _TOPICS)[:_TOPICS]])
    types, fitting = scan(code_points(poems, form), form, usual)
    tokens = np.array([vocabulary.encode(poem.text) for poem in poems], dtype=np.uint16)
    return {
        "lines": tokens.reshape(-1, form.lines, form.width),
        "types": (types * fitting).astype(np.uint8),
        "rhymes": np.array([_rhyme_number(poem, usual) for poem in poems], dtype=np.uint8),
        "styles": np.array([poem.style for poem in poems], dtype=np.uint8),
        "titles": np.array(titles, dtype=np.uint16),
        "topics": np.array(topics, dtype=np.uint16),
        "word_starts": np.array(starts, dtype=np.uint8),
    }


def write_token_file(
    path: Path,
    corpus: Corpus,
    vocabulary: Vocabulary,
    usual: Readings,
    segmenter: Segmenter,
    words: Counter[str],
    embeddings: NDArray[np.float16],
) -> None:
    """`words` are those that may be drawn as keywords."""
    arrays: dict[str, Any] = {"vocabulary": np.array(vocabulary.chars), "embeddings": embeddings}
    splits = {"train": corpus.regular, "validation": corpus.validation}
    for split, poems in splits.items():
        for form in FORMS.values():
            if chosen := [poem for poem in poems if poem.form == form]:
                cut = segmenter.cut([poem.lines for poem in chosen])
                starts = [[_word_starts(line, words) for line in poem] for poem in cut]
                fields = _encode(chosen, form, vocabulary, usual, starts)
                arrays |= {f"{split}.{form.name}.{name}": array for name, array in fields.items()}
    np.savez_compressed(path, **arrays)
