"""Reads any registered SeqIO task or mixture for training, in the same way for both trainers."""

import hashlib
import inspect
import math
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import seqio
import tensorflow as tf

from set_jax.errors import InputError
from set_jax.experiment import Experiment
from set_jax.packing import SOURCE, Example
from set_jax.progress import console

from . import procedures, settings
from .vocabulary import VOCABULARY

SURVEYED = 200_000  # The most examples of a task that are measured before training.
LIMITS = {"inputs": "INPUT_LENGTH", "targets": "TARGET_LENGTH"}


class Survey(NamedTuple):
    """What one pass over a task's split found."""

    examples: int | None  # None if there are more than were measured.
    longest_input: int
    digest: str


class Mixture:
    """One split of a task or a mixture; by default, of the one that the experiment trains on."""

    def __init__(
        self,
        experiment: Experiment,
        split: str,
        name: str | None = None,
        limits: Mapping[str, int] | None = None,
    ) -> None:
        self._experiment, self.split = experiment, split
        self.provider = find(experiment, name)
        self.name: str = self.provider.name
        self.splits: list[str] = sorted(self.provider.splits)
        self.tasks = [task for task in seqio.get_subtasks(self.provider) if split in task.splits]
        self._limits = limits or {key: experiment.macros()[name] for key, name in LIMITS.items()}

    @cached_property
    def lengths(self) -> dict[str, int]:
        """Just enough for the longest input, since T5X pads every example to it."""
        longest = max(survey.longest_input for survey in self._surveys)
        return {**self._limits, "inputs": min(-(-longest // 8) * 8, self._limits["inputs"])}

    @cached_property
    def steps_per_epoch(self) -> int:
        """The updates that draw as many examples as the tasks hold."""
        counts = [survey.examples for survey in self._surveys]
        if None in counts and not self._experiment.train_steps:
            raise InputError(
                f"is too large to count, past {SURVEYED:,}; set TRAIN_STEPS", self.name
            )
        total = sum(SURVEYED if count is None else count for count in counts)
        if not total:
            raise InputError(f"has no examples in the split {self.split!r}", self.name)
        return math.ceil(total / self._experiment.batch_size)

    @cached_property
    def digest(self) -> str:
        """Changes with the tokens and the rates."""
        is_mixture = isinstance(self.provider, seqio.Mixture)
        rates = [self.provider.get_rate(task) for task in self.tasks if is_mixture]
        return hashlib.sha256(repr((rates, self._surveys)).encode()).hexdigest()

    def dataset(self, first: int = 0) -> tf.data.Dataset:
        """The endless examples from number `first` on, in an order that only the seed decides."""
        dataset = self.provider.get_dataset(
            self.lengths,
            self.split,
            shuffle=True,
            seed=self._experiment.random_seed,
            num_epochs=None,
            try_in_mem_cache=False,  # That would freeze the first epoch's order.
        )
        return dataset.map(lambda example: {key: example[key] for key in LIMITS}).skip(first)

    def examples(self, first: int = 0) -> Iterator[Example]:
        # Fetching one example from TensorFlow costs more than making it.
        batches = self.dataset(first).map(_measured).padded_batch(64).as_numpy_iterator()
        rows = ((batch, row) for batch in batches for row in range(len(batch["inputs"])))
        for number, (batch, row) in enumerate(rows, first):
            source, target = (
                {"tokens": batch[k][row, : batch[f"{k}_length"][row]]} for k in LIMITS
            )
            yield Example(f"{self.name}/{number}", {SOURCE: source, "target": target})

    @cached_property
    def _surveys(self) -> list[Survey]:
        if not self.tasks:
            raise InputError(
                f"has no split {self.split!r}, only {', '.join(self.splits)}", self.name
            )
        return [self._survey(task) for task in self.tasks]

    def _survey(self, task: seqio.Task) -> Survey:
        """Refuses or reports the examples that SeqIO would cut without a word."""
        for key in LIMITS:
            if key not in task.output_features:
                raise InputError(f"the task has no feature {key!r}", task.name)
            if task.output_features[key].vocabulary != VOCABULARY:
                cause = f"the task's vocabulary is not that of {self._experiment.pretrained}"
                raise InputError(f"{cause}; give it set_jax.tasks.FEATURES", task.name)
        sizes_itself = any(map(_needs_lengths, task.preprocessors))
        dataset = task.get_dataset(
            self._limits if sizes_itself else None,
            self.split,
            shuffle=False,
            seed=self._experiment.random_seed,
            try_in_mem_cache=False,
        ).take(SURVEYED + 1)
        digest, count, longest, cut = hashlib.sha256(), 0, 1, 0
        for batch in dataset.map(_measured).padded_batch(1024).as_numpy_iterator():
            for key in LIMITS:
                digest.update(batch[key].tobytes())
            too_long = {key: batch[f"{key}_length"] > self._limits[key] for key in LIMITS}
            for key, flags in too_long.items():
                if flags.any() and (not self._experiment.truncate or procedures.is_ours(task)):
                    raise self._too_long(task, key, batch, int(flags.argmax()), count)
            count += len(batch["inputs"])
            longest = max(longest, int(batch["inputs_length"].max()))
            cut += int(np.logical_or(*too_long.values()).sum())
        if cut:
            console.print(f"{task.name}, {self.split}: cutting {cut:,} of {count:,} examples short")
        if count > SURVEYED:
            note = f"measured the first {SURVEYED:,} examples; a later one that is too long is cut"
            console.print(f"{task.name}, {self.split}: {note}")
            return Survey(None, self._limits["inputs"], digest.hexdigest())
        return Survey(
            count, self._limits["inputs"] if sizes_itself else longest, digest.hexdigest()
        )

    def _too_long(
        self, task: seqio.Task, key: str, batch: Mapping[str, Any], row: int, before: int
    ) -> InputError:
        name = batch["id"][row].decode() or f"number {before + row + 1:,}"
        advice = "raise it" if procedures.is_ours(task) else "raise it, or set TRUNCATE = True"
        return InputError(
            f"the {self.split} example {name} has {batch[f'{key}_length'][row]:,} tokens of {key}, "
            f"and {LIMITS[key]} is {self._limits[key]}; {advice}",
            task.name,
        )


def find(experiment: Experiment, name: str | None = None) -> seqio.Task | seqio.Mixture:
    """Makes the tasks follow the experiment, and registers those that it brings."""
    settings.use(experiment)
    for module in experiment.task_modules():
        settings.import_tasks(module)
    own = procedures.mixture_of(experiment.dataset)
    name = name or experiment.mixture_or_task_name or own
    known = [*seqio.MixtureRegistry.names(), *seqio.TaskRegistry.names()]
    if name not in known:
        guess = "".join(f"did you mean {match}? " for match in get_close_matches(name, known, n=1))
        raise InputError(
            f"there is no SeqIO task or mixture {name!r}; {guess}"
            "MIXTURE_OR_TASK_MODULE names the module that registers yours"
        )
    return seqio.get_mixture_or_task(name)


def _needs_lengths(preprocessor: Any) -> bool:
    parameter = inspect.signature(preprocessor).parameters.get("sequence_length")
    return parameter is not None and parameter.default is parameter.empty


def _measured(example: Mapping[str, tf.Tensor]) -> dict[str, tf.Tensor]:
    tokens = {key: example[key] for key in LIMITS}
    lengths = {f"{key}_length": tf.size(example[key]) for key in LIMITS}
    return {"id": example.get(procedures.ID, ""), **tokens, **lengths}
