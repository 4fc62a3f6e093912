import copy
import json
import shutil

import jax
import numpy as np
import pytest
import torch
from safetensors.numpy import load_file, save_file

from set_jax.errors import InputError
from set_jax.t5.config import Architecture
from set_jax.t5.pretrained import Pretrained

KERNEL = "decoder.block.2.layer.1.EncDecAttention.k.weight"
INDEX = "model.safetensors.index.json"


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original.folder, tmp_path / "whole")


@pytest.fixture
def sharded(gated, tmp_path):
    gated.reference.save_pretrained(tmp_path / "sharded", max_shard_size="20KB")
    return tmp_path / "sharded"


def edit_config(folder, **settings):
    """Also removes both of the keys that tell the variants apart, unless they are given."""
    config = json.loads((folder / "config.json").read_text())
    for key in ("tie_word_embeddings", "scale_decoder_outputs"):
        config.pop(key, None)
    (folder / "config.json").write_text(json.dumps(config | settings))


def edit_tensors(folder, changes):
    path = folder / "model.safetensors"
    tensors = load_file(path) | changes
    save_file({name: np.copy(value) for name, value in tensors.items() if value is not None}, path)


def params_of(folder):
    return Pretrained(str(folder)).params()


def refusal(folder):
    with pytest.raises(InputError) as caught:
        params_of(folder)
    return str(caught.value)


def assert_same(actual, expected):
    jax.tree.map(lambda *pair: np.testing.assert_array_equal(*pair, strict=True), actual, expected)


def test_both_variants_are_recognised(original, gated):
    sizes = 16, 3, 4, 24, 2, 3, 48
    assert original.model.architecture == Architecture(*sizes)
    assert gated.model.architecture == Architecture(
        *sizes, gated_gelu=True, tied_head=False, scaled_output=False
    )


def test_shards_load_as_one_file_does(gated, sharded):
    assert len(list(sharded.glob("*.safetensors"))) > 2
    assert_same(params_of(sharded), gated.params)


def test_bfloat16_weights_are_widened_exactly(tiny, tmp_path):
    copy.deepcopy(tiny.reference).to(torch.bfloat16).save_pretrained(tmp_path)
    assert b'"BF16"' in (tmp_path / "model.safetensors").read_bytes()
    expected = jax.tree.map(lambda array: array.astype("bfloat16").astype("float32"), tiny.params)
    assert_same(params_of(tmp_path), expected)


@pytest.mark.parametrize(
    ("settings", "is_scaled"),
    [
        ({"tie_word_embeddings": True, "scale_decoder_outputs": False}, False),
        ({"tie_word_embeddings": True, "scale_decoder_outputs": True}, True),
        ({"tie_word_embeddings": False}, False),
        ({}, True),
    ],
)
def test_output_scaling_is_read_from_old_and_new_configurations(folder, settings, is_scaled):
    edit_config(folder, **settings)
    assert Pretrained(str(folder)).architecture().scaled_output is is_scaled


@pytest.mark.parametrize(
    ("tied", "stored_head", "expected"), [(True, 2, 2), (False, 2, 2), (True, None, 1)]
)
def test_a_stored_head_wins_over_the_embedding(original, folder, tied, stored_head, expected):
    ones = np.ones((48, 16), np.float32)
    edit_config(folder, tie_word_embeddings=tied)
    edit_tensors(
        folder, {"shared.weight": ones, "lm_head.weight": stored_head and ones * stored_head}
    )
    model = original.model.clone(architecture=Pretrained(str(folder)).architecture())
    bound = model.bind({"params": params_of(folder)})
    np.testing.assert_array_equal(bound.head, ones * expected)
    np.testing.assert_array_equal(bound.embedding, ones)


def test_an_untied_checkpoint_needs_its_head(folder):
    edit_config(folder, tie_word_embeddings=False)
    assert "lacks the tensor lm_head.weight" in refusal(folder)


def test_a_leftover_cross_attention_bias_is_ignored(original, folder):
    name = "decoder.block.0.layer.1.EncDecAttention.relative_attention_bias.weight"
    edit_tensors(folder, {name: np.random.default_rng(0).standard_normal((32, 3), np.float32)})
    assert_same(params_of(folder), original.params)


def test_a_missing_tensor_is_named(folder):
    edit_tensors(folder, {KERNEL: None})
    assert f"lacks the tensor {KERNEL}" in refusal(folder)


@pytest.mark.parametrize("shape", [(16, 12), (1, 16), (16,)])
def test_a_tensor_of_the_wrong_shape_is_named_even_if_it_would_broadcast(folder, shape):
    edit_tensors(folder, {KERNEL: np.ones(shape, np.float32)})
    assert f"model.safetensors: tensor {KERNEL} has shape {shape}, not (12, 16)" in refusal(folder)


@pytest.mark.parametrize("kept", [0, 100, -10])
@pytest.mark.parametrize("name", ["model.safetensors", "config.json"])
def test_a_truncated_file_is_named(folder, name, kept):
    (folder / name).write_bytes((folder / name).read_bytes()[:kept])
    assert refusal(folder).startswith(f"{folder / name}: ")


@pytest.mark.parametrize("name", ["model.safetensors", "config.json"])
def test_a_missing_file_is_named(folder, name):
    (folder / name).unlink()
    assert refusal(folder) == f"{folder / name}: no such file in the checkpoint"


def test_a_missing_shard_is_named(sharded):
    shard = max(sharded.glob("*.safetensors"))
    shard.unlink()
    assert refusal(sharded).startswith(f"{shard}: no such file")


@pytest.mark.parametrize("text", ["", "{}", "[]", '{"weight_map": null}'])
def test_a_damaged_shard_index_is_named(sharded, text):
    (sharded / INDEX).write_text(text)
    assert refusal(sharded).startswith(f"{sharded / INDEX}: the checkpoint is damaged")


@pytest.mark.parametrize(
    "settings",
    [{"model_type": "bart"}, {"feed_forward_proj": "gated-silu"}, {"d_model": None}],
    ids=str,
)
def test_an_unusable_configuration_is_named(folder, settings):
    edit_config(folder, **settings)
    assert refusal(folder).startswith(f"{folder / 'config.json'}: not a usable T5 configuration")


def test_a_path_that_is_no_checkpoint_is_not_blamed_on_the_connection(tmp_path):
    with pytest.raises(InputError, match="no such folder"):
        Pretrained(str(tmp_path / "absent")).architecture()
    with pytest.raises(InputError, match="is a file"):
        Pretrained(__file__).architecture()
