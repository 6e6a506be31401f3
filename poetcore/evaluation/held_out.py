"""The figures that need the corpus: perplexity, parallelism, script and the rhyme tables."""

import re
from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from scipy.stats import mannwhitneyu

from poetcore import bundle as files
from poetcore.bundle import Bundle
from poetcore.network.precision import best_device
from poetcore.network.storage import load_network
from poetcore.network.vocabulary import UNKNOWN, Vocabulary
from poetcore.paper.network.storage import TrainedNetwork
from poetcore.paper.training.batches import plain_batches
from poetcore.paper.training.loss import perplexity
from poetcore.prosody.checker import LOOSE_PARALLELISM
from poetcore.prosody.forms import FORMS
from poetcore.reading.reader import Reader
from poetcore.reading.segmenter import Segmenter
from poetcore.script import HAN, modern_forms
from poetcore.traditional import Traditional
from poetcore.training.corpus import Corpus, Verse
from poetcore.training.network import language
from poetcore.training.network.old_texts import as_text
from poetcore.training.network.sequences import Encoder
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


def _language_model(
    bundle: Bundle, reader: Reader, device: torch.device
) -> tuple[Vocabulary, Callable[[list[Verse]], float]]:
    """Return the bundle's vocabulary, and a measure of perplexity with only the form given."""
    if bundle.format == 1:
        trained = TrainedNetwork.load(bundle.file(files.NETWORK), device)
        return trained.vocabulary, partial(plain_perplexity, trained)
    network = load_network(bundle.files_in(files.LARGE)).to(device)
    encoder = Encoder(network.vocabulary, reader.book().usual)
    return network.vocabulary, lambda poems: language.perplexity(
        network, (encoder.plain(as_text(poem)._replace(request=""), metre=False) for poem in poems)
    )


def held_out_report(bundle: Bundle, corpus: Corpus, device: str | None) -> str:
    reader, rows = Reader(bundle), []
    vocabulary, measure = _language_model(bundle, reader, best_device(device))
    for name, lines in (("quatrains", 4), ("律诗", 8)):
        poems = [poem for poem in corpus.test if len(poem.lines) == lines]
        tokens = vocabulary.encode("".join(poem.text for poem in poems))
        rows.append(
            f"Perplexity on {len(poems)} test {name}: {measure(poems):.1f}; "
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
