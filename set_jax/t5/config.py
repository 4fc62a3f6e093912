"""The shape of a T5 network, and how it computes."""

from dataclasses import dataclass
from typing import Annotated, Literal

import msgspec

Size = Annotated[int, msgspec.Meta(ge=1)]
Precision = Literal["bfloat16", "float32"]


@dataclass(frozen=True)
class Architecture:
    """The defaults are those of the original T5; v1.1 and Flan reverse all three flags."""

    width: Size
    heads: Size
    head_size: Size
    mlp_size: Size
    encoder_layers: Size
    decoder_layers: Size
    vocabulary_size: Size = 32128
    gated_gelu: bool = False
    tied_head: bool = True
    scaled_output: bool = True
    position_buckets: Size = 32
    max_distance: Size = 128
    norm_epsilon: float = 1e-6

    def gain(self, kernel: str) -> float:
        """T5 does not scale its attention logits; the query kernel's size stands in for that."""
        return self.head_size**-0.5 if kernel == "query" else 1.0


@dataclass(frozen=True)
class Compute:
    dtype: Precision = "bfloat16"  # Of the inputs of matrix products. Sums are always float32.
    dropout_rate: float = 0.0  # Applies only when a "dropout" key is given.
    remat: bool = False  # Recompute each layer in the backward pass, to save memory.
