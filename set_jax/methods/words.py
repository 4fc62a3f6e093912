"""The words of a procedure, from which locations are taken in its own spelling."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from set_jax.procedure import ABSENT, UNKNOWN, Grid, Procedure, Span
from set_jax.scoring.stemming import stemmed_words

Stems = tuple[str, ...]

MAX_UNSPELT = 200
ARTICLES = {"a", "an", "the"}

_LETTERS = r"[\w\u0300-\u036f]+"  # With combining accents, which `\w` leaves out.
_WORD = re.compile(rf"({_LETTERS}(?:['\u2019-]{_LETTERS})*)|\S")


class Word(NamedTuple):
    text: str  # In lower case.
    span: Span
    is_punctuation: bool


def split_words(text: str, step: int = 0) -> list[Word]:
    return [
        Word(match[0].lower(), Span(step, *match.span()), match[1] is None)
        for match in _WORD.finditer(text)
    ]


def procedure_words(steps: Sequence[str]) -> list[Word]:
    return [word for n, step in enumerate(steps, 1) for word in split_words(step, n)]


def stems(words: Sequence[Word]) -> Stems:
    return tuple("".join(stemmed_words(word.text)) for word in words)


def runs(words: Sequence[Word], longest: int) -> Iterator[tuple[Stems, int, int]]:
    """The stems, first word and last word of each run that could be a name.

    A run stays within a step, has no punctuation at either end and no leading article.
    """
    all_stems = stems(words)
    for first, word in enumerate(words):
        if not (word.is_punctuation or word.text in ARTICLES):
            for last, end in enumerate(words[first : first + longest], first):
                if end.span.step == word.span.step and not end.is_punctuation:
                    yield all_stems[first : last + 1], first, last


def location_stems(location: str) -> Stems:
    """ProPara's labels are lemmas, with possessives split off: `plant 's root`."""
    return stems(split_words(location.replace(" 's", "'s")))


def as_written(procedure: Procedure, location: str) -> str:
    """A gold location in the procedure's own words, which are all that a model may answer."""
    wanted, spellings = location_stems(location), []
    for words in map(split_words, procedure.steps):
        step_stems = stems(words)
        spellings += [
            " ".join(word.text for word in words[first : first + len(wanted)])
            for first in range(len(words))
            if step_stems[first : first + len(wanted)] == wanted
        ]
    return location if location.lower() in spellings or not spellings else spellings[0]


class Place(NamedTuple):
    """A location, with the words behind it if the text has them."""

    text: str
    span: Span | None = None


def nearest_place(procedure: Procedure, spans: Sequence[Span], step: int) -> Place:
    """Of several occurrences of a location, the one nearest to the step, or else the earlier."""
    span = min(spans, key=lambda span: (abs(span.step - step), span))
    return Place(procedure.steps[span.step - 1][span.start : span.end], span)


def unspelt_locations(grids: Sequence[Grid]) -> list[str]:
    """The commonest gold locations that a procedure uses without spelling them, such as `fridge`.

    Where locations count as spelt, a model must be able to answer these besides the text's words.
    """
    uses: Counter[str] = Counter()
    for grid in grids:
        text = " ".join(word.text for word in procedure_words(grid.procedure.steps))
        used = {place for track in grid.tracks for place in track.locations} - {ABSENT, UNKNOWN}
        uses.update(sorted(place for place in used if f" {place} " not in f" {text} "))
    return [location for location, _ in uses.most_common(MAX_UNSPELT)]
