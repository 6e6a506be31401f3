"""The figures that need the corpus: perplexity, parallelism, script and the rhyme tables."""

import re
from collections import Counter

import numpy as np
from scipy.stats import mannwhitneyu

from poetcore import bundle as files
from poetcore.bundle import Bundle
from poetcore.network.storage import TrainedNetwork, best_device
from poetcore.network.vocabulary import UNKNOWN
from poetcore.prosody.checker import LOOSE_PARALLELISM
from poetcore.prosody.forms import FORMS
from poetcore.reading.reader import Reader
from poetcore.reading.segmenter import Segmenter
from poetcore.script import HAN
from poetcore.traditional import Traditional, modern_forms
from poetcore.training.batches import plain_batches
from poetcore.training.corpus import Corpus, Verse
from poetcore.training.loss import perplexity
from poetcore.training.segmenter import middle_couplets
from poetcore.training.traditional import merged_uses


def parallelism_figures(segmenter: Segmenter, poems: list[Verse]) -> tuple[float, float]:
    """The AUC of real middle couplets against shuffled ones, and the share of them warned of."""
    real, shuffled = map(segmenter.parallelism, middle_couplets(poems))
    auc = mannwhitneyu(real, shuffled).statistic / (len(real) * len(shuffled))
    return float(auc), float((real < LOOSE_PARALLELISM).mean())


def plain_perplexity(trained: TrainedNetwork, poems: list[Verse]) -> float:
    tokens = {
        form: np.reshape(own, (-1, form.lines, form.width))
        for form in FORMS.values()
        if (own := [trained.vocabulary.encode(poem.text) for poem in poems if poem.form == form])
    }
    return perplexity(trained.network, plain_batches(tokens, trained.network.device))


def held_out_report(bundle: Bundle, corpus: Corpus, device: str | None) -> str:
    trained = TrainedNetwork.load(bundle.file(files.NETWORK), best_device(device))
    reader, rows = Reader(bundle), []
    for name, lines in (("quatrains", 4), ("律诗", 8)):
        poems = [poem for poem in corpus.test if len(poem.lines) == lines]
        tokens = trained.vocabulary.encode("".join(poem.text for poem in poems))
        rows.append(
            f"Perplexity on {len(poems)} test {name}: {plain_perplexity(trained, poems):.1f}; "
            f"unknown {tokens.count(UNKNOWN) / len(tokens):.2%}"
        )

    auc, warned = parallelism_figures(reader.segmenter, corpus.test)
    rows.append(f"Parallelism: AUC {auc:.3f}; {warned:.1%} of real middle couplets get a warning")

    traditional = Traditional.load(bundle.file(files.TRADITIONAL))
    merged = list(merged_uses(corpus.test))
    ours = np.mean([traditional.convert(line)[at] == form for line, at, form in merged])
    opencc = np.mean([modern_forms(line)[at] == form for line, at, form in merged])
    rows.append(
        f"Traditional script: {ours:.1%} of {len(merged)} ambiguous characters are as the poet "
        f"wrote them; {opencc:.1%} with OpenCC alone"
    )

    text = "".join(poem.text for poem in corpus.train + corpus.validation + corpus.test)
    uses = Counter(re.sub(f"[^{HAN}]", "", text))
    for name in files.RHYME_BOOKS:
        known = sum(uses[char] for char in reader.book(name).listed.tones)
        rows.append(f"{name} covers {known / uses.total():.3%} of the corpus's characters")
    return "\n".join(rows)
