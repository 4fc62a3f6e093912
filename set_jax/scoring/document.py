"""ProPara's document-level metric (Tandon et al., 2018), to the leaderboard's last digit."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from set_jax.procedure import Row
from set_jax.scoring.common import (
    Paragraph,
    by_paragraph,
    check_participants,
    column_totals,
    f1,
    mean,
)
from set_jax.scoring.summary import Summary, summarise

QUESTIONS = Summary._fields
DIGITS = 3


def document_f1(gold_rows: Iterable[Row], predicted_rows: Iterable[Row]) -> float:
    """The official overall F1, before its final rounding."""
    values = paragraph_values(by_paragraph(gold_rows), by_paragraph(predicted_rows))
    return scores(column_totals(values), len(values))["f1"]


def paragraph_values(
    gold: dict[str, Paragraph], predicted: dict[str, Paragraph], source: Path | str | None = None
) -> list[list[float]]:
    """For each gold paragraph, eight values: each question's precision and recall."""
    check_participants(gold, predicted, source)
    return [
        [
            value
            for answers in zip(summarise(gold[key]), summarise(predicted[key]), strict=True)
            for value in precision_and_recall(*answers)
        ]
        for key in gold
    ]


def scores(totals: Sequence[float], paragraphs: int) -> dict[str, Any]:
    """Overall and per-question scores from the totals of `paragraph_values`."""
    averages = [round(total / paragraphs, DIGITS) for total in totals]
    precisions, recalls = averages[0::2], averages[1::2]
    questions = dict(zip(QUESTIONS, map(_with_f1, precisions, recalls), strict=True))
    return {**_with_f1(mean(precisions), mean(recalls)), **questions}


def _with_f1(precision: float, recall: float) -> dict[str, float]:
    return {"precision": precision, "recall": recall, "f1": f1(precision, recall)}


def precision_and_recall(gold: Any, predicted: Any) -> tuple[float, float]:
    if not gold or not predicted:
        return float(not predicted), float(not gold)
    precision = _mean_best_similarity(predicted, gold)
    if len(gold) == len(predicted):  # An official quirk.
        return precision, precision
    return precision, _mean_best_similarity(gold, predicted)


def _mean_best_similarity(answers: Sequence[Any], others: Sequence[Any]) -> float:
    return mean([max(0.0, *map(answer.similarity, others)) for answer in answers])
