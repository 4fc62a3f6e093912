import itertools
from collections import Counter

import jax
import numpy as np
from engine_parts import batches_of, numbered_examples
from hypothesis import given
from hypothesis import strategies as st

from set_jax.mesh import batch_sharding, make_mesh, place
from set_jax.packing import SOURCE, Example
from set_jax.training.batches import StreamedBatches

example_lists = st.lists(st.integers(1, 40), min_size=1, max_size=50).map(numbered_examples)
batch_sizes, seeds, multiples = st.integers(1, 20), st.integers(0, 99), st.integers(1, 6)


def ids(batches, step):
    return sorted(example.id for row in batches.rows(step) for example in row)


@given(example_lists, batch_sizes, seeds, multiples, st.integers(0, 3))
def test_an_epoch_holds_every_token_of_every_example_once(examples, size, seed, multiple, epoch):
    batches = batches_of(examples, size, seed, multiple)
    count = batches.steps_per_epoch
    assert count == -(-len(examples) // size)
    packed = [batches[step] for step in range(epoch * count, (epoch + 1) * count)]
    for axis in (SOURCE, "target"):
        seen = Counter(int(t) for batch in packed for t in batch[axis]["tokens"].flat if t)
        assert seen == {int(example.id): example.length(axis) for example in examples}


@given(example_lists, batch_sizes, seeds, multiples)
def test_all_batches_have_one_shape_that_the_devices_can_divide(examples, size, seed, multiple):
    batches = batches_of(examples, size, seed, multiple)
    steps = range(2 * batches.steps_per_epoch)
    (shapes,) = {tuple(array.shape for array in jax.tree.leaves(batches[step])) for step in steps}
    assert all(rows % multiple == 0 for rows, _ in shapes)
    assert all(1 <= len(ids(batches, step)) <= size for step in steps)


@given(example_lists, batch_sizes, multiples)
def test_an_example_has_one_segment_number_on_every_axis(examples, size, multiple):
    batch = batches_of(examples, size, 0, multiple)[0]

    def places(axis):
        tokens, segments = batch[axis]["tokens"], batch[axis]["segments"]
        np.testing.assert_array_equal(tokens == 0, segments == 0)
        return {(row, segments[row, at], tokens[row, at]) for row, at in np.argwhere(tokens)}

    assert places(SOURCE) == places("target")
    assert len({(row, segment) for row, segment, _ in places(SOURCE)}) == len(places(SOURCE))


@given(example_lists, batch_sizes, seeds, multiples, st.integers(0, 60))
def test_a_step_has_the_same_examples_after_a_restart_on_any_mesh(
    examples, size, seed, multiple, step
):
    uninterrupted = batches_of(examples, size, seed)
    history = [ids(uninterrupted, each) for each in range(step + 1)]
    assert ids(batches_of(examples, size, seed, multiple), step) == history[-1]


def test_the_order_changes_with_the_epoch_and_the_seed():
    examples = numbered_examples([5] * 96)

    def order(seed, epoch):
        batches = batches_of(examples, 16, seed)
        return str([ids(batches, 6 * epoch + turn) for turn in range(6)])

    assert len({order(0, 0), order(0, 1), order(1, 0), order(1, 1)}) == 4


def test_batches_are_mostly_not_padding():
    lengths = np.random.default_rng(0).integers(60, 260, 2000)
    batches = batches_of(numbered_examples(lengths), 16)
    assert np.mean([batches[step][SOURCE]["tokens"] > 0 for step in range(20)]) > 0.85


def test_devices_get_disjoint_examples_that_make_up_the_one_device_batch():
    examples = numbered_examples([8] * 40)
    tokens = batches_of(examples, 8, row_multiple=4)[2][SOURCE]["tokens"]
    for mesh in (make_mesh(), make_mesh(fsdp=2), make_mesh(fsdp=4)):
        shards = jax.device_put(tokens, batch_sharding(mesh)).addressable_shards
        held = [set(np.unique(shard.data)) - {0} for shard in shards]
        assert [len(numbers) for numbers in held] == [2, 2, 2, 2]
        assert sorted(str(n) for numbers in held for n in numbers) == ids(
            batches_of(examples, 8), 2
        )


def numbered(first):
    """An endless stream, whose example n is the token n + 1 repeated. One has a long target."""
    for number in itertools.count(first):
        lengths = {SOURCE: 1 + number % 7, "target": 40 if number == 1000 else 2}
        features = {axis: {"tokens": np.full(n, number + 1)} for axis, n in lengths.items()}
        yield Example(str(number), features)


def test_streamed_batches_hold_the_next_examples_whole_from_any_step():
    batches = StreamedBatches(numbered, 5, batch_size=8, row_length=8, row_multiple=2)
    steps = [0, 1, 124, 125, 3]
    packed = batches.alike(steps)
    for step, batch in zip(steps, packed, strict=True):
        counts = np.bincount(batch[SOURCE]["tokens"].ravel())[1:]
        numbers = range(8 * step, 8 * step + 8)
        assert {n: c for n, c in enumerate(counts) if c} == {n: 1 + n % 7 for n in numbers}
        assert batch["target"]["tokens"].shape == packed[3]["target"]["tokens"].shape
    assert (packed[3]["target"]["tokens"] == 1001).sum() == 40
    assert batches.alike([0])[0]["target"]["tokens"].shape[1] < 40


def test_each_shard_of_a_streamed_batch_has_its_own_examples_and_together_all():
    batches = StreamedBatches(numbered, 5, batch_size=8, row_length=8, row_multiple=4)
    tokens = place(batches.alike([2])[0], batch_sharding(make_mesh()))[SOURCE]["tokens"]
    held = [set(np.asarray(shard.data).ravel()) - {0} for shard in tokens.addressable_shards]
    assert sorted(token for own in held for token in own) == list(range(17, 25))
