"""Hugging Face checkpoints: safetensors or PyTorch's, whole or sharded, in a folder or the hub."""

import json
from collections.abc import Callable
from dataclasses import asdict
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from safetensors import SafetensorError, safe_open

from set_jax.errors import InputError
from set_jax.t5 import hub, torch_files, vocabulary
from set_jax.t5.checkpoint import (
    Checkpoint,
    Key,
    check_shape,
    damaged,
    lacks,
    save_tensors,
    unstacked,
)
from set_jax.t5.config import Architecture
from set_jax.t5.network import Params

CONFIG = "config.json"
WEIGHTS = "model.safetensors"
PICKLED_WEIGHTS = "pytorch_model.bin"
SHARD_INDEX = ".index.json"
# In order of preference.
WEIGHT_FILES = tuple(name + end for name in (WEIGHTS, PICKLED_WEIGHTS) for end in ("", SHARD_INDEX))
# One tensor, which a checkpoint may store under any or all of these names.
EMBEDDINGS = "shared.weight", "encoder.embed_tokens.weight", "decoder.embed_tokens.weight"
HEAD = "lm_head.weight"
SUBLAYERS = {
    ("encoder", "attention"): (0, "SelfAttention"),
    ("encoder", "mlp"): (1, "DenseReluDense"),
    ("decoder", "attention"): (0, "SelfAttention"),
    ("decoder", "cross_attention"): (1, "EncDecAttention"),
    ("decoder", "mlp"): (2, "DenseReluDense"),
}
KERNELS = {"query": "q", "key": "k", "value": "v", "out": "o"}


def write(params: Params, architecture: Architecture, folder: Path) -> None:
    """Completes a folder, which may already hold a vocabulary, as a Transformers model."""
    if not architecture.scaled_output:  # Transformers 4 knows this only as an untied head.
        params = {"head": params["embedding"]} | params
    tensors = {_tensor_name(key).format(layer): tensor for key, layer, tensor in unstacked(params)}
    save_tensors(tensors, folder / WEIGHTS, format="pt")
    config = {
        "model_type": "t5",
        "architectures": ["T5ForConditionalGeneration"],
        "is_encoder_decoder": True,
        "d_model": architecture.width,
        "num_heads": architecture.heads,
        "d_kv": architecture.head_size,
        "d_ff": architecture.mlp_size,
        "num_layers": architecture.encoder_layers,
        "num_decoder_layers": architecture.decoder_layers,
        "vocab_size": architecture.vocabulary_size,
        "feed_forward_proj": "gated-gelu" if architecture.gated_gelu else "relu",
        "tie_word_embeddings": architecture.scaled_output,
        "relative_attention_num_buckets": architecture.position_buckets,
        "relative_attention_max_distance": architecture.max_distance,
        "layer_norm_epsilon": architecture.norm_epsilon,
        "pad_token_id": vocabulary.PAD,
        "decoder_start_token_id": vocabulary.PAD,
        "eos_token_id": vocabulary.END,
    }
    (folder / CONFIG).write_text(json.dumps(config, indent=2), "utf-8")
    if (folder / vocabulary.FILE_NAME).is_file():
        tokenizer = {"tokenizer_class": "T5Tokenizer", "extra_ids": vocabulary.SENTINELS}
        (folder / "tokenizer_config.json").write_text(json.dumps(tokenizer, indent=2), "utf-8")


class _Stored(NamedTuple):
    path: Path
    read: Callable[[], np.ndarray]


class HfCheckpoint(Checkpoint):
    def __init__(self, name: str) -> None:
        self.name = name

    def vocabulary_file(self) -> Path | None:
        return hub.find(self.name, vocabulary.FILE_NAME)

    def architecture(self) -> Architecture:
        path = hub.file(self.name, CONFIG)
        try:
            config = json.loads(path.read_bytes())
            activation = config.get("feed_forward_proj", "relu")
            if config.get("model_type", "t5") != "t5" or activation not in ("relu", "gated-gelu"):
                raise ValueError("only T5 1.0 and 1.1 are supported")
            # Transformers 5 always writes tying as true, and tells 1.1 by its unscaled output.
            tied = config.get("tie_word_embeddings", True)
            scaled = config.get("scale_decoder_outputs", tied)
            architecture = Architecture(
                width=config["d_model"],
                heads=config["num_heads"],
                head_size=config["d_kv"],
                mlp_size=config["d_ff"],
                encoder_layers=config["num_layers"],
                decoder_layers=config.get("num_decoder_layers") or config["num_layers"],
                vocabulary_size=config.get("vocab_size", Architecture.vocabulary_size),
                gated_gelu=activation == "gated-gelu",
                tied_head=tied and not self._has_own_head(),
                scaled_output=scaled,
                position_buckets=config.get("relative_attention_num_buckets", 32),
                max_distance=config.get("relative_attention_max_distance", 128),
                norm_epsilon=config.get("layer_norm_epsilon", 1e-6),
            )
            return msgspec.convert(asdict(architecture), Architecture)  # Checks the types.
        except InputError:
            raise
        except (ValueError, KeyError, AttributeError, msgspec.ValidationError) as error:
            raise InputError(f"not a usable T5 configuration ({error!r})", path) from error

    def tensor(self, key: Key, layer: int, shape: tuple[int, ...]) -> np.ndarray:
        name = _tensor_name(key).format(layer)
        path, tensor = self._read(name)
        check_shape(name, tensor.shape, shape, path)
        return tensor

    def _read(self, name: str) -> tuple[Path, np.ndarray]:
        names = [n for n in (EMBEDDINGS if name in EMBEDDINGS else [name]) if n in self._stored]
        if not names:
            raise lacks(name, self.name)
        path, read = self._stored[names[0]]
        tensor = read()
        for copy in names[1:]:
            if not np.array_equal(tensor, self._stored[copy].read()):
                raise InputError(f"{copy} differs from {names[0]}; T5 has one embedding", path)
        return path, tensor

    def _has_own_head(self) -> bool:
        """PyTorch stores a tied head too, which must stay tied in training."""
        return HEAD in self._stored and not np.array_equal(
            self._read(HEAD)[1], self._read(EMBEDDINGS[0])[1]
        )

    @cached_property
    def _stored(self) -> dict[str, _Stored]:
        found = next(filter(None, (hub.find(self.name, name) for name in WEIGHT_FILES)), None)
        if not found:
            raise hub.missing(self.name, WEIGHTS)
        readers = torch_files.readers if found.name.startswith(PICKLED_WEIGHTS) else _readers
        return {
            name: _Stored(path, read)
            for path in (self._shards(found) if found.name.endswith(SHARD_INDEX) else [found])
            for name, read in readers(path).items()
        }

    def _shards(self, index: Path) -> list[Path]:
        try:
            shards = set(json.loads(index.read_bytes())["weight_map"].values())
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise damaged(error, index) from error
        return [hub.file(self.name, shard) for shard in sorted(shards)]


def _readers(path: Path) -> dict[str, Callable[[], np.ndarray]]:
    def read(name: str) -> np.ndarray:
        with safe_open(path, "numpy") as tensors:
            return tensors.get_tensor(name)

    try:
        with safe_open(path, "numpy") as tensors:
            names = tensors.keys()
    except (OSError, SafetensorError) as error:
        raise damaged(error, path) from error
    return {name: partial(read, name) for name in names}


def _tensor_name(key: Key) -> str:
    """The Hugging Face name of a parameter, with `{}` for the layer."""
    match key:
        case ("embedding",):
            return EMBEDDINGS[0]
        case ("head",):
            return HEAD
        case (stack, "norm"):
            return f"{stack}.final_layer_norm.weight"
        case (stack, "position_bias"):
            return f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
    stack, _, sublayer, name = key
    number, module = SUBLAYERS[stack, sublayer]
    tensor = "layer_norm" if name == "norm" else f"{module}.{KERNELS.get(name, name)}"
    return f"{stack}.block.{{}}.layer.{number}.{tensor}.weight"
