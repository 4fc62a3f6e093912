"""Puts the metrics and their intervals together into one report that JSON can hold."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from set_jax.procedure import Row
from set_jax.scoring import bootstrap, document, sentence
from set_jax.scoring.annotations import Annotations, read_annotations
from set_jax.scoring.common import Paragraph, by_paragraph, column_totals

SENTENCE_RULES = {"sentence": sentence.OFFICIAL, "sentence_koala": sentence.KOALA}


def score(
    gold_rows: Iterable[Row],
    predicted_rows: Iterable[Row],
    *,
    sentence_level: bool,
    source: Path | str | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """Scores predictions; docs/scoring.md describes the report's keys.

    `sentence_level` is for ProPara's test split, the only one with such annotations. `source`
    names the predictions in error messages.
    """
    gold, predicted = by_paragraph(gold_rows), by_paragraph(predicted_rows)
    values = document.paragraph_values(gold, predicted, source)
    statistic = partial(document.scores, paragraphs=len(values))
    metrics = {"document": _rounded(statistic(column_totals(values)), document.DIGITS)}
    intervals = {
        "document": _rounded(bootstrap.intervals(values, statistic, seed), document.DIGITS)
    }
    questions, notes = {}, {}

    if sentence_level:
        annotations = read_annotations()
        for key, rules in SENTENCE_RULES.items():
            try:
                counts = _sentence_counts(annotations, gold, predicted, rules)
            except sentence.UnreadableError as error:
                notes[key] = f"this evaluator cannot read the predictions: {error}"
                continue
            totals = [int(total) for total in column_totals(counts)]
            metrics[key] = _rounded(sentence.scores(totals), sentence.DIGITS)
            metrics[key]["counts"] = sentence.counts_by_question(totals)
            questions[key] = metrics[key].pop("questions")
            bounds = bootstrap.intervals(counts, sentence.scores, seed)
            intervals[key] = _rounded(bounds, sentence.DIGITS)

    return {
        **metrics,
        "questions": questions,
        "intervals": intervals,
        "bootstrap": _bootstrap_settings(len(values), seed),
        "notes": notes,
    }


def compare(
    gold_rows: Iterable[Row],
    first_rows: Iterable[Row],
    second_rows: Iterable[Row],
    *,
    seed: int = 0,
) -> dict[str, Any]:
    """The first system's document F1 minus the second's, resampling both on the same paragraphs."""
    gold = by_paragraph(gold_rows)
    first = document.paragraph_values(gold, by_paragraph(first_rows), "the first system")
    second = document.paragraph_values(gold, by_paragraph(second_rows), "the second system")
    side_by_side = [one + other for one, other in zip(first, second, strict=True)]

    def difference(totals: list[float]) -> dict[str, float]:
        half = len(totals) // 2
        first_f1, second_f1 = (
            document.scores(part, len(gold))["f1"] for part in (totals[:half], totals[half:])
        )
        return {"difference": first_f1 - second_f1}

    interval = bootstrap.intervals(side_by_side, difference, seed)["difference"]
    return {
        **_rounded(difference(column_totals(side_by_side)), document.DIGITS),
        "interval": _rounded(interval, document.DIGITS),
        "bootstrap": _bootstrap_settings(len(gold), seed),
    }


def _sentence_counts(
    annotations: dict[str, Annotations],
    gold: dict[str, Paragraph],
    predicted: dict[str, Paragraph],
    rules: sentence.Rules,
) -> list[list[int]]:
    if not annotations or not annotations.keys() <= gold.keys():
        raise sentence.UnreadableError("they do not cover the annotated test paragraphs")
    return [
        sentence.paragraph_counts(annotations[key], gold[key], predicted[key], rules)
        for key in annotations
    ]


def _bootstrap_settings(paragraphs: int, seed: int) -> dict[str, float]:
    return {
        "level": bootstrap.LEVEL,
        "resamples": bootstrap.RESAMPLES,
        "paragraphs": paragraphs,
        "seed": seed,
    }


def _rounded(scores: Any, digits: int) -> Any:
    if isinstance(scores, dict):
        return {key: _rounded(value, digits) for key, value in scores.items()}
    if isinstance(scores, list):
        return [_rounded(value, digits) for value in scores]
    return round(scores, digits)
