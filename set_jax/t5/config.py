"""The shape of a T5 network, and how it computes."""

from dataclasses import dataclass
from typing import Literal

Precision = Literal["bfloat16", "float32"]


@dataclass(frozen=True)
class Architecture:
    """The defaults are those of the original T5; v1.1 and Flan reverse all three flags."""

    width: int
    heads: int
    head_size: int
    mlp_size: int
    encoder_layers: int
    decoder_layers: int
    vocabulary_size: int = 32128
    gated_gelu: bool = False
    tied_head: bool = True
    scaled_output: bool = True
    position_buckets: int = 32
    max_distance: int = 128
    norm_epsilon: float = 1e-6


@dataclass(frozen=True)
class Compute:
    dtype: Precision = "bfloat16"  # Of the inputs of matrix products. Sums are always float32.
    dropout_rate: float = 0.0  # Applies only when a "dropout" key is given.
    remat: bool = False  # Recompute each layer in the backward pass, to save memory.
