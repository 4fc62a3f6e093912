"""T5X checkpoints of T5 1.0 and 1.1, read and written without T5X or TensorFlow."""

import math
import re
from pathlib import Path

import numpy as np
from flax.traverse_util import flatten_dict

from set_jax.errors import InputError
from set_jax.new_folder import new_folder
from set_jax.t5 import hub, t5x_arrays, vocabulary
from set_jax.t5.checkpoint import Checkpoint, Key, check_shape, lacks, shapes_of, unstacked
from set_jax.t5.config import Architecture
from set_jax.t5.network import Params

FIRST = "checkpoint_0"
STANDARD_VOCABULARY, STANDARD_SIZES = "google-t5/t5-small", range(32100, 32129)
FIXED = ("position_buckets", "max_distance", "norm_epsilon")  # T5X's network has our defaults.
MIN_FACTORED_SIDE = 128
# Each sublayer's module, and what its norm is named for.
SUBLAYERS = {
    ("encoder", "attention"): ("attention", "attention"),
    ("encoder", "mlp"): ("mlp", "mlp"),
    ("decoder", "attention"): ("self_attention", "self_attention"),
    ("decoder", "cross_attention"): ("encoder_decoder_attention", "cross_attention"),
    ("decoder", "mlp"): ("mlp", "mlp"),
}


def read(path: Path | str) -> tuple[Architecture, Params]:
    """Reads the weights of a `checkpoint_N` folder, or of the latest one in a `MODEL_DIR`."""
    checkpoint = T5xCheckpoint(Path(path))
    return checkpoint.architecture(), checkpoint.params()


def write(params: Params, architecture: Architecture, folder: Path | str) -> Path:
    """Writes a native checkpoint at step 0, with Adafactor's empty state, and returns its path.

    That is `folder` if it is named `checkpoint_N`, as T5X demands, or else `folder/checkpoint_0`.
    """
    folder = Path(folder)
    path = folder if t5x_arrays.NUMBERED.fullmatch(folder.name) else folder / FIRST
    weights = {
        _tensor_name(key).format(layer): tensor.T if _is_transposed(key) else tensor
        for key, layer, tensor in unstacked(_for_t5x(params, architecture))
    }
    state = {"step": np.zeros((), np.int32)}
    for name, tensor in weights.items():
        for slot, shape in _adafactor_slots(tensor.shape).items():
            state[f"param_states/{name}/{slot}"] = np.zeros(shape, np.float32)
    with new_folder(path) as draft:
        t5x_arrays.save(weights, state, draft)
    return path


class T5xCheckpoint(Checkpoint):
    def __init__(self, path: Path) -> None:
        if not (folder := t5x_arrays.find(path)):
            raise InputError("is not a T5X checkpoint, and holds no complete one", path)
        self.folder, self._weights = folder, t5x_arrays.weights(folder)

    def vocabulary_file(self) -> Path | None:
        """One in or beside the checkpoint; else T5's own, if the embedding is of its size."""
        for folder in (self.folder, self.folder.absolute().parent):
            if (folder / vocabulary.FILE_NAME).is_file():
                return folder / vocabulary.FILE_NAME
        if self.architecture().vocabulary_size in STANDARD_SIZES:
            return hub.file(STANDARD_VOCABULARY, vocabulary.FILE_NAME)
        return None

    def architecture(self) -> Architecture:
        """Inferred from sizes, not shapes, so that a transposed tensor is later blamed itself."""
        width = self._size(("encoder", "norm"))
        heads = self._size(("encoder", "position_bias"), per=Architecture.position_buckets)
        gated = any("/mlp/wi_" in name for name in self._weights)
        tied = not gated and _tensor_name(("head",)) not in self._weights
        architecture = Architecture(
            width=width,
            heads=heads,
            head_size=self._size(("encoder", "layers", "attention", "query"), per=width * heads),
            mlp_size=self._size(("encoder", "layers", "mlp", "wo"), per=width),
            encoder_layers=self._layers("encoder"),
            decoder_layers=self._layers("decoder"),
            vocabulary_size=self._size(("embedding",), per=width),
            gated_gelu=gated,
            tied_head=tied,
            scaled_output=tied,
        )
        known = {_tensor_name(key) for key in flatten_dict(shapes_of(architecture))}
        for name in self._weights:
            if re.sub(r"/layers_\d+/", "/layers_{}/", name) not in known:
                raise InputError(f"tensor {name} is no part of T5 1.0 or 1.1", self.folder)
        return architecture

    def tensor(self, key: Key, layer: int, shape: tuple[int, ...]) -> np.ndarray:
        name, flip = _tensor_name(key).format(layer), _is_transposed(key)
        tensor = t5x_arrays.load(name, self._stored(name), self.folder)
        check_shape(name, tensor.shape, shape[::-1] if flip else shape, self.folder)
        return tensor.T if flip else tensor

    def _stored(self, name: str) -> t5x_arrays.Stored:
        if name not in self._weights:
            raise lacks(name, self.folder)
        return self._weights[name]

    def _size(self, key: Key, per: int = 1) -> int:
        name = _tensor_name(key).format(0)
        return max(math.prod(t5x_arrays.shape(name, self._stored(name), self.folder)) // per, 1)

    def _layers(self, stack: str) -> int:
        matches = (re.match(rf"{stack}/layers_(\d+)/", name) for name in self._weights)
        return 1 + max((int(match[1]) for match in matches if match), default=0)


def check_fixed_sizes(architecture: Architecture) -> None:
    for name in FIXED:
        if (value := getattr(architecture, name)) != (fixed := getattr(Architecture, name)):
            raise InputError(f"T5X's network has {name} {fixed}, and this one {value}")


def _for_t5x(params: Params, architecture: Architecture) -> Params:
    """T5X scales the output if and only if the head is tied. Transformers allows any mix."""
    check_fixed_sizes(architecture)
    head = params["embedding" if architecture.tied_head else "head"]
    if not architecture.scaled_output:
        return params | {"head": head}
    if architecture.gated_gelu or not np.array_equal(head, params["embedding"]):
        raise InputError(
            "T5X scales the decoder's output only in T5 1.0, with ReLU and a tied head; "
            "this network scales it without them"
        )
    return {name: value for name, value in params.items() if name != "head"}


def _adafactor_slots(shape: tuple[int, ...]) -> dict[str, tuple[int, ...]]:
    unused = dict.fromkeys(("m", "v", "v_row", "v_col"), (1,))
    if len(shape) == 2 and min(shape) >= MIN_FACTORED_SIDE:
        return unused | {"v_row": (min(shape),), "v_col": (max(shape),)}
    return unused | {"v": shape}


def _is_transposed(key: Key) -> bool:
    return key != ("embedding",)


def _tensor_name(key: Key) -> str:
    """The T5X name of a parameter, with `{}` for the layer."""
    match key:
        case ("embedding",):
            return "token_embedder/embedding"
        case ("head",):
            return "decoder/logits_dense/kernel"
        case (stack, "norm"):
            return f"{stack}/{stack}_norm/scale"
        case (stack, "position_bias"):
            return f"{stack}/relpos_bias/rel_embedding"
    stack, _, sublayer, name = key
    module, norm = SUBLAYERS[stack, sublayer]
    tensor = f"pre_{norm}_layer_norm/scale" if name == "norm" else f"{module}/{name}/kernel"
    return f"{stack}/layers_{{}}/{tensor}"
