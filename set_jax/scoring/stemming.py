"""The two stemmers of the official evaluators, cached because the same words keep coming back."""

from collections.abc import Callable
from functools import cache, lru_cache

from set_jax.scoring.nltk_loader import load_nltk_module

CACHE_SIZE = 2**16


@lru_cache(CACHE_SIZE)
def stemmed_phrase(text: str) -> str:
    """Porter's stem of a whole phrase, taken as one word: only its ending changes."""
    return _porter()(text)


@lru_cache(CACHE_SIZE)
def stemmed_words(text: str) -> tuple[str, ...]:
    """The Porter2 stem of each word, in lower case and without double quotes."""
    return tuple(map(_porter2(), text.lower().replace('"', "").split()))


@cache
def _porter() -> Callable[[str], str]:
    return load_nltk_module("nltk.stem.porter").PorterStemmer().stem


@cache
def _porter2() -> Callable[[str], str]:
    return lru_cache(CACHE_SIZE)(load_nltk_module("nltk.stem.snowball").EnglishStemmer().stem)
