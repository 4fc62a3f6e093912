"""What the document-level and sentence-level scorers share."""

from collections.abc import Iterable, Sequence
from functools import reduce
from operator import add

from set_jax.procedure import ABSENT, UNKNOWN, Row

# The evaluators' words for `-` and `?`. Written out in a file, they mean the same.
NULL = "null"
UNK = "unk"
_EVALUATOR_WORDS = {ABSENT: NULL, UNKNOWN: UNK}

# Participant, then step, in order of first appearance.
Paragraph = dict[str, dict[int, Row]]


def evaluator_word(location: str) -> str:
    return _EVALUATOR_WORDS.get(location, location)


def by_paragraph(rows: Iterable[Row]) -> dict[str, Paragraph]:
    """Groups rows. Of repeated rows, the last wins."""
    paragraphs: dict[str, Paragraph] = {}
    for row in rows:
        paragraphs.setdefault(row.paragraph, {}).setdefault(row.participant, {})[row.step] = row
    return paragraphs


def last_step(paragraph: Paragraph) -> int:
    return max(max(rows) for rows in paragraph.values())


def plain_sum(values: Iterable[float]) -> float:
    """Adds left to right. `sum` compensates from Python 3.12, which can change a last digit."""
    return reduce(add, values, 0.0)


def column_totals(values: Sequence[Sequence[float]]) -> list[float]:
    return [plain_sum(column) for column in zip(*values, strict=True)]


def mean(values: list[float]) -> float:
    return plain_sum(values) / len(values)


def ratio(numerator: float, denominator: float) -> float:
    return numerator / denominator if denominator else 0.0


def f1(precision: float, recall: float) -> float:
    return ratio(2 * precision * recall, precision + recall)
