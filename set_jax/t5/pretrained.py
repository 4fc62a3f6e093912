"""Reads Hugging Face checkpoints: safetensors, whole or sharded, from a folder or the hub."""

import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import jax
import msgspec
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict
from safetensors import SafetensorError, safe_open

from set_jax.errors import InputError
from set_jax.t5 import vocabulary
from set_jax.t5.config import Architecture
from set_jax.t5.network import T5, Params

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


class Pretrained:
    """A T5 checkpoint, named by a folder or by `owner/model`, with an optional `@revision`."""

    def __init__(self, name: str) -> None:
        self.name = name

    def pinned_name(self) -> str | None:
        """The hub name with the exact revision in use; None for a folder."""
        if Path(self.name).is_dir():
            return None
        return f"{self.name.partition('@')[0]}@{self._file('config.json').parent.name}"

    def vocabulary(self) -> vocabulary.Vocabulary:
        return vocabulary.Vocabulary(self._file(vocabulary.FILE_NAME))

    def architecture(self) -> Architecture:
        path = self._file("config.json")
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
                tied_head=tied and "lm_head.weight" not in self._tensor_files(),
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

    def params(self, shapes: Params | None = None) -> Params:
        """Reads all of the network, or the parameters in `shapes`, in the types given there."""
        shapes = shapes or jax.eval_shape(T5(self.architecture()).random_params, jax.random.key(0))
        files = self._tensor_files()
        params = {}
        for path, like in flatten_dict(shapes).items():
            name = _tensor_name(path)
            params[path] = value = np.empty(like.shape, like.dtype)
            for layer, part in enumerate(value if "layers" in path else [value]):
                part[...] = self._read(files, name.format(layer), part.shape)
        return unflatten_dict(params)

    def _read(self, files: dict[str, Path], name: str, shape: tuple[int, ...]) -> np.ndarray:
        if name not in files:
            raise InputError(f"the checkpoint lacks the tensor {name}", self.name)
        with safe_open(files[name], "numpy") as tensors:
            tensor = tensors.get_tensor(name)
        if tensor.shape != shape:
            raise InputError(f"tensor {name} has shape {tensor.shape}, not {shape}", files[name])
        return tensor

    def _tensor_files(self) -> dict[str, Path]:
        if whole := self._find(WEIGHTS):
            paths = [whole]
        elif index := self._find(SHARD_INDEX):
            try:
                shards = set(json.loads(index.read_bytes())["weight_map"].values())
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                raise InputError(f"the checkpoint is damaged ({error!r})", index) from error
            paths = [self._file(shard) for shard in sorted(shards)]
        else:
            raise self._missing(WEIGHTS)
        files: dict[str, Path] = {}
        for path in paths:
            try:
                with safe_open(path, "numpy") as tensors:
                    files |= dict.fromkeys(tensors.keys(), path)
            except (OSError, SafetensorError) as error:
                raise InputError(f"the checkpoint is damaged ({error})", path) from error
        return files

    def _file(self, name: str) -> Path:
        if path := self._find(name):
            return path
        raise self._missing(name)

    def _missing(self, name: str) -> InputError:
        if name != vocabulary.FILE_NAME and Path(self.name, "model.json").is_file():
            return InputError("is a set-jax model, not a Hugging Face T5 checkpoint", self.name)
        if Path(self.name).is_dir():
            return InputError("no such file in the checkpoint", Path(self.name, name))
        if self.name.startswith(("/", ".", "~")):
            return InputError("no such folder of pretrained weights", self.name)
        return InputError(
            f"not a folder, and {name} could not be downloaded from a Hugging Face model of that "
            "name; check the name and the connection",
            self.name,
        )

    def _find(self, name: str) -> Path | None:
        if (folder := Path(self.name)).is_dir():
            return folder / name if (folder / name).is_file() else None
        import huggingface_hub as hub

        repository, _, revision = self.name.partition("@")
        with suppress(OSError, ValueError):
            # What the cache knows, a file or its absence, costs no request.
            cached = hub.try_to_load_from_cache(repository, name, revision=revision or None)
            if cached is None:
                cached = hub.hf_hub_download(repository, name, revision=revision or None)
            return Path(cached) if isinstance(cached, str) else None
        return None


def _tensor_name(path: tuple[str, ...]) -> str:
    """The Hugging Face name of a parameter, with `{}` for the layer."""
    match path:
        case ("embedding",):
            return "shared.weight"
        case ("head",):
            return "lm_head.weight"
        case (stack, "norm"):
            return f"{stack}.final_layer_norm.weight"
        case (stack, "position_bias"):
            return f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
    stack, _, sublayer, name = path
    number, module = SUBLAYERS[stack, sublayer]
    tensor = "layer_norm" if name == "norm" else f"{module}.{KERNELS.get(name, name)}"
    return f"{stack}.block.{{}}.layer.{number}.{tensor}.weight"
