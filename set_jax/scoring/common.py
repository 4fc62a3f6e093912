"""What the document-level and sentence-level scorers share."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from operator import add
from pathlib import Path

from set_jax.data.rows import RefusalError
from set_jax.procedure import ABSENT, UNKNOWN, Row

# The evaluators' words for `-` and `?`. Written out in a file, they mean the same.
NULL = "null"
UNK = "unk"
_EVALUATOR_WORDS = {ABSENT: NULL, UNKNOWN: UNK}

# Participant, then step, in order of first appearance.
Paragraph = dict[str, dict[int, Row]]
# Whether a participant's step is among those being scored.
Steps = Callable[[str, int], bool]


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


def check_participants(
    gold: dict[str, Paragraph], predicted: dict[str, Paragraph], source: Path | str | None
) -> None:
    if not gold:
        raise RefusalError("empty", "there are no answers to score against")
    for key, participants in gold.items():
        if key not in predicted:
            cause = f"paragraph {key} has no rows; predict every paragraph of the answers"
            raise RefusalError(
                "participants", f"{cause}, and check that the split is right", source
            )
        missing = [name for name in participants if name not in predicted[key]]
        extra = [name for name in predicted[key] if name not in participants]
        if missing or extra:
            faults = [f"lacks {missing}"] * bool(missing) + [f"adds {extra}"] * bool(extra)
            cause = f"paragraph {key} {' and '.join(faults)}"
            fix = "name the participants exactly as the answers do"
            raise RefusalError("participants", f"{cause}; {fix}", source)


def every_step(participant: str, step: int) -> bool:
    return True
