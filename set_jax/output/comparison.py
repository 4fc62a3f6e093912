"""The HTML page that shows gold beside prediction, worst procedures first."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple, TextIO

from set_jax.output import page
from set_jax.output.cells import Cell, cells, follows_existence
from set_jax.procedure import Grid
from set_jax.scoring.common import evaluator_word
from set_jax.scoring.report import headline_f1
from set_jax.scoring.similarity import location_similarity


class Comparison(NamedTuple):
    """`disputed` has, for the start and each step, the entities on whose change the two differ."""

    gold: Grid
    predicted: Grid
    f1: float
    disputed: list[set[str]]


def write(gold: Iterable[Grid], predicted: Iterable[Grid], file: TextIO) -> None:
    """The two hold the same procedures in the same order, which ties in F1 keep."""
    comparisons = [compare(*pair) for pair in zip(gold, predicted, strict=True)]
    page.render("comparison.html", file, comparisons=sorted(comparisons, key=attrgetter("f1")))


def compare(gold: Grid, predicted: Grid) -> Comparison:
    """Judges by the metric of the gold's scheme, whichever scheme the prediction is under."""
    disputed: list[set[str]] = [set() for _ in range(len(gold.procedure.steps) + 1)]
    disagreements = _unlike_events if follows_existence(gold) else _unlike_arrivals
    for answer, prediction in zip(gold.tracks, predicted.tracks, strict=True):
        for step in disagreements(cells(gold, answer), cells(predicted, prediction)):
            disputed[step].add(answer.name)
    if not follows_existence(gold) and not any(disputed):
        return Comparison(gold, predicted, 1.0, disputed)  # Even if neither has a change to count.
    return Comparison(gold, predicted, headline_f1([gold], [predicted]), disputed)


def _unlike_events(gold: Iterator[Cell], predicted: Iterator[Cell]) -> Iterator[int]:
    for step, (one, other) in enumerate(zip(gold, predicted, strict=True)):
        is_new_place = step == 0 or one.change is not None
        if one.change != other.change or (is_new_place and not _same_place(one, other)):
            yield step


def _same_place(one: Cell, other: Cell) -> bool:
    """ProPara's metric passes over articles, letter case and endings."""
    return location_similarity(evaluator_word(one.location), evaluator_word(other.location)) >= 1


def _unlike_arrivals(gold: Iterator[Cell], predicted: Iterator[Cell]) -> set[int]:
    return {step for step, _ in _arrivals(gold) ^ _arrivals(predicted)}


def _arrivals(track: Iterator[Cell]) -> set[tuple[int, str]]:
    return {
        (step, cell.location)
        for step, (before, cell) in enumerate(pairwise(track), 1)
        if cell.change not in (None, "destroyed") and cell.location != before.location
    }
