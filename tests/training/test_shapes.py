from collections import Counter

import jax
import numpy as np
import pytest
from engine_parts import batches_of, numbered_examples

from set_jax.packing import SOURCE
from set_jax.training.shapes import Shape

# A few are far longer than the rest, as among real procedures.
EXAMPLES = numbered_examples(np.random.default_rng(0).lognormal(4, 0.35, 400).astype(int))


def epoch(batches, most):
    packed = []
    while len(packed) < batches.steps_per_epoch:
        stint = batches.alike(range(len(packed), min(len(packed) + most, batches.steps_per_epoch)))
        assert len({str(jax.tree.map(np.shape, batch)) for batch in stint}) == 1
        packed += stint
    return packed


@pytest.mark.parametrize("multiple", [1, 2])
def test_most_batches_take_a_tighter_shape_and_lose_no_token(multiple):
    batches = batches_of(EXAMPLES, 5, row_multiple=multiple)
    packed = epoch(batches, 10)
    for axis in (SOURCE, "target"):
        seen = Counter(int(t) for batch in packed for t in batch[axis]["tokens"].flat if t)
        assert seen == {int(example.id): example.length(axis) for example in EXAMPLES}
    shapes = Counter(batch[SOURCE]["tokens"].shape for batch in packed)
    (usual, _), (safe, _) = shapes.most_common()
    assert safe == batches[0][SOURCE]["tokens"].shape
    assert np.prod(usual) < 0.9 * np.prod(safe)
    assert usual[0] % multiple == 0


def test_a_batch_is_the_same_wherever_its_stint_starts():
    one, other = (epoch(batches_of(EXAMPLES, 5), most) for most in (1, 7))
    jax.tree.map(np.testing.assert_array_equal, one, other)


def test_examples_fit_a_shape_only_if_they_do_on_every_axis():
    first, second = examples = numbered_examples([6, 4])
    targets = first.length("target") + second.length("target")
    rows = Shape(2, {SOURCE: 10, "target": targets}).fit(examples)
    assert [[example.id for example in row] for row in rows] == [["1", "2"], []]
    assert Shape(1, {SOURCE: 9, "target": targets}).fit(examples) is None
    assert Shape(2, {SOURCE: 5, "target": targets}).fit(examples) is None
    assert Shape(1, {SOURCE: 10, "target": targets - 1}).fit(examples) is None
