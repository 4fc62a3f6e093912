"""Frozen word vectors: from T5's embeddings, from its encoder, or from a fastText file."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from jaxtyping import Float

from set_jax.errors import InputError
from set_jax.mesh import fetch
from set_jax.methods import encoding
from set_jax.methods.base import Method
from set_jax.methods.words import Word
from set_jax.t5.network import Params

TABLE = "word_vectors"  # Among the frozen parameters. Its last row is for unknown words.
MOST_WORDS = 50_000
SPREAD = 0.5  # Of the values of a vector made from T5, whose own scale varies widely.

Vectors = Float[np.ndarray, "word width"]


def read_vec(path: Path) -> tuple[list[str], Vectors]:
    """The first words of a `.vec` file, with their vectors and then the unit mean of these."""
    words: list[str] = []
    rows: list[np.ndarray] = []
    try:
        with path.open(encoding="utf-8-sig") as file:
            lines = ((n, line.strip("\n")) for n, line in enumerate(file, 1) if line.strip())
            for number, line in islice(lines, MOST_WORDS + 1):
                word, _, rest = line.replace("\t", " ").partition(" ")
                if not words and word.isdigit() and rest.strip().isdigit():
                    continue  # The header: the number of words, and their width.
                rows.append(_vector(rest, len(rows[0]) if rows else None, path, number))
                words.append(word)
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot be read as word vectors: {error}", path) from error
    if not rows:
        raise InputError("holds no word vectors", path)
    table = np.array(rows[:MOST_WORDS])
    mean = table.mean(0)
    return words[:MOST_WORDS], np.vstack([table, mean / np.linalg.norm(mean).clip(min=1e-9)])


def word_vectors(
    method: Method, frozen: Params, words: Sequence[str], texts: Sequence[Sequence[Word]]
) -> list[Vectors]:
    """`words` are those of a `.vec` file, if the model has one."""
    if words:
        table, rows = fetch(frozen[TABLE]), {word: row for row, word in enumerate(words)}
        return [table[[rows.get(w.text, -1) for w in text]].astype(np.float32) for text in texts]
    table = fetch(frozen["embedding"])
    static = [
        _pooled([table[[*encoding.word_tokens(method.vocabulary, word)]] for word in text])
        for text in texts
    ]
    if method.experiment.word_vectors == "static":
        return static
    outputs = encoding.token_outputs(method, frozen, texts)
    return [(own + _pooled(last)) * 0.5**0.5 for own, last in zip(static, outputs, strict=True)]


def _pooled(words: Sequence[Float[np.ndarray, "token width"]]) -> Vectors:
    means = np.array([tokens.mean(0, dtype=np.float32) for tokens in words])
    return means * (SPREAD / np.sqrt(np.square(means).mean(1, keepdims=True) + 1e-12))


def _vector(text: str, width: int | None, path: Path, line: int) -> Float[np.ndarray, " width"]:
    try:
        vector = np.array(text.split(), np.float32)
    except ValueError as error:
        raise InputError(f"expected a word and then numbers: {error}", path, line) from error
    if not len(vector) or len(vector) != (width or len(vector)) or not np.isfinite(vector).all():
        raise InputError(f"expected a word and then {width or 'some'} finite numbers", path, line)
    return vector
