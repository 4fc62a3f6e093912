"""The order of IEN's training paragraphs, which cannot share a row."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import takewhile

import numpy as np

from set_jax.methods.ien.paragraphs import Paragraph, Shape, classes, stack
from set_jax.packing import cut, round_up

SHAPES = 6  # Each is compiled once.
RUN = 10  # Updates in a row that take one shape, and so run as one program.


class Batches:
    """Goes through every paragraph once an epoch, in an order that follows from the seed."""

    def __init__(
        self,
        paragraphs: Sequence[Paragraph],
        cost: Callable[[Shape], float],
        batch_size: int,
        seed: int,
        row_multiple: int,
    ) -> None:
        self._paragraphs, self._batch_size, self._seed = paragraphs, batch_size, seed
        self._rows = round_up(batch_size, row_multiple)
        self._classes = classes([*map(Shape.of, paragraphs)], cost, SHAPES)
        self._epoch = lru_cache(2)(self._shuffle)
        self.steps_per_epoch = len(self._epoch(0))

    def chosen(self, step: int) -> tuple[Shape, list[int]]:
        epoch, turn = divmod(step, self.steps_per_epoch)
        return self._epoch(epoch)[turn]

    def alike(self, steps: Sequence[int]) -> list[Paragraph]:
        shape = self.chosen(steps[0])[0]
        return [
            stack([self._paragraphs[index] for index in indices], shape, self._rows)
            for _, indices in takewhile(lambda each: each[0] == shape, map(self.chosen, steps))
        ]

    def _shuffle(self, epoch: int) -> list[tuple[Shape, list[int]]]:
        random, runs = np.random.default_rng([self._seed, epoch]), []
        for shape, indices in self._classes:
            batches = cut(random.permutation(indices).tolist(), self._batch_size)
            runs += cut([(shape, batch) for batch in batches], RUN)
        return [update for number in random.permutation(len(runs)) for update in runs[number]]
