"""The words of a procedure, from which locations are taken in its own spelling."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from set_jax.procedure import Procedure, Span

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


class Place(NamedTuple):
    """A location, with the words behind it if the text has them."""

    text: str
    span: Span | None = None


def nearest_place(procedure: Procedure, spans: Sequence[Span], step: int) -> Place:
    """Of several occurrences of a location, the one nearest to the step, or else the earlier."""
    span = min(spans, key=lambda span: (abs(span.step - step), span))
    return Place(procedure.steps[span.step - 1][span.start : span.end], span)
