"""Recipes' metric: the location changes that the predictions and the answers share."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from set_jax.data.rows import RefusalError
from set_jax.procedure import UNKNOWN
from set_jax.scoring.common import Paragraph, Steps, check_participants, every_step, f1, ratio

DIGITS = 1
COUNTS = ("shared", "predicted", "gold")
# The published metric, and the same without the changes to an unknown place.
METRICS = {"recipes": (), "recipes_named": (UNKNOWN,)}
# Under ProPara's scheme, an entity takes part in the steps that create or move it.
_TAKES_PART = ("EXIST", "CREATE", "MOVE")


class Change(NamedTuple):
    participant: str
    step: int
    location: str


def _changes(recipe: Paragraph, left_out: Sequence[str], selected: Steps) -> set[Change]:
    """A row's own `before` is read only if the step before it has no row."""
    return {
        Change(participant, step, row.after)
        for participant, rows in recipe.items()
        for step, row in rows.items()
        if row.action in _TAKES_PART
        and row.after != (rows[step - 1].after if step - 1 in rows else row.before)
        and row.after not in left_out
        and selected(participant, step)
    }


def check_coverage(
    gold: dict[str, Paragraph], predicted: dict[str, Paragraph], source: Path | str | None
) -> None:
    check_participants(gold, predicted, source)
    if extra := [key for key in predicted if key not in gold]:
        cause = f"recipe {extra[0]} is not in the answers; predict one split at a time"
        raise RefusalError("participants", cause, source)


def recipe_counts(
    gold: Paragraph,
    predicted: Paragraph,
    left_out: Sequence[str] = (),
    selected: Steps = every_step,
) -> list[int]:
    wanted, found = (_changes(side, left_out, selected) for side in (gold, predicted))
    return [len(wanted & found), len(found), len(wanted)]


def scores(totals: Sequence[float]) -> dict[str, float]:
    """In percent, from the totals of `recipe_counts`."""
    shared, predicted, gold = totals
    precision, recall = 100 * ratio(shared, predicted), 100 * ratio(shared, gold)
    return {"precision": precision, "recall": recall, "f1": f1(precision, recall)}
