"""Runs a network over many examples: sizes the batches, and keeps the devices busy."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from operator import itemgetter
from typing import NamedTuple

import jax
from jax.sharding import Mesh
from jaxtyping import PyTree

from set_jax.mesh import batch_sharding, fetch, is_one_cpu, place, shards
from set_jax.packing import SOURCE, Batch, Example, cost, cut, fill_rows, ladder, pack, round_up
from set_jax.t5.unpadded import Sequences

SHORTEST_ROW = 128
PADDED_TOKENS = 16384  # For each device, in a batch of padded rows.
UNPADDED_TOKENS = 2048  # In a CPU's batch. More would not fit its cache.
BATCH_OVERHEAD = 128  # Reading the weights takes a CPU as long as this many tokens.

Rows = list[list[int]]  # The indices of the examples in each.
Result = tuple[PyTree, Batch, int]  # An example's row of the output and of the batch, and its slot.


class _Plan(NamedTuple):
    batches: list[Rows]
    rows: int
    row_length: int
    tokens: int | None = None  # The most in a batch, if the encoder is to skip the padding.


def map_packed(
    function: Callable[[Batch], PyTree], examples: Sequence[Example], mesh: Mesh, slots: int
) -> list[Result]:
    """What `as_finished` yields, in the order of the examples."""
    results = dict(as_finished(function, examples, mesh, slots))
    return [results[index] for index in range(len(examples))]


def as_finished(
    function: Callable[[Batch], PyTree], examples: Sequence[Example], mesh: Mesh, slots: int
) -> Iterator[tuple[int, Result]]:
    """Runs a function over packed batches, all of one shape, and yields each example by its index.

    The devices work on while the caller does. On one CPU, a batch's source also has the `sequences`
    that an encoder takes.
    """
    if not examples:
        return
    on_one_cpu = is_one_cpu(mesh)
    sizes = [each.length() for each in examples]
    plan = _unpadded(sizes, slots) if on_one_cpu else _padded(sizes, slots, shards(mesh, "batch"))
    all_rows = [row for rows in plan.batches for row in rows]
    lengths = {
        axis: ladder(max(sum(examples[index].length(axis) for index in row) for row in all_rows))
        for axis in examples[0].features
    } | {SOURCE: plan.row_length}

    running: deque[tuple[Rows, Batch, Callable[[], PyTree]]] = deque()

    def launch(batch: Batch) -> PyTree:
        if plan.tokens:
            sequences = Sequences.of(batch[SOURCE]["segments"], slots, plan.tokens)
            batch = batch | {SOURCE: batch[SOURCE] | {"sequences": sequences}}
        with jax.set_mesh(mesh):
            return function(place(batch, batch_sharding(mesh)))

    def begin(batch: Batch) -> Callable[[], PyTree]:
        # One program leaves cores idle between its products, so a CPU runs two at once. Several
        # devices must start their programs in one order.
        if on_one_cpu:
            return threads.submit(lambda: fetch(launch(batch))).result
        return partial(fetch, launch(batch))

    def collect() -> Iterator[tuple[int, Result]]:
        rows, batch, finish = running.popleft()
        outputs = finish()
        for number, row in enumerate(rows):
            output, given = jax.tree.map(itemgetter(number), (outputs, batch))
            for slot, index in enumerate(row):
                yield index, (output, given, slot)

    with ThreadPoolExecutor(2) as threads:
        for rows in plan.batches:
            filled = [[examples[index] for index in row] for row in rows]
            batch = pack(filled + [[]] * (plan.rows - len(rows)), lengths)
            running.append((rows, batch, begin(batch)))
            if len(running) > 2:  # The host stays this far ahead of the devices.
                yield from collect()
        while running:
            yield from collect()


def _padded(lengths: Sequence[int], slots: int, devices: int) -> _Plan:
    """The cheapest of a few lengths of row."""
    least = _shortest_row(lengths)

    def plan(row_length: int) -> _Plan:
        rows = fill_rows(lengths, row_length, slots)
        share = -(-len(rows) // devices)
        size = devices * min(max(PADDED_TOKENS // row_length, 1), _rung(share))
        return _Plan(cut(rows, size), size, row_length)

    plans = (plan(least * quarters // 4) for quarters in range(4, 9))
    return min(plans, key=lambda each: cost(len(each.batches) * each.rows, each.row_length))


def _unpadded(lengths: Sequence[int], slots: int) -> _Plan:
    """Fills each batch with tokens, and only then lays them in rows, whose padding costs little."""
    row_length = _shortest_row(lengths)
    most = max(UNPADDED_TOKENS, row_length)
    # A long job takes the largest size, so that its chunks share a program.
    least = most if sum(lengths) > 8 * most else row_length
    sizes = {ladder(size) for size in range(least, most + 1, SHORTEST_ROW // 2)}
    filled = {size: fill_rows(lengths, size, len(lengths)) for size in sorted(sizes)}
    tokens = min(filled, key=lambda size: len(filled[size]) * (size + BATCH_OVERHEAD))

    def in_rows(batch: list[int]) -> Rows:
        rows = fill_rows([lengths[index] for index in batch], row_length, slots)
        return [[batch[at] for at in row] for row in rows]

    batches = list(map(in_rows, filled[tokens]))
    rows = max(map(len, batches))
    return _Plan(batches, min(_rung(rows), round_up(rows, 4)), row_length, tokens)


def _shortest_row(lengths: Sequence[int]) -> int:
    return max(ladder(max(lengths)), SHORTEST_ROW)


def _rung(count: int) -> int:
    return ladder(count) if count > 1 else 1
