"""The operations in T5's matrix products, done the plain way on inputs with no padding."""

from collections.abc import Iterable

from benchmarks.plan import Question
from set_jax.t5.config import Architecture

TRAINING = 3  # The forward pass, and two products for each of its own on the way back.


def encoder(sizes: Architecture, length: int) -> int:
    inner = sizes.heads * sizes.head_size
    per_token = 4 * sizes.width * inner + _mlp(sizes) + 2 * length * inner
    return 2 * sizes.encoder_layers * length * per_token


def decoder(sizes: Architecture, source: int, target: int) -> int:
    inner = sizes.heads * sizes.head_size
    per_token = 6 * sizes.width * inner + _mlp(sizes) + 2 * (source + target) * inner
    layer = source * 2 * sizes.width * inner + target * per_token
    return 2 * (sizes.decoder_layers * layer + target * sizes.width * sizes.vocabulary_size)


def answering(sizes: Architecture, questions: Iterable[Question]) -> int:
    return sum(
        encoder(sizes, each.length) + decoder(sizes, each.length, each.answer_length)
        for each in questions
    )


def _mlp(sizes: Architecture) -> int:
    return (3 if sizes.gated_gelu else 2) * sizes.width * sizes.mlp_size
