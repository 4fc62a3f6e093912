"""What a model's T5 encoder, without adapters, makes of each word of a text."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

import jax
import numpy as np
from jaxtyping import Array, Float, Int

from set_jax.methods.base import Method
from set_jax.methods.words import Word
from set_jax.packing import SOURCE, Batch, Example
from set_jax.prediction import map_packed
from set_jax.t5 import adapters, int8
from set_jax.t5.network import T5, Encoder, Params, variables
from set_jax.t5.vocabulary import END, Vocabulary

PASS_LENGTH = 128  # Tokens.
SLOTS = 8  # Passes in a packed row.


def word_tokens(vocabulary: Vocabulary, word: Word) -> tuple[int, ...]:
    """A word that is longer than a pass is known by its end."""
    return vocabulary.phrase(word.text)[1 - PASS_LENGTH :] or (END,)


def token_outputs(
    method: Method,
    params: Params,
    texts: Sequence[Sequence[Word]],
    kernel: Float[np.ndarray, "width output"] | None = None,
) -> list[list[Float[np.ndarray, "token output"]]]:
    """For each text and word, the output at each of its tokens, times the kernel."""
    passes = [list(_passes(method.vocabulary, words)) for words in texts]
    examples = [example for own in passes for example, _ in own]
    names = {*adapters.BASE} if method.adapts_base else {*adapters.BASE, int8.COLLECTION}
    encode = partial(_encode, method.t5, {n: params[n] for n in names if n in params}, kernel)
    rows = iter(map_packed(encode, examples, method.mesh, SLOTS))

    def by_word(bounds: Int[np.ndarray, " bound"]) -> list[np.ndarray]:
        outputs, row, slot = next(rows)
        own = outputs[row[SOURCE]["segments"] == slot + 1]
        return [own[start:stop] for start, stop in pairwise(bounds)]

    return [[word for _, bounds in own for word in by_word(bounds)] for own in passes]


def _passes(vocabulary: Vocabulary, words: Sequence[Word]) -> Iterator[tuple[Example, np.ndarray]]:
    """Whole words in each, with the bounds between them."""
    tokens: list[int] = []
    bounds = [0]
    encoded = [word_tokens(vocabulary, word) for word in words]
    for own, following in zip(encoded, [*encoded[1:], None], strict=True):
        tokens += own
        bounds.append(len(tokens))
        if following is None or len(tokens) + len(following) >= PASS_LENGTH:
            source = {"tokens": np.array([*tokens, END], np.int32)}
            yield Example("", {SOURCE: source}), np.array(bounds)
            tokens, bounds = [], [0]


@partial(jax.jit, static_argnums=0)
def _encode(t5: T5, params: Params, kernel: Array | None, batch: Batch) -> Array:
    source = batch[SOURCE]
    own = {collection: tree.get("encoder", {}) for collection, tree in variables(params).items()}
    encoder = Encoder(t5.architecture, t5.compute).bind(own)
    embedded = params["embedding"][source["tokens"]]
    encoded = encoder(embedded, source["segments"], source.get("sequences"))
    return encoded if kernel is None else encoded @ kernel
