import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from set_jax.mesh import make_mesh
from set_jax.packing import Example, fill_rows, ladder, map_packed, pack


def example(number, length):
    features = {
        "source": {"tokens": np.full(length, number, np.int32)},
        "other": {"pairs": np.full((number % 3 + 1, 2), number, np.float32)},
    }
    return Example(str(number), features)


def test_the_ladder_gives_the_first_rung_that_is_high_enough():
    rungs = sorted(base << shift for base in (2, 3) for shift in range(12))
    for length in range(1, 3000):
        assert ladder(length) == next(rung for rung in rungs if rung >= length)


@given(st.lists(st.integers(1, 20), max_size=30), st.integers(1, 5))
def test_rows_hold_each_example_once_within_their_limits(lengths, slots):
    rows = fill_rows(lengths, 20, slots)
    assert sorted(index for row in rows for index in row) == list(range(len(lengths)))
    totals = [sum(lengths[index] for index in row) for row in rows]
    assert all(1 <= len(row) <= slots for row in rows)
    assert all(total <= 20 for total in totals)
    for number, row in enumerate(rows):  # A row is opened only for what fits no earlier one.
        for earlier, total in zip(rows[:number], totals, strict=False):
            assert len(earlier) == slots or total + lengths[row[0]] > 20


def test_an_example_goes_to_the_tightest_gap():
    assert fill_rows([1, 7, 5, 4, 3], 10, 4) == [[1, 4], [2, 3, 0]]


def test_packing_pads_with_zeros_and_numbers_the_segments():
    batch = pack([[], [example(7, 2), example(9, 1)]], {"source": 4, "other": 3})
    assert jax.tree.map(np.ndarray.tolist, batch) == {
        "source": {"tokens": [[0, 0, 0, 0], [7, 7, 9, 0]], "segments": [[0] * 4, [1, 1, 2, 0]]},
        "other": {
            "pairs": [[[0, 0]] * 3, [[7, 7], [7, 7], [9, 9]]],
            "segments": [[0, 0, 0], [1, 1, 2]],
        },
    }


@given(st.lists(st.lists(st.integers(1, 5), min_size=1, max_size=4), min_size=1, max_size=3))
def test_each_example_can_be_read_back_by_its_segment(lengths):
    rows = [
        [example(10 * number + slot + 1, length) for slot, length in enumerate(row)]
        for number, row in enumerate(lengths)
    ]
    batch = pack(rows, {"source": 20, "other": 12})
    for number, row in enumerate(rows):
        for segment, packed in enumerate(row, 1):
            for axis, name in (("source", "tokens"), ("other", "pairs")):
                own = batch[axis][name][number, batch[axis]["segments"][number] == segment]
                np.testing.assert_array_equal(own, packed.features[axis][name], strict=True)


@jax.jit
def sum_each_segment(batch):
    own = batch["source"]["segments"][:, None] == np.arange(1, 4)[:, None]
    return (own * batch["source"]["tokens"][:, None]).sum(-1)


@pytest.mark.parametrize("devices", [1, 4])
@pytest.mark.parametrize("scale", [1, 90], ids=["one batch", "many batches"])
def test_eleven_examples_give_eleven_results_in_order(devices, scale):
    lengths = [scale * length for length in (3, 11, 1, 9, 9, 2, 10, 4, 7, 1, 8)]
    examples = [example(number, length) for number, length in enumerate(lengths, 1)]
    layouts = set()

    def function(batch):
        tokens = batch["source"]["tokens"]
        layouts.add((tokens.shape, batch["other"]["pairs"].shape, len(tokens.devices())))
        return sum_each_segment(batch)

    results = map_packed(function, examples, make_mesh(devices=jax.devices()[:devices]), 3)
    sums = [row[slot] for row, _, slot in results]
    assert sums == [number * length for number, length in enumerate(lengths, 1)]
    for number, (_, row, slot) in enumerate(results, 1):
        assert set(row["other"]["pairs"][row["other"]["segments"] == slot + 1].flat) == {number}
    assert [used for *_, used in layouts] == [devices]


def test_no_examples_give_no_results():
    assert map_packed(sum_each_segment, [], make_mesh(), 3) == []


@pytest.mark.parametrize(
    ("lengths", "shape"),
    [([130] * 60, (3, 288)), ([190] * 60, (5, 192)), ([100], (1, 128)), ([128] * 400, (32, 128))],
)
def test_rows_and_batches_are_sized_to_waste_little(lengths, shape):
    examples = [example(1, length) for length in lengths]
    mesh = make_mesh(devices=jax.devices()[:1])
    shapes = set()
    map_packed(lambda batch: shapes.add(batch["source"]["tokens"].shape), examples, mesh, 3)
    assert shapes == {shape}
