"""T5's SentencePiece vocabulary."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from sentencepiece import SentencePieceProcessor

from set_jax.errors import InputError

PAD, END = 0, 1
SENTINELS = 100
FILE_NAME = "spiece.model"


class Vocabulary:
    """Text is always text: `</s>` or `<extra_id_0>` in it never becomes a special token."""

    def __init__(self, path: Path) -> None:
        try:
            self._pieces = SentencePieceProcessor(model_file=str(path))
        except (OSError, RuntimeError) as error:
            raise InputError("the vocabulary is missing or damaged", path) from error
        self.path = path
        self.size = len(self._pieces) + SENTINELS
        self.phrase = lru_cache(2**16)(lambda text: tuple(self.encode(text)))  # For short texts.

    def encode(self, text: str) -> list[int]:
        return self._pieces.encode(text)

    def decode(self, tokens: Iterable[int]) -> str:
        """Leaves out padding, the end of the sequence and sentinels."""
        return self._pieces.decode([int(t) for t in tokens if t < len(self._pieces)])

    def sentinel(self, number: int) -> int:
        return self.size - 1 - number

    def save(self, folder: Path) -> None:
        (folder / FILE_NAME).write_bytes(self._pieces.serialized_model_proto())
