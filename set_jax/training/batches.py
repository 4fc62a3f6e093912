"""The order of training examples: a pure function of the seed and the step."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import islice, takewhile

import jax
import numpy as np
from jax.sharding import Mesh

from set_jax.errors import InputError
from set_jax.packing import SOURCE, Batch, Example, cost, fill_rows, ladder, pack, round_up
from set_jax.training import shapes

_SAMPLED_STEPS = 100  # To find a shape that nearly every batch fits.
_SHORT_EPOCH = 50  # Steps. So few would not repay the compilation of a second shape.


class Batches:
    """Packed batches that go through every example exactly once an epoch.

    The examples are sorted by length and cut into `batch_size` strata, and a batch draws one at
    random from each. So all batches have nearly the same length, and with each stratum given a
    fixed row, all fit one compiled shape. On a CPU, where padding costs more than compiling, most
    fit a tighter one too.
    """

    def __init__(
        self,
        versions: Sequence[Sequence[Example]],
        batch_size: int,
        seed: int,
        row_multiple: int,
        mesh: Mesh | None = None,
    ) -> None:
        self._seed, self._mesh = seed, mesh
        count = len(versions[0])
        cuts = np.array_split(np.arange(count), min(batch_size, count))
        by_length = [sorted(examples, key=Example.length) for examples in versions]
        self._strata = [[[each[index] for index in cut] for cut in cuts] for each in by_length]
        self.steps_per_epoch = len(cuts[0])
        longest = {
            axis: np.array(
                [max(each[i].length(axis) for each in by_length for i in cut) for cut in cuts]
            )
            for axis in versions[0][0].features
        }

        def length(rows: list[list[int]], axis: str) -> int:
            return shapes.aligned(max(longest[axis][row].sum() for row in rows))

        counts = range(row_multiple, len(cuts) + row_multiple, row_multiple)
        layouts = (_balance(longest[SOURCE], count) for count in counts)
        self._rows = min(layouts, key=lambda rows: cost(len(rows), length(rows, SOURCE)))
        self._lengths = {axis: length(self._rows, axis) for axis in longest}
        self._orders = lru_cache(1)(self._shuffle)
        self._usual = None
        if jax.default_backend() == "cpu" and self.steps_per_epoch > _SHORT_EPOCH:
            sample = [self._examples(step) for step in range(_SAMPLED_STEPS)]
            safe = shapes.Shape(len(self._rows), self._lengths)
            self._usual = shapes.usual(sample, safe, row_multiple)

    def rows(self, step: int) -> list[list[Example]]:
        """The examples of an update, by row. Steps count from 0."""
        epoch, turn = divmod(step, self.steps_per_epoch)
        strata = self._strata[epoch % len(self._strata)]
        drawn = [
            [stratum[index] for index in order[turn : turn + 1]]
            for stratum, order in zip(strata, self._orders(epoch), strict=True)
        ]
        return [[example for stratum in row for example in drawn[stratum]] for row in self._rows]

    def __getitem__(self, step: int) -> Batch:
        """In the shape that every batch fits."""
        return pack(self.rows(step), self._lengths, self._mesh)

    def alike(self, steps: Sequence[int]) -> list[Batch]:
        """A step's shape depends on that step alone, so a restart changes no result."""
        layouts = [self._tightest(step) for step in steps]
        same = takewhile(lambda layout: layout[1] is layouts[0][1], layouts)
        return [pack(rows, lengths, self._mesh) for rows, lengths in same]

    def _tightest(self, step: int) -> tuple[shapes.Rows, Mapping[str, int]]:
        if self._usual and (rows := self._usual.fit(self._examples(step))):
            return rows, self._usual.lengths
        return self.rows(step), self._lengths

    def _examples(self, step: int) -> list[Example]:
        return [example for row in self.rows(step) for example in row]

    def _shuffle(self, epoch: int) -> list[np.ndarray]:
        random = np.random.default_rng([self._seed, epoch])
        return [random.permutation(len(stratum)) for stratum in self._strata[0]]


class StreamedBatches:
    """Packed batches of the next examples of an endless stream, such as a SeqIO mixture's.

    `stream(n)` starts at example n. Every host reads the same batches, and packs its own rows.
    """

    def __init__(
        self,
        stream: Callable[[int], Iterator[Example]],
        steps_per_epoch: int,
        batch_size: int,
        row_length: int,
        row_multiple: int,
        mesh: Mesh | None = None,
    ) -> None:
        self._stream, self.steps_per_epoch, self._batch_size = stream, steps_per_epoch, batch_size
        self._row_length, self._row_multiple, self._mesh = row_length, row_multiple, mesh
        self._examples: Iterator[Example] = iter(())
        self._step = -1

    def rows(self, step: int) -> list[list[Example]]:
        if step != self._step:
            self._examples = self._stream(step * self._batch_size)
        examples, self._step = list(islice(self._examples, self._batch_size)), step + 1
        if len(examples) < self._batch_size:
            raise InputError("the mixture ran out; every task with a rate needs an example")
        rows = fill_rows([each.length() for each in examples], self._row_length, len(examples))
        return [[examples[index] for index in row] for row in rows]

    def alike(self, steps: Sequence[int]) -> list[Batch]:
        """In the usual shape, unless one of them needs a larger one."""
        usual_rows, usual_target = self._usual
        batches = [self.rows(step) for step in steps]
        rows, target = self._shape(batches)
        count = max(rows, usual_rows)
        lengths = {SOURCE: self._row_length, "target": max(target, usual_target)}
        return [pack(batch + [[]] * (count - len(batch)), lengths, self._mesh) for batch in batches]

    @cached_property
    def _usual(self) -> tuple[int, int]:
        return self._shape([self.rows(step) for step in range(_SAMPLED_STEPS)])

    def _shape(self, batches: Sequence[list[list[Example]]]) -> tuple[int, int]:
        """The number of rows and the length of their targets."""
        rows = round_up(max(map(len, batches)), self._row_multiple)
        targets = (sum(each.length("target") for each in row) for b in batches for row in b)
        return rows, ladder(max(targets))


def _balance(lengths: np.ndarray, count: int) -> list[list[int]]:
    """Gives each item, longest first, to the row that is shortest so far."""
    rows: list[list[int]] = [[] for _ in range(count)]
    totals = np.zeros(count, int)
    for index in np.argsort(-lengths, kind="stable"):
        row = totals.argmin()
        rows[row].append(int(index))
        totals[row] += lengths[index]
    return rows
