from functools import cache
from math import prod

import jax
import numpy as np
import pytest
from engine_parts import assert_same, numbered_examples, random_like, t5_and_loss, update_of
from jax.sharding import AbstractMesh
from tiny_runs import ARCHITECTURE, tiny_experiment

from benchmarks import memory
from set_jax import experiment as experiments
from set_jax.errors import InputError
from set_jax.mesh import batch_sharding, make_mesh, parameter_shardings, place_parameters
from set_jax.packing import SOURCE, pack
from set_jax.t5.config import Architecture, Compute
from set_jax.training.step import initial_state

FLAN = {"gated_gelu": True, "tied_head": False, "scaled_output": False}
TINY = Architecture(**ARCHITECTURE, vocabulary_size=64, **FLAN)


def shapes_of(t5):
    return jax.eval_shape(t5.random_params, jax.random.key(0))


@cache
def updated(devices=4, fsdp=1, tensor=1, microbatches=1, remat=False):
    """The state and metrics after one update. Every second row is only padding."""
    # A large epsilon keeps Adam from magnifying the rounding of gradients near zero.
    experiment = tiny_experiment(MICROBATCHES=microbatches, ADAM_EPSILON=1e-3)
    t5, loss = t5_and_loss(TINY, Compute("float32", remat=remat))
    mesh = make_mesh(fsdp, tensor, jax.devices()[:devices])
    a, b, c, d, e, f = numbered_examples([9, 5, 16, 3, 7, 11])
    batch = pack([[a, b], [], [c], [], [d, e], [], [f], []], {SOURCE: 16, "target": 8})
    random = np.random.default_rng(0)
    for axis in batch.values():
        axis["tokens"] *= random.integers(1, 10, axis["tokens"].shape, np.int32)
    state = initial_state(experiment, mesh, place_parameters(mesh, random_like(shapes_of(t5))))
    with jax.set_mesh(mesh):
        batch = jax.device_put(batch, batch_sharding(mesh))
        return update_of(experiment, mesh, loss)(state, batch, 0, 0.01)


@pytest.mark.parametrize(
    ("layout", "pieces"),
    [
        pytest.param({}, 1, id="data"),
        pytest.param({"fsdp": 4}, 4, id="fully sharded"),
        pytest.param(
            {"fsdp": 2, "tensor": 2, "microbatches": 2, "remat": True},
            4,
            id="2x2 sharded and tensor, recomputed, with a microbatch of padding",
        ),
    ],
)
def test_every_layout_gives_the_update_of_one_device(layout, pieces):
    (state, metrics), (expected, expected_metrics) = updated(**layout), updated(devices=1)
    assert_same(metrics, expected_metrics, rtol=1e-5)
    assert_same(state.params, expected.params, atol=1e-6)
    assert_same(state.optimizer, expected.optimizer, rtol=1e-4, atol=1e-7)
    for path, array in jax.tree.leaves_with_path(state):
        is_small = array.ndim == 0 or path[-1].key in ("norm", "position_bias")
        held = {str(shard.index): shard.data.size for shard in array.addressable_shards}
        assert len(array.addressable_shards) == 4
        assert (len(held), sum(held.values())) == (1 if is_small else pieces, array.size), path


def test_the_compared_update_moves_every_parameter():
    before = random_like(shapes_of(t5_and_loss(TINY)[0]))
    moves = jax.tree.map(lambda a, b: np.abs(a - b).max(), before, updated(devices=1)[0].params)
    assert min(jax.tree.leaves(moves)) > 1e-4


@pytest.mark.parametrize(
    ("fsdp", "tensor", "shape"),
    [(1, 1, (4, 1, 1)), (2, 1, (2, 2, 1)), (None, 1, (1, 4, 1)), (None, 2, (1, 2, 2))],
)
def test_devices_left_over_work_on_other_examples(fsdp, tensor, shape):
    assert make_mesh(fsdp, tensor).devices.shape == shape


@pytest.mark.parametrize(("fsdp", "tensor"), [(3, 1), (4, 2), (None, 3), (None, 8)])
def test_a_mesh_must_fit_the_devices(fsdp, tensor):
    with pytest.raises(InputError, match="must divide the number of devices, which is 4"):
        make_mesh(fsdp, tensor)


def test_an_axis_that_does_not_divide_stays_whole():
    sharding = parameter_shardings(make_mesh(2, 2), {"embedding": np.zeros((7, 6))})
    assert sharding["embedding"].shard_shape((7, 6)) == (7, 3)


@pytest.mark.parametrize(
    ("size", "count", "shape"),
    [
        ("3b", 2_851_598_336, (1, 8, 1)),
        ("11b", 11_135_332_352, (1, 16, 1)),
        ("11b", 11_135_332_352, (2, 8, 4)),
    ],
)
def test_the_largest_models_lower_for_tpus_with_their_weights_spread(size, count, shape):
    experiment = experiments.load([f"propara_{size}.gin"], {"MICROBATCHES": shape[0]})
    mesh = AbstractMesh(shape, make_mesh().axis_names, make_mesh().axis_types)
    with jax.sharding.use_abstract_mesh(mesh):
        state, programs = memory.traced(experiment, memory.ARCHITECTURES[size], mesh)
        lowered = {name: p.lower(lowering_platforms=("tpu",)) for name, p in programs.items()}
    assert sum(leaf.size for leaf in jax.tree.leaves(state.params)) == count
    device_bytes = sum(
        prod(leaf.sharding.shard_shape(leaf.shape)) * leaf.dtype.itemsize
        for leaf in jax.tree.leaves(state)
    )
    # Float32 weights and two moments, of which only norms and biases are on every device.
    assert device_bytes == pytest.approx(12 * count / prod(shape[1:]), rel=0.002)
    assert list(lowered) == ["training", "states", "locations"]
    for program in lowered.values():
        assert f"mhlo.num_partitions = {prod(shape)}" in program.as_text()
        assert '[{}, {"tensor"}, {"fsdp"}]' in program.as_text()
    after = jax.tree.leaves(lowered["training"].out_info[0])
    assert [(a.shape, a.dtype) for a in after] == [
        (b.shape, b.dtype) for b in jax.tree.leaves(state)
    ]
