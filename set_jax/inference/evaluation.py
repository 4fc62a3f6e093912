"""Predicts a split of a data set, and scores it."""

from collections.abc import Iterable, Sequence
from typing import Any

from set_jax.data import datasets
from set_jax.inference.tracker import Tracker
from set_jax.procedure import Grid
from set_jax.progress import with_progress
from set_jax.scoring import report, spread


def predict(tracker: Tracker, gold: Sequence[Grid]) -> list[Grid]:
    predictions = tracker.track_all(grid.procedure for grid in gold)
    return list(with_progress(predictions, "predicting", len(gold)))


def score(grids: Sequence[Grid], dataset: str, split: str) -> dict[str, Any]:
    rows = [row for grid in grids for row in grid.rows()]
    sentence_level = datasets.has_sentence_level(dataset, split)
    return report.score(datasets.answers(dataset, split), rows, sentence_level=sentence_level)


def over_seeds(trackers: Iterable[tuple[int, Tracker]], dataset: str, split: str) -> dict[str, Any]:
    gold = datasets.load(dataset, split)
    reports = {seed: score(predict(own, gold), dataset, split) for seed, own in trackers}
    return spread.over_seeds(reports)
