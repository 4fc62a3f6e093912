import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from set_jax.mesh import make_mesh
from set_jax.prediction import map_packed
from tests.test_packing import example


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


def batches_of(lengths, devices):
    seen = []
    examples = [example(number, length) for number, length in enumerate(lengths, 1)]
    mesh = make_mesh(devices=jax.devices()[:devices])
    map_packed(lambda batch: seen.append(jax.device_get(batch["source"])), examples, mesh, 3)
    return seen


@pytest.mark.parametrize(
    ("lengths", "shape"), [([130] * 96, (48, 288)), ([190] * 48, (48, 192)), ([100], (2, 128))]
)
def test_padded_rows_are_sized_to_waste_little(lengths, shape):
    assert {batch["tokens"].shape for batch in batches_of(lengths, 2)} == {shape}


@pytest.mark.parametrize(
    ("lengths", "tokens"),
    [([100], [128]), ([130] * 7, [1024]), ([130] * 150, [2048] * 10), ([3000] * 2, [3072] * 2)],
)
def test_one_cpu_gets_batches_that_are_nearly_all_tokens(lengths, tokens):
    assert [len(batch["sequences"].positions) for batch in batches_of(lengths, 1)] == tokens


@given(st.lists(st.integers(1, 700), min_size=1, max_size=20))
def test_the_sequences_hold_each_example_whole_and_longest_first(lengths):
    found = {}
    for batch in batches_of(lengths, 1):
        positions, sizes = batch["sequences"]
        assert sizes.tolist() == sorted(sizes, reverse=True)
        *own, spare = np.split(positions, np.cumsum(sizes[sizes > 0]))
        assert (spare == batch["tokens"].size).all()
        for places in own:
            (number,) = set(batch["tokens"].flat[places])
            assert (np.diff(places) == 1).all()
            found[number] = len(places)
    assert found == dict(enumerate(lengths, 1))
