import jax
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from set_jax.packing import Example, fill_rows, ladder, pack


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
