"""Checkpoints in `pytorch_model.bin`, as Transformers wrote them before safetensors."""

import json
import shutil
import sys

import huggingface_hub
import jax
import numpy as np
import pytest
import torch
import transformers

from set_jax.errors import InputError
from set_jax.t5.pretrained import Pretrained

WEIGHTS = "pytorch_model.bin"


def saved(twins, folder, tensors=None, **options):
    shutil.copy(twins.folder / "config.json", folder)
    tensors = twins.reference.state_dict() if tensors is None else tensors
    torch.save(tensors, folder / WEIGHTS, **options)
    return folder


def assert_opens_as(name, twins, dtype="float32"):
    checkpoint = Pretrained(str(name))
    assert checkpoint.architecture() == twins.model.architecture
    expected = jax.tree.map(lambda array: array.astype(dtype).astype("float32"), twins.params)
    jax.tree.map(np.testing.assert_array_equal, checkpoint.params(), expected)


def refusal(folder):
    with pytest.raises(InputError) as caught:
        Pretrained(str(folder)).params()
    return str(caught.value)


def test_it_loads_and_a_stored_tied_head_stays_tied(tiny, tmp_path):
    assert {"lm_head.weight", "decoder.embed_tokens.weight"} < tiny.reference.state_dict().keys()
    assert_opens_as(saved(tiny, tmp_path), tiny)


def test_the_layout_from_before_archives_is_refused_by_name(original, tmp_path):
    saved(original, tmp_path, _use_new_zipfile_serialization=False)
    assert "from before PyTorch 1.6" in refusal(tmp_path)


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_shards_in_half_precision_are_widened_exactly(tiny, tmp_path, dtype):
    tensors = {n: t.to(getattr(torch, dtype)) for n, t in tiny.reference.state_dict().items()}
    shards = {name: f"pytorch_model-{index % 3}.bin" for index, name in enumerate(tensors)}
    for shard in set(shards.values()):
        torch.save({n: t for n, t in tensors.items() if shards[n] == shard}, tmp_path / shard)
    (tmp_path / f"{WEIGHTS}.index.json").write_text(json.dumps({"weight_map": shards}))
    shutil.copy(tiny.folder / "config.json", tmp_path)
    assert_opens_as(tmp_path, tiny, dtype)


def test_a_configuration_of_2020_gives_the_logits_of_transformers(original, tmp_path):
    config = {"d_model": 16, "num_heads": 3, "d_kv": 4, "d_ff": 24, "num_layers": 2}
    config |= {"model_type": "t5", "decoder_start_token_id": 0}
    torch.manual_seed(0)
    tensors = transformers.T5ForConditionalGeneration(transformers.T5Config(**config)).state_dict()
    unused = "decoder.block.0.layer.1.EncDecAttention.relative_attention_bias.weight"
    tensors[unused] = torch.randn(32, 3)
    torch.save(tensors, tmp_path / WEIGHTS)
    config |= {"architectures": ["T5WithLMHeadModel"], "n_positions": 512, "output_past": True}
    (tmp_path / "config.json").write_text(json.dumps(config))
    reference = transformers.T5ForConditionalGeneration.from_pretrained(tmp_path)
    twins = original.load(reference, tmp_path)
    assert twins.model.architecture.tied_head
    tokens = np.array([[5, 32000, 7, 1]]), np.array([[9, 4, 1]])
    np.testing.assert_allclose(twins.logits(*tokens), twins.reference_logits(*tokens), atol=1e-4)


def test_a_hub_model_is_read_from_its_pickle_only_without_safetensors(
    original, tmp_path, monkeypatch
):
    def download(repository, name, revision):
        if not (tmp_path / name).exists():
            raise huggingface_hub.errors.LocalEntryNotFoundError(name)
        return str(tmp_path / name)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    saved(original, tmp_path)
    assert_opens_as("nobody/old-t5", original)
    shutil.copy(original.folder / "model.safetensors", tmp_path)
    (tmp_path / WEIGHTS).write_text("never opened")
    assert_opens_as("nobody/old-t5", original)


def test_the_embedding_may_have_another_name_but_not_another_value(original, tmp_path):
    tensors = dict(original.reference.state_dict())
    del tensors["shared.weight"]
    assert_opens_as(saved(original, tmp_path, tensors), original)
    tensors["decoder.embed_tokens.weight"] = torch.zeros(48, 16)
    assert "decoder.embed_tokens.weight differs" in refusal(saved(original, tmp_path, tensors))


def test_a_pickle_runs_no_code(original, tmp_path, monkeypatch):
    class Call:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")
    saved(original, tmp_path, {"shared.weight": Call()})
    assert "holds more than named tensors" in refusal(tmp_path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("content", [[1], {"model": {}, "step": 3}])
def test_other_plain_data_is_refused(original, tmp_path, content):
    assert "holds more than named tensors" in refusal(saved(original, tmp_path, content))


@pytest.mark.parametrize("kept", [0, 100, -10])
def test_a_truncated_file_is_named(original, tmp_path, kept):
    path = saved(original, tmp_path) / WEIGHTS
    path.write_bytes(path.read_bytes()[:kept])
    assert refusal(tmp_path) == f"{path}: is damaged, or holds more than named tensors"


def test_without_a_recent_pytorch_the_message_names_the_extra(original, tmp_path, monkeypatch):
    saved(original, tmp_path)
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)("2.9.1"))
    assert "--extra torch" in refusal(tmp_path)
    monkeypatch.setitem(sys.modules, "torch", None)
    assert "--extra torch" in refusal(tmp_path)
