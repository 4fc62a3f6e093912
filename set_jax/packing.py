"""Lays examples end to end in rows of fixed length, for training and for prediction."""

from bisect import bisect_left, insort
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.sharding import Mesh
from jaxtyping import PyTree

from set_jax.mesh import batch_sharding, fetch, own_rows, place, shards

Features = Mapping[str, Mapping[str, Any]]  # Axis, then feature; an array's first axis is its own.
Batch = dict[str, dict[str, Any]]  # The same with rows first, and each axis's `segments`.

SOURCE = "source"  # The axis that the encoder reads, and so the one that sets the cost.
_ATTENTION_PARITY = 1024  # The row length at which attention costs about as much as all else.


class Example(NamedTuple):
    id: str
    features: Features

    def length(self, axis: str = SOURCE) -> int:
        return len(next(iter(self.features[axis].values())))


def pack(
    rows: Sequence[Sequence[Example]], lengths: Mapping[str, int], mesh: Mesh | None = None
) -> Batch:
    """Pads with zeros. The examples of a row are its segments 1, 2, and so on.

    Given a mesh, it leaves empty the rows of other hosts.
    """
    first = next(example for row in rows for example in row)
    if mesh:
        own = own_rows(mesh, len(rows))
        rows = [row if number in own else [] for number, row in enumerate(rows)]
    batch: Batch = {}
    for axis, length in lengths.items():
        batch[axis] = arrays = {
            name: np.zeros((len(rows), length, *value.shape[1:]), value.dtype)
            for name, value in first.features[axis].items()
        }
        arrays["segments"] = np.zeros((len(rows), length), np.int32)
        for number, row in enumerate(rows):
            start = 0
            for segment, example in enumerate(row, 1):
                span = number, slice(start, start := start + example.length(axis))
                arrays["segments"][span] = segment
                for name, value in example.features[axis].items():
                    arrays[name][span] = value
    return batch


def ladder(length: int) -> int:
    """Rounds up to 2, 3, 4, 6, 8, 12, 16..., so that few shapes are ever compiled."""
    power = 1 << max(length - 1, 1).bit_length()
    return power * 3 // 4 if 4 * length <= 3 * power and power > 2 else power


def fill_rows(lengths: Sequence[int], capacity: int, slots: int) -> list[list[int]]:
    """Best-fit decreasing: the indices in each row, at most `slots` of them."""
    rows: list[list[int]] = []
    gaps: list[tuple[int, int]] = []
    for index in sorted(range(len(lengths)), key=lambda index: -lengths[index]):
        best = bisect_left(gaps, (lengths[index], 0))
        gap, row = gaps.pop(best) if best < len(gaps) else (capacity, len(rows))
        if row == len(rows):
            rows.append([])
        rows[row].append(index)
        if len(rows[row]) < slots:
            insort(gaps, (gap - lengths[index], row))
    return rows


def cost(rows: int, length: int) -> int:
    """In proportion to the time that the encoder takes over rows of that length."""
    return rows * length * (length + _ATTENTION_PARITY)


def _plan(lengths: Sequence[int], slots: int, devices: int) -> tuple[list[list[int]], int, int]:
    """The cheapest of a few ways to pack: the rows, their capacity, and how many make a batch."""
    least = max(ladder(max(lengths)), 128)
    plans = []
    for capacity in (least * quarters // 4 for quarters in range(4, 9)):
        rows = fill_rows(lengths, capacity, slots)
        share = -(-len(rows) // devices)
        tokens = 16384
        if jax.default_backend() == "cpu":
            # Only a decoder gains from a large batch, and the last one is partly padding.
            tokens = 4096 if share * capacity > 10 * 4096 else 1024
        size = devices * min(max(tokens // capacity, 1), ladder(share) if share > 1 else 1)
        plans.append((cost(-(-len(rows) // size) * size, capacity), rows, capacity, size))
    return min(plans)[1:]


def map_packed(
    function: Callable[[Batch], PyTree], examples: Sequence[Example], mesh: Mesh, slots: int
) -> list[tuple[PyTree, Batch, int]]:
    """Runs a function over packed batches, all of one shape.

    Returns, for each example in order, its row of the output and of the batch, and its slot there.
    """
    if not examples:
        return []
    rows, capacity, size = _plan([each.length() for each in examples], slots, shards(mesh, "batch"))
    lengths = {
        axis: ladder(max(sum(examples[index].length(axis) for index in row) for row in rows))
        for axis in examples[0].features
    } | {SOURCE: capacity}

    results: list[Any] = [None] * len(examples)
    running: deque[tuple[list[list[int]], Batch, Callable[[], PyTree]]] = deque()
    # One program leaves cores idle between its products, so a CPU runs two at once. Several
    # devices must start their programs in one order.
    side_by_side = jax.default_backend() == "cpu" and mesh.size == 1

    def launch(batch: Batch) -> PyTree:
        with jax.set_mesh(mesh):
            return function(place(batch, batch_sharding(mesh)))

    def begin(batch: Batch) -> Callable[[], PyTree]:
        if side_by_side:
            return threads.submit(lambda: fetch(launch(batch))).result
        return partial(fetch, launch(batch))

    def collect() -> None:
        chosen, batch, finish = running.popleft()
        outputs = finish()
        for number, row in enumerate(chosen):
            own = jax.tree.map(lambda array, number=number: array[number], (outputs, batch))
            for slot, index in enumerate(row):
                results[index] = (*own, slot)

    with ThreadPoolExecutor(2) as threads:
        for start in range(0, len(rows), size):
            chosen = rows[start : start + size]
            filled = [[examples[index] for index in row] for row in chosen]
            batch = pack(filled + [[]] * (size - len(chosen)), lengths)
            running.append((chosen, batch, begin(batch)))
            if len(running) > 2:  # The host stays this far ahead of the devices.
                collect()
        while running:
            collect()
    return results
