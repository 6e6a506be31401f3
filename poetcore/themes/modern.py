"""jieba, for prose and for what users type. Verse is cut by the segmenter instead."""

from collections.abc import Iterable
from functools import cache
from typing import Any

# Nouns, places, times, directions, adjectives and verbs, and the morphemes of each.
_TITLE_TAGS = ("n", "s", "t", "f", "a", "v", "j", "zg", "g")
FUNCTION_CHARS = frozenset(
    "不无有何如此是为之与也已未莫自相可亦应更又欲将得在从但只谁我君其而于所若似皆犹还且岂那"
    "却便须能当曾即乃者矣兮哉尔吾汝这个么"
)


def new_tokenizer(extra_words: Iterable[str] = ()) -> Any:
    import jieba

    tokenizer = jieba.Tokenizer()
    # Left to itself, jieba would unmarshal a cache from the shared temporary folder.
    tokenizer.FREQ, tokenizer.total = tokenizer.gen_pfdict(tokenizer.get_dict_file())
    tokenizer.initialized = True
    for word in extra_words:
        tokenizer.add_word(word)
    return tokenizer


@cache
def _tokenizer() -> Any:
    return new_tokenizer()


@cache
def _tagger() -> Any:
    from jieba import posseg

    return posseg.POSTokenizer(_tokenizer())


def cut_modern(text: str) -> list[str]:
    words: list[str] = _tokenizer().lcut(text, HMM=False)
    return words


def tag_of(word: str) -> str:
    """Its part of speech in jieba's dictionary, or "" if it is not there."""
    return str(_tagger().word_tag_tab.get(word, ""))


def suits_title(phrase: str) -> bool:
    """Whether its parts of speech are those of a title: a thing, a time or a deed."""
    tags = [pair.flag for pair in _tagger().cut(phrase, HMM=False)]
    return (
        len(set(phrase)) == len(phrase) > 1
        and all(tag.startswith(_TITLE_TAGS) for tag in tags)
        and not tags[-1].startswith("a")
    )
