"""Lemmas, verbs and noun phrases, from TextBlob's tagger and simplemma: the extra `ien`."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from set_jax.errors import InputError

try:
    import simplemma
    from textblob.en import lexicon, parser
except ImportError as error:
    raise InputError("IEN and NCET need the extra `ien`, as in `uv run --extra ien`") from error

_BEFORE_NOUNS = ("DT", "JJ", "IN", "PRP$", "CD", "POS")


@lru_cache(2**16)
def lemma(word: str) -> str:
    return simplemma.lemmatize(word, "en").lower()


def tags(words: Sequence[str]) -> list[str]:
    """The Penn Treebank tags of a sentence's words."""
    return [tag for _, tag in parser.find_tags(words)]


def with_missed_verbs(words: Sequence[str], tags: Sequence[str]) -> list[str]:
    """The tagger gives a word its commonest tag, and so finds no verb in "the food moves".

    A word that can be a verb is taken for one before an object, and in a sentence with no other,
    after a subject that it agrees with, or else at the start.
    """
    mended, before, after = list(tags), ["", *tags], [*tags[1:], ""]
    possible = [
        index
        for index, word in enumerate(words)
        if tags[index].startswith(("NN", "JJ"))
        and before[index] not in _BEFORE_NOUNS
        and _can_be_verb(word)
    ]
    for index in possible:
        if after[index] in ("DT", "PRP") or before[index] == "MD":
            mended[index] = "VB"
    if not any(tag.startswith("VB") for tag in mended):
        agreeing = {("NN", "NNS"), ("NNS", "NN"), ("PRP", "NN"), ("PRP", "NNS")}
        follows_subject = [i for i in possible if (before[i], tags[i]) in agreeing]
        for index in (follows_subject or possible)[:1]:
            mended[index] = "VB"
    return mended


def noun_phrases(tags: Sequence[str]) -> Iterator[range]:
    """The last noun of each run of nouns, and the same with the nouns and adjectives before it."""
    for last, tag in enumerate(tags):
        if tag.startswith("NN") and not "".join(tags[last + 1 : last + 2]).startswith("NN"):
            first = last
            while first and tags[first - 1].startswith(("NN", "JJ", "CC")):
                first -= 1
            first += tags[first] == "CC"
            yield range(last, last + 1)
            yield range(first, last + 1)


def _can_be_verb(word: str) -> bool:
    stem = lemma(word)
    forms = (stem + "ing", stem.removesuffix("e") + "ing", stem + stem[-1] + "ing")
    return any(lexicon.get(form) == "VBG" for form in forms) or any(
        lexicon.get(form.removesuffix("ing") + "ed") in ("VBN", "VBD") for form in forms
    )
