"""A batch shape with less padding than the one that every batch must fit."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from set_jax.packing import SOURCE, Example, cost, fill_rows

ALIGNMENT = 8
COVERAGE = 0.98  # Of the batches, on each axis besides the source.
LEAST_SAVING = 0.05  # Less would not repay a second compilation.
SWITCH_COST = 0.3  # Of an update: each change of program maps fresh scratch space.

Rows = list[list[Example]]


class Shape(NamedTuple):
    rows: int
    lengths: Mapping[str, int]

    @property
    def cost(self) -> int:
        return cost(self.rows, self.lengths[SOURCE])

    def fit(self, examples: Sequence[Example]) -> Rows | None:
        rows = _filled(examples, self.lengths[SOURCE])
        if len(rows) > self.rows or any(_longest(rows, a) > n for a, n in self.lengths.items()):
            return None
        return rows + [[]] * (self.rows - len(rows))


def aligned(length: float) -> int:
    return int(-(-length // ALIGNMENT) * ALIGNMENT)


def usual(batches: Sequence[Sequence[Example]], safe: Shape, row_multiple: int) -> Shape | None:
    """The shape with the least mean cost, where the batches that do not fit it take `safe`."""
    lengths = [[example.length() for example in batch] for batch in batches]
    longest = np.array([max(each) for each in lengths])
    least = aligned(np.median(longest))
    options = []
    for capacity in range(least, 2 * least + 1, ALIGNMENT):
        needed = np.array([len(fill_rows(each, capacity, len(each))) for each in lengths])
        for rows in set((-(-needed // row_multiple) * row_multiple).tolist()):
            share = np.mean((needed <= rows) & (longest <= capacity))
            saving = share * (1 - cost(rows, capacity) / safe.cost) - (1 - share) * SWITCH_COST
            options.append((saving, rows, capacity))
    saving, rows, capacity = max(options)
    if saving < LEAST_SAVING:
        return None
    filled = [_filled(batch, capacity) for batch in batches]
    others = {
        axis: aligned(np.quantile([_longest(each, axis) for each in filled], COVERAGE))
        for axis in safe.lengths
    }
    return Shape(rows, others | {SOURCE: capacity})


def _filled(examples: Sequence[Example], capacity: int) -> Rows:
    rows = fill_rows([example.length() for example in examples], capacity, len(examples))
    return [[examples[index] for index in row] for row in rows]


def _longest(rows: Rows, axis: str) -> int:
    return max(sum(example.length(axis) for example in row) for row in rows)
