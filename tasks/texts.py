"""SeqIO tasks over text that plain Python has written."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from itertools import chain
from typing import Any

import numpy as np
import seqio
import tensorflow as tf

from set_jax.errors import InputError

from .vocabulary import VOCABULARY

FEATURES = {"inputs": seqio.Feature(VOCABULARY), "targets": seqio.Feature(VOCABULARY)}
Columns = Mapping[str, Sequence[str]]  # Each field's text, for every example of a split.
Tokens = Mapping[str, tuple[np.ndarray, np.ndarray]]  # Each feature's, from `_tokenised`.


class TextSource(seqio.DataSource):
    """Held in memory, so that an epoch is shuffled as a whole and can be sharded in any way."""

    supports_arbitrary_sharding = True

    def __init__(self, read: Callable[[str], Columns], splits: Iterable[str]) -> None:
        super().__init__(splits, caching_permitted=False, performs_internal_shuffling=True)
        self._read = read
        self._latest: dict[str, tuple[Columns, str, Tokens]] = {}  # By split.

    def list_shards(self, split: str) -> Sequence[str]:
        return [split]

    def num_input_examples(self, split: str) -> int:
        return len(self._columns(split)["inputs"])

    def get_dataset(
        self,
        split: str = "train",
        shuffle: bool = True,
        seed: int | None = None,
        shard_info: seqio.ShardInfo | None = None,
        **_: Any,
    ) -> tf.data.Dataset:
        columns = self._columns(split)
        # Handing such small examples from thread to thread costs more than making them.
        options = tf.data.Options()
        options.autotune.enabled = options.experimental_optimization.map_parallelization = False
        options.experimental_optimization.map_fusion = True
        dataset = tf.data.Dataset.range(len(columns["inputs"])).with_options(options)
        if shard_info:
            dataset = dataset.shard(shard_info.num_shards, shard_info.index)
        if shuffle:
            dataset = dataset.shuffle(max(len(dataset), 1), seed)
        return dataset.map(self._example_at(columns, self._tokens(split, columns)))

    def _tokens(self, split: str, columns: Columns) -> Tokens:
        """Made beforehand, which is several times as fast as SeqIO's step for each example.

        They are kept until another experiment changes the text or the vocabulary.
        """
        made_from = columns, VOCABULARY.sentencepiece_model_file
        if split not in self._latest or self._latest[split][:2] != made_from:
            self._latest[split] = *made_from, {name: _tokenised(columns[name]) for name in FEATURES}
        return self._latest[split][2]

    def _example_at(
        self, columns: Columns, tokens: Tokens
    ) -> Callable[[tf.Tensor], dict[str, tf.Tensor]]:
        texts = {
            f"{name}_pretokenized" if name in FEATURES else name: tf.constant(column, tf.string)
            for name, column in columns.items()
        }
        tensors = tf.nest.map_structure(tf.constant, tokens)

        def example(index: tf.Tensor) -> dict[str, tf.Tensor]:
            own = {
                name: flat[tf.gather(starts, index) : tf.gather(starts, index + 1)]
                for name, (flat, starts) in tensors.items()
            }
            return own | {name: tf.gather(column, index) for name, column in texts.items()}

        return example

    def _columns(self, split: str) -> Columns:
        if split not in self.splits:
            raise InputError(f"there is no split {split!r}; use {', '.join(self.splits)}")
        return self._read(split)


def _tokenised(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """All the texts' tokens, and where each text's start. No token spans a space."""
    encode = cache(VOCABULARY.encode)
    every = [[token for word in text.split(" ") for token in encode(word)] for text in texts]
    flat = np.fromiter(chain.from_iterable(every), np.int32)
    return flat, np.cumsum([0, *map(len, every)])


def add_task(
    name: str,
    source: TextSource,
    checks: Sequence[Callable[..., tf.data.Dataset]] = (),
    features: Mapping[str, seqio.Feature] = FEATURES,
    **evaluation: Any,
) -> seqio.Task:
    """`checks` see the tokens before any are trimmed."""
    steps = [*checks, seqio.preprocessors.append_eos_after_trim]
    return seqio.TaskRegistry.add(
        name, source, features, steps, shuffle_buffer_size=None, **evaluation
    )


def add_mixture(name: str, tasks: Sequence[str]) -> seqio.Mixture:
    """Draws from each task in proportion to its number of training examples."""
    return seqio.MixtureRegistry.add(name, tasks, default_rate=_training_examples)


def _training_examples(task: seqio.Task) -> float:
    return task.num_input_examples("train")
