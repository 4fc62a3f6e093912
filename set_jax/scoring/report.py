"""Puts the metrics and their intervals together into one report that JSON can hold."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from set_jax.data.rows import RefusalError
from set_jax.errors import InputError
from set_jax.procedure import PROPARA, RECIPES, Grid, Row, Scheme, mentions, scheme_of
from set_jax.scoring import bootstrap, changes, document, sentence
from set_jax.scoring.annotations import Annotations, read_annotations
from set_jax.scoring.common import Paragraph, by_paragraph, column_totals

SENTENCE_RULES = {"sentence": sentence.OFFICIAL, "sentence_koala": sentence.KOALA}

# Whether a paragraph's row, given by participant and step, is among those being scored.
Selection = Callable[[str, str, int], bool]


class System(NamedTuple):
    weight: float
    rows: Iterable[Row]
    source: Path | str | None = None


def score(
    gold_rows: Iterable[Row],
    predicted_rows: Iterable[Row],
    *,
    sentence_level: bool,
    source: Path | str | None = None,
    seed: int | None = 0,
    texts: Mapping[str, Sequence[str]] | None = None,
) -> dict[str, Any]:
    """Scores predictions by the answers' scheme; docs/scoring.md describes the report's keys.

    `sentence_level` is for ProPara's test split, the only one with such annotations. `source`
    names the predictions in error messages. `texts`, each paragraph's steps, adds `by_mention`.
    With no `seed`, there are no intervals.
    """
    gold, predicted = by_paragraph(gold_rows), by_paragraph(predicted_rows)
    gold_scheme, predicted_scheme = _scheme(gold), _scheme(predicted)
    check_schemes(gold_scheme, predicted_scheme, source)
    if gold_scheme == RECIPES:
        changes.check_coverage(gold, predicted, source)
        by_step = partial(_change_report, gold, predicted, seed)
        report = by_step(_every_row)
        if predicted_scheme != RECIPES:
            report["notes"]["recipes"] = (
                "the predictions are under ProPara's scheme: creations and moves count as changes"
            )
    else:
        if texts and not sentence_level:
            cause = "scores by mention are sentence-level, which only ProPara's test split has"
            raise InputError(cause)
        values = document.paragraph_values(gold, predicted, source)
        statistic = partial(document.scores, paragraphs=len(values))
        by_step = partial(_sentence_report, gold, predicted, seed)
        report = by_step(_every_row) if sentence_level else _empty_report("questions")
        overall, bounds = _estimate(values, statistic, seed, document.DIGITS)
        report = {"document": overall, **report}
        report["intervals"] = {"document": bounds, **report["intervals"]}
    if texts:
        report["by_mention"] = {
            part: by_step(partial(_in_part, texts, part == "explicit"))
            for part in ("explicit", "implicit")
        }
    return report | {"bootstrap": _bootstrap_settings(len(gold), seed)}


def check_schemes(gold: Scheme, predicted: Scheme, source: Path | str | None) -> None:
    if (gold, predicted) == (PROPARA, RECIPES):
        cause = (
            "is under Recipes' scheme, which has no creations or destructions, "
            "so it cannot be scored against answers under ProPara's"
        )
        raise RefusalError("scheme", cause, source)


def headline_f1(gold_grids: Iterable[Grid], predicted_grids: Iterable[Grid]) -> float:
    """From 0 to 1, unrounded: document F1, or under Recipes' scheme that of location changes."""
    gold_rows, predicted_rows = (
        [row for grid in grids for row in grid.rows()] for grids in (gold_grids, predicted_grids)
    )
    gold = by_paragraph(gold_rows)
    if _scheme(gold) == PROPARA:
        return document.document_f1(gold_rows, predicted_rows)
    predicted = by_paragraph(predicted_rows)
    counts = [changes.recipe_counts(gold[key], predicted[key]) for key in gold]
    return changes.scores(column_totals(counts))["f1"] / 100


def weighted_f1(
    gold_rows: Iterable[Row], systems: Sequence[System], seed: int = 0
) -> dict[str, Any]:
    """A weighted sum of systems' F1, resampling all of them on the same paragraphs.

    Weights of 1 and -1 make it a paired comparison. The F1 is the one that the report leads with.
    """
    gold = by_paragraph(gold_rows)
    is_recipes = _scheme(gold) == RECIPES
    statistic = changes.scores if is_recipes else partial(document.scores, paragraphs=len(gold))

    def values(system: System) -> Sequence[Sequence[float]]:
        predicted = by_paragraph(system.rows)
        check_schemes(_scheme(gold), _scheme(predicted), system.source)
        if not is_recipes:
            return document.paragraph_values(gold, predicted, system.source)
        changes.check_coverage(gold, predicted, system.source)
        return [changes.recipe_counts(gold[key], predicted[key]) for key in gold]

    def total(sums: list[float]) -> dict[str, float]:
        width = len(sums) // len(systems)
        scores = (statistic(sums[at : at + width])["f1"] for at in range(0, len(sums), width))
        return {"f1": sum(each.weight * f1 for each, f1 in zip(systems, scores, strict=True))}

    side_by_side = [[*chain(*own)] for own in zip(*map(values, systems), strict=True)]
    found, bounds = _estimate(
        side_by_side, total, seed, (changes if is_recipes else document).DIGITS
    )
    return found | {"interval": bounds["f1"]}


def _scheme(paragraphs: dict[str, Paragraph]) -> Scheme:
    rows = (row for each in paragraphs.values() for own in each.values() for row in own.values())
    return next(map(scheme_of, rows), PROPARA)


def _every_row(paragraph: str, participant: str, step: int) -> bool:
    return True


def _in_part(
    texts: Mapping[str, Sequence[str]], explicit: bool, paragraph: str, participant: str, step: int
) -> bool:
    steps = texts[paragraph]
    return explicit == (step <= len(steps) and mentions(steps[step - 1], participant))


def _empty_report(details: str) -> dict[str, Any]:
    return {details: {}, "intervals": {}, "notes": {}}


def _estimate(
    values: Sequence[Sequence[float]],
    statistic: Callable[[list[float]], dict[str, Any]],
    seed: int | None,
    digits: int,
) -> list[dict[str, Any]]:
    """The scores, and their intervals."""
    bounds = {} if seed is None else bootstrap.intervals(values, statistic, seed)
    return _rounded([statistic(column_totals(values)), bounds], digits)


def _change_report(
    gold: dict[str, Paragraph],
    predicted: dict[str, Paragraph],
    seed: int | None,
    selected: Selection,
) -> dict[str, Any]:
    metrics, report = {}, _empty_report("counts")
    for key, left_out in changes.METRICS.items():
        counts = [
            changes.recipe_counts(gold[each], predicted[each], left_out, partial(selected, each))
            for each in gold
        ]
        metrics[key], report["intervals"][key] = _estimate(
            counts, changes.scores, seed, changes.DIGITS
        )
        totals = map(int, column_totals(counts))
        report["counts"][key] = dict(zip(changes.COUNTS, totals, strict=True))
    return metrics | report


def _sentence_report(
    gold: dict[str, Paragraph],
    predicted: dict[str, Paragraph],
    seed: int | None,
    selected: Selection,
) -> dict[str, Any]:
    metrics, report, annotations = {}, _empty_report("questions"), read_annotations()
    for key, rules in SENTENCE_RULES.items():
        try:
            counts = _sentence_counts(annotations, gold, predicted, rules, selected)
        except sentence.UnreadableError as error:
            report["notes"][key] = f"this evaluator cannot read the predictions: {error}"
            continue
        metrics[key], report["intervals"][key] = _estimate(
            counts, sentence.scores, seed, sentence.DIGITS
        )
        metrics[key]["counts"] = sentence.counts_by_question([*map(int, column_totals(counts))])
        report["questions"][key] = metrics[key].pop("questions")
    return metrics | report


def _sentence_counts(
    annotations: dict[str, Annotations],
    gold: dict[str, Paragraph],
    predicted: dict[str, Paragraph],
    rules: sentence.Rules,
    selected: Selection,
) -> list[list[int]]:
    if not annotations or not annotations.keys() <= gold.keys():
        raise sentence.UnreadableError("they do not cover the annotated test paragraphs")
    return [
        sentence.paragraph_counts(
            annotations[key], gold[key], predicted[key], rules, partial(selected, key)
        )
        for key in annotations
    ]


def _bootstrap_settings(paragraphs: int, seed: int | None) -> dict[str, Any]:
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
