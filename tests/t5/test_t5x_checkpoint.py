import json
import shutil
from dataclasses import replace

import jax
import numpy as np
import pytest
from engine_parts import assert_same
from flax import serialization
from flax.traverse_util import flatten_dict
from tiny_runs import flip_a_bit, truncate

from set_jax.errors import InputError
from set_jax.t5 import t5x_checkpoint
from set_jax.t5.checkpoint import shapes_of
from set_jax.t5.config import Architecture, Compute
from set_jax.t5.network import T5
from set_jax.t5.pretrained import Pretrained

pytestmark = pytest.mark.usefixtures("quick_compilation")
KERNEL = "decoder/layers_1/encoder_decoder_attention/key/kernel"
KERNEL_FOLDER = "target." + KERNEL.replace("/", ".")


@pytest.fixture
def fixtures(shared):
    return shared / "fixtures" / "t5x"


@pytest.fixture
def written(gated, tmp_path):
    return t5x_checkpoint.write(gated.params, gated.model.architecture, tmp_path / "run")


def index_of(folder):
    return serialization.msgpack_restore((folder / "checkpoint").read_bytes())


def edit(folder, name, change):
    """Replaces an entry of the index's weights by `change(entry)`, or removes it for None."""
    index = index_of(folder)
    *modules, last = name.split("/")
    node = index["optimizer"]["target"]
    for module in modules:
        node = node.setdefault(module, {})
    if (value := change(node.pop(last, None))) is not None:
        node[last] = value
    (folder / "checkpoint").write_bytes(serialization.msgpack_serialize(index))


def layout(folder):
    def describe(leaf):
        if isinstance(leaf, dict):
            return tuple(leaf["metadata"]["shape"]), leaf["dtype"]
        return leaf.shape, leaf.dtype.name

    leaves = flatten_dict(
        index_of(folder)["optimizer"], is_leaf=lambda _, n: "driver" in n, sep="/"
    )
    return {name: describe(leaf) for name, leaf in leaves.items()}


def refusal(folder):
    with pytest.raises(InputError) as caught:
        t5x_checkpoint.read(folder)
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize("name", ["t5_1_0_native", "t5_1_0_orbax", "t5_1_1_native"])
def test_checkpoints_by_t5x_give_its_log_probabilities(fixtures, name):
    architecture, params = t5x_checkpoint.read(fixtures / name / "checkpoint_600")
    original = "1_0" in name
    assert architecture == Architecture(16, 3, 8, 40, 2, 2, 128, not original, original, original)
    examples = json.loads((fixtures / name / "logprobs.json").read_text())["examples"]

    def padded(field):
        length = max(len(example[field]) for example in examples)
        tokens = np.array([e[field] + [0] * (length - len(e[field])) for e in examples])
        return tokens, np.sign(tokens)

    model = T5(architecture, Compute("float32"))
    logits = jax.jit(model.apply)({"params": params}, *padded("inputs"), *padded("targets"))
    for example, row in zip(examples, np.asarray(jax.nn.log_softmax(logits)), strict=True):
        ours = row[np.arange(len(example["targets"])), example["targets"]]
        np.testing.assert_allclose(ours, example["token_logprobs"], atol=1e-4, rtol=0)
        assert ours.sum() == pytest.approx(example["target_logprob"], abs=2e-3)


@pytest.mark.parametrize("name", ["t5_1_0_native", "t5_1_1_native"])
def test_ours_has_the_names_shapes_and_types_that_t5x_writes(fixtures, name, tmp_path):
    architecture, params = t5x_checkpoint.read(fixtures / name)
    ours = t5x_checkpoint.write(params, architecture, tmp_path)
    theirs = layout(fixtures / name / "checkpoint_600")
    assert layout(ours) == theirs | {"state/step": ((), "int32")}
    assert index_of(ours)["version"] == 3
    assert not any(map(np.any, jax.tree.leaves(index_of(ours)["optimizer"]["state"])))


def test_large_matrices_get_factored_slots_and_zeros_are_stored(tmp_path):
    architecture = Architecture(128, 1, 127, 130, 1, 1, 200)
    params = jax.tree.map(lambda like: np.zeros(like.shape, like.dtype), shapes_of(architecture))
    shapes = layout(t5x_checkpoint.write(params, architecture, tmp_path))

    def slots(name):
        return [shapes[f"state/param_states/{name}/{s}"][0] for s in ("m", "v", "v_row", "v_col")]

    assert slots("token_embedder/embedding") == [(1,), (1,), (128,), (200,)]
    assert slots("encoder/layers_0/mlp/wi/kernel") == [(1,), (1,), (128,), (130,)]
    assert slots("encoder/layers_0/attention/key/kernel") == [(1,), (128, 127), (1,), (1,)]
    assert_same(t5x_checkpoint.read(tmp_path)[1], params)


def test_it_round_trips_and_can_be_moved(tiny, tmp_path):
    t5x_checkpoint.write(tiny.params, tiny.model.architecture, tmp_path / "checkpoint_7")
    moved = (tmp_path / "checkpoint_7").rename(tmp_path / "my wéights")
    architecture, params = t5x_checkpoint.read(moved / ".." / moved.name)
    assert architecture == tiny.model.architecture
    assert_same(params, tiny.params)


def test_it_is_never_overwritten(original, written):
    with pytest.raises(InputError, match="already exists"):
        t5x_checkpoint.write(original.params, original.model.architecture, written)


def test_a_model_dir_gives_its_latest_complete_checkpoint(original, written):
    run = written.parent
    written.rename(run / "checkpoint_900")
    t5x_checkpoint.write(original.params, original.model.architecture, run / "checkpoint_1000")
    for unfinished in ("checkpoint_1100.tmp-17", "checkpoint_1200.orbax-checkpoint-tmp"):
        shutil.copytree(run / "checkpoint_900", run / unfinished)
    (run / "checkpoint_1300").mkdir()
    assert_same(Pretrained(str(run)).params(), original.params)
    assert "holds no complete one" in refusal(run / "checkpoint_1300")


@pytest.mark.parametrize(
    "spec",
    [
        {"kvstore": {"driver": "file"}, "path": KERNEL_FOLDER},
        {"kvstore": {"driver": "gfile", "path": f"/elsewhere/checkpoint_5/{KERNEL_FOLDER}/"}},
        {"kvstore": {"driver": "gcs", "bucket": "none"}, "path": f"a/checkpoint_5/{KERNEL_FOLDER}"},
    ],
)
def test_old_specs_are_resolved_locally(gated, written, spec):
    edit(written, KERNEL, lambda old: old | spec)
    assert_same(t5x_checkpoint.read(written)[1], gated.params)


@pytest.mark.parametrize("stored", ["float32", "bfloat16", "uint16"])
def test_inline_weights_are_read(written, stored):
    kernel = np.arange(16 * 12).reshape(16, 12)
    inline = kernel.astype("bfloat16").view(stored) if stored == "uint16" else kernel.astype(stored)
    edit(written, KERNEL, lambda _: inline)
    keys = t5x_checkpoint.read(written)[1]["decoder"]["layers"]["cross_attention"]["key"]
    np.testing.assert_array_equal(keys[1], kernel.T)


def test_the_optimizer_is_not_read(gated, written):
    index = index_of(written)
    index["optimizer"]["state"] = {"param_states": {"0": {"mu": {"driver": "zarr"}}, "1": {}}}
    (written / "checkpoint").write_bytes(serialization.msgpack_serialize(index))
    assert_same(t5x_checkpoint.read(written)[1], gated.params)


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        (KERNEL, (16, 12)),
        ("token_embedder/embedding", (48, 16)),
        ("encoder/relpos_bias/rel_embedding", (3, 32)),
        ("encoder/layers_0/attention/query/kernel", (16, 12)),
        ("encoder/layers_0/mlp/wo/kernel", (24, 16)),
        ("decoder/logits_dense/kernel", (16, 48)),
    ],
)
def test_a_transposed_or_missing_tensor_is_named(written, name, shape):
    edit(written, name, lambda _: np.ones(shape[::-1], np.float32))
    assert refusal(written) == f"{written}: tensor {name} has shape {shape[::-1]}, not {shape}"
    edit(written, name, lambda _: None)
    assert refusal(written) == f"{written}: the checkpoint lacks the tensor {name}"


def test_a_tensor_of_another_network_is_named(written):
    name = "encoder/layers_1/relpos_bias/rel_embedding"
    edit(written, name, lambda _: np.ones((3, 32), np.float32))
    assert f"tensor {name} is no part of T5" in refusal(written)


@pytest.mark.parametrize("damage", [truncate, flip_a_bit, lambda path: path.unlink()])
def test_a_lost_or_damaged_chunk_is_not_read_as_weights(written, damage):
    damage(written / KERNEL_FOLDER / "0.0")
    assert f"tensor {KERNEL} is missing or damaged" in refusal(written)


def test_a_damaged_index_is_named(written):
    truncate(written / "checkpoint")
    assert refusal(written).startswith(f"{written / 'checkpoint'}: the checkpoint is damaged")


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"max_distance": 64}, "max_distance 128"), ({"scaled_output": True}, "scales")],
)
def test_a_network_that_t5x_would_compute_differently_is_refused(gated, tmp_path, change, cause):
    with pytest.raises(InputError, match=cause):
        t5x_checkpoint.write(gated.params, replace(gated.model.architecture, **change), tmp_path)
    assert not any(tmp_path.iterdir())


def test_a_head_that_only_repeats_the_embedding_is_tied_again(original, tmp_path):
    params = original.params | {"head": original.params["embedding"].copy()}
    t5x_checkpoint.write(params, replace(original.model.architecture, tied_head=False), tmp_path)
    assert t5x_checkpoint.read(tmp_path)[0] == original.model.architecture


def test_the_vocabulary_is_the_one_beside_it_or_else_the_standard_one_if_that_fits(
    gated, written, tmp_path
):
    with pytest.raises(InputError, match="has no vocabulary"):
        Pretrained(str(written)).vocabulary()
    table = np.ones((32128, 16), np.float32)
    params = gated.params | {"embedding": table, "head": table}
    path = t5x_checkpoint.write(params, gated.model.architecture, tmp_path / "standard")
    assert Pretrained(str(path)).vocabulary().encode("a b c") == [3, 9, 3, 115, 3, 75]
    (path.parent / "spiece.model").touch()
    assert Pretrained(str(path)).checkpoint.vocabulary_file() == path.parent / "spiece.model"
