"""Trains the LDA model, and keeps of it the topic vector of each word."""

import logging

import numpy as np
from gensim.corpora import Dictionary
from gensim.matutils import corpus2csc
from gensim.models import LdaModel
from numpy.typing import NDArray
from scipy import sparse
from scipy.cluster.vq import kmeans2
from scipy.sparse.linalg import norm, svds
from tqdm import tqdm

from poetcore.themes.lexicon import Lexicon
from poetcore.themes.modern import FUNCTION_CHARS, new_tokenizer
from poetcore.writing.topics import TopicSpace

TOPICS = 100
_WORDS = 30_000
_MIN_DOCUMENTS = 5
_CHUNK = 16_000
_STEADINESS = 1000  # the first chunk moves the topics by one over its square root

Bag = list[tuple[int, int]]


def _has_content(word: str) -> bool:
    return word.isalpha() and FUNCTION_CHARS.isdisjoint(word)


def _clustered_counts(bags: list[Bag], size: int) -> NDArray[np.float64]:
    """Word counts, [topics, words], in clusters of documents that are close by LSA."""
    counts = corpus2csc(bags, num_terms=size).T.tocsr()  # [documents, words]
    rarity = np.log(len(bags) / (1 + (counts > 0).sum(axis=0).A1))
    weighted = counts.sqrt().multiply(rarity).tocsr()
    weighted = sparse.diags(1 / (1 + norm(weighted, axis=1))) @ weighted
    points, *_ = svds(weighted, TOPICS, random_state=0)
    points /= np.linalg.norm(points, axis=1, keepdims=True) + 1e-9
    _, clusters = kmeans2(points.astype(np.float32), TOPICS, minit="points", seed=0)
    members = sparse.csr_matrix(
        (np.ones(len(bags)), (clusters, np.arange(len(bags)))), shape=(TOPICS, len(bags))
    )
    return np.asarray((members @ counts).toarray())


def fit_lda(bags: list[Bag], dictionary: Dictionary) -> LdaModel:
    """Poems are so short that, from a random start, online LDA ties each word for good to whichever
    topic first held it. So it starts from clusters, and takes small steps.
    """
    model = LdaModel(id2word=dictionary, num_topics=TOPICS, alpha=0.05, eta=0.5, random_state=0)
    model.state.sstats[:] = _clustered_counts(bags, len(dictionary))
    model.sync_state()
    logging.getLogger("gensim.models.ldamodel").setLevel(logging.ERROR)  # it sees one chunk only
    for start in tqdm(range(0, len(bags), _CHUNK), desc="Learning topics"):
        chunk = bags[start : start + _CHUNK]
        model.state.numdocs = len(bags) - len(chunk)  # `update` adds the chunk to the total
        model.update(chunk, chunksize=_CHUNK, offset=_STEADINESS, iterations=30, eval_every=0)
    return model


def train_topics(cut: list[list[list[str]]], texts: list[str], lexicon: Lexicon) -> TopicSpace:
    """`cut` is segmented poems. `texts` is ci, free verse and prose, which jieba cuts."""
    phrases = {p for theme in lexicon.themes.values() for p in (*theme.phrases, *theme.titles)}
    tokenizer = new_tokenizer(sorted(phrases))
    documents = [[word for line in poem for word in line] for poem in cut]
    documents += [tokenizer.lcut(text, HMM=False) for text in tqdm(texts, desc="Cutting prose")]
    documents = [
        [word for word in words if word in phrases or _has_content(word)] for words in documents
    ]
    dictionary = Dictionary(documents)
    dictionary.filter_extremes(_MIN_DOCUMENTS, no_above=0.01, keep_n=_WORDS, keep_tokens=phrases)
    # Online LDA assumes that each chunk is a fair sample.
    order = np.random.default_rng(0).permutation(len(documents))
    model = fit_lda([dictionary.doc2bow(documents[at]) for at in order], dictionary)
    vectors = model.get_topics().T
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    words = [dictionary[row] for row in range(len(dictionary))]
    return TopicSpace(words, vectors.round(2).astype(np.float16))  # rounded, so that they compress
