"""Brings an English noun's singular and plural together."""

from collections.abc import Iterator
from functools import lru_cache

# The endings of singulars and plurals that stemming keeps apart.
_IRREGULAR = (
    *(("f", "ves"), ("fe", "ves"), ("um", "a"), ("on", "a"), ("us", "i"), ("a", "ae")),
    *(("is", "es"), ("mouse", "mice"), ("louse", "lice"), ("tooth", "teeth"), ("foot", "feet")),
    *(("goose", "geese"), ("man", "men"), ("child", "children")),
)


@lru_cache(2**14)
def singular(word: str) -> str:
    """Not always a real word, but the same for a word's singular and its regular plural."""
    word = word.lower()
    if len(word) < 4:
        return word
    if word.endswith(("ies", "oes", "ches", "shes", "sses", "xes")):
        word = word[:-2]
    elif word.endswith(("s", "ie")) and not word.endswith("ss"):
        word = word[:-1]
    return word[:-1] + "i" if word.endswith("y") else word


def forms(name: str) -> Iterator[str]:
    """The name in lower case, then each irregular singular or plural that it might have."""
    yield (name := name.lower())
    for pair in _IRREGULAR:
        for ending, other in (pair, pair[::-1]):
            if name.endswith(ending):
                yield name.removesuffix(ending) + other
