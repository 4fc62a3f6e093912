"""The vocabulary of every task: that of the experiment's `PRETRAINED`, fetched when first used."""

from functools import cache
from typing import Any

import seqio

from set_jax.t5.pretrained import Pretrained
from set_jax.t5.vocabulary import SENTINELS

from . import settings


class _PretrainedVocabulary(seqio.SentencePieceVocabulary):
    """Equals any vocabulary with the same pieces, wherever its file lies."""

    def __init__(self) -> None:
        super().__init__("", extra_ids=SENTINELS)

    @property
    def sentencepiece_model_file(self) -> str:
        return _opened(settings.current().pretrained).sentencepiece_model_file

    def _model_context(self) -> Any:
        return _opened(settings.current().pretrained)._model_context()

    def __eq__(self, other: object) -> bool:
        is_alike = isinstance(other, seqio.SentencePieceVocabulary)
        return other is self or (is_alike and _pieces(other) == _pieces(self))


@cache
def _opened(pretrained: str) -> seqio.SentencePieceVocabulary:
    path = Pretrained(pretrained).vocabulary().path
    return seqio.SentencePieceVocabulary(str(path.absolute()), extra_ids=SENTINELS)


def _pieces(vocabulary: Any) -> list[str]:
    return vocabulary.tokenizer.id_to_piece(list(range(vocabulary.vocab_size)))


VOCABULARY = _PretrainedVocabulary()
