"""Hugging Face checkpoints: safetensors, whole or sharded, from a folder or the hub."""

import json
from dataclasses import asdict
from functools import cached_property
from pathlib import Path

import msgspec
import numpy as np
from safetensors import SafetensorError, safe_open

from set_jax.errors import InputError
from set_jax.t5 import hub, vocabulary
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
SHARD_INDEX = "model.safetensors.index.json"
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
                vocabulary_size=config["vocab_size"],
                gated_gelu=activation == "gated-gelu",
                tied_head=tied and "lm_head.weight" not in self._files,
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
        if name not in self._files:
            raise lacks(name, self.name)
        with safe_open(self._files[name], "numpy") as tensors:
            tensor = tensors.get_tensor(name)
        check_shape(name, tensor.shape, shape, self._files[name])
        return tensor

    @cached_property
    def _files(self) -> dict[str, Path]:
        if whole := hub.find(self.name, WEIGHTS):
            paths = [whole]
        elif index := hub.find(self.name, SHARD_INDEX):
            try:
                shards = set(json.loads(index.read_bytes())["weight_map"].values())
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                raise damaged(error, index) from error
            paths = [hub.file(self.name, shard) for shard in sorted(shards)]
        else:
            raise hub.missing(self.name, WEIGHTS)
        files: dict[str, Path] = {}
        for path in paths:
            try:
                with safe_open(path, "numpy") as tensors:
                    files |= dict.fromkeys(tensors.keys(), path)
            except (OSError, SafetensorError) as error:
                raise damaged(error, path) from error
        return files


def _tensor_name(key: Key) -> str:
    """The Hugging Face name of a parameter, with `{}` for the layer."""
    match key:
        case ("embedding",):
            return "shared.weight"
        case ("head",):
            return "lm_head.weight"
        case (stack, "norm"):
            return f"{stack}.final_layer_norm.weight"
        case (stack, "position_bias"):
            return f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
    stack, _, sublayer, name = key
    number, module = SUBLAYERS[stack, sublayer]
    tensor = "layer_norm" if name == "norm" else f"{module}.{KERNELS.get(name, name)}"
    return f"{stack}.block.{{}}.layer.{number}.{tensor}.weight"
