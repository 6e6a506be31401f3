"""Trains the LDA model, and keeps of it the topic vector of each word."""

import logging

import numpy as np
from gensim.corpora import Dictionary
from gensim.models import LdaModel
from tqdm import tqdm

from poetcore.themes.lexicon import Lexicon
from poetcore.themes.modern import FUNCTION_CHARS, new_tokenizer
from poetcore.writing.topics import TopicSpace

TOPICS = 100
_WORDS = 30_000
_MIN_DOCUMENTS = 5
_CHUNK = 8000


def train_topics(cut: list[list[list[str]]], texts: list[str], lexicon: Lexicon) -> TopicSpace:
    """`cut` is segmented poems. `texts` is ci and prose, which jieba cuts."""
    phrases = {p for theme in lexicon.themes.values() for p in (*theme.phrases, *theme.titles)}
    tokenizer = new_tokenizer(sorted(phrases))
    documents = [[word for line in poem for word in line] for poem in cut]
    documents += [tokenizer.lcut(text, HMM=False) for text in tqdm(texts, desc="Cutting prose")]
    documents = [
        [word for word in words if word.isalpha() and FUNCTION_CHARS.isdisjoint(word)]
        for words in documents
    ]
    dictionary = Dictionary(documents)
    dictionary.filter_extremes(_MIN_DOCUMENTS, no_above=0.1, keep_n=_WORDS, keep_tokens=phrases)
    # Online LDA assumes that each chunk is a fair sample.
    order = np.random.default_rng(0).permutation(len(documents))
    model = LdaModel(id2word=dictionary, num_topics=TOPICS, alpha=0.05, eta=0.05, random_state=0)
    logging.getLogger("gensim.models.ldamodel").setLevel(logging.ERROR)  # it sees one chunk only
    for start in tqdm(range(0, len(order), _CHUNK), desc="Learning topics"):
        chunk = [dictionary.doc2bow(documents[at]) for at in order[start : start + _CHUNK]]
        model.update(chunk, chunksize=_CHUNK, iterations=30, eval_every=0)
    vectors = model.get_topics().T
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    # Rounding leaves mostly zeros, which compress.
    words = [dictionary[row] for row in range(len(dictionary))]
    return TopicSpace(words, vectors.round(2).astype(np.float16))
