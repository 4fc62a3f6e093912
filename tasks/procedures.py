"""SET's questions about a labelled data set, as SeqIO tasks."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path

import msgspec
import seqio
import tensorflow as tf

from set_jax import t5x_run
from set_jax.data import datasets
from set_jax.data.datasets import BUILT_IN
from set_jax.errors import InputError
from set_jax.experiment import Experiment
from set_jax.methods.set import written
from set_jax.methods.set.prompts import Prompts
from set_jax.procedure import Grid

from . import metrics, settings
from .metrics import ID
from .texts import FEATURES, Columns, TextSource, add_mixture, add_task

SPLITS = ("train", "validation", "test")
# Each task's questions. `state_scores` has one for every state that the answer might be.
KINDS: dict[str, tuple[written.Kind, ...]] = {
    "state": ("state",),
    "location": ("location",),
    "document": written.KINDS,
    "state_scores": ("state",),
}
# With no end token, a candidate's score is the probability of its word, as in `evaluate`.
_CANDIDATE = {**FEATURES, "targets": dataclasses.replace(FEATURES["targets"], add_eos=False)}


class Questions(TextSource):
    """`dataset` is None for whichever folder the experiment names."""

    def __init__(self, family: str, kind: str, dataset: str | None) -> None:
        self.family, self.kind, self._dataset = family, kind, dataset
        super().__init__(self._questions, SPLITS)

    @property
    def dataset(self) -> str:
        return self._dataset or settings.current().dataset

    @property
    def splits(self) -> Sequence[str]:
        if found := [split for split in SPLITS if datasets.has_split(self.dataset, split)]:
            return found
        raise InputError("is not a folder with train.jsonl, dev.jsonl or test.jsonl", self.dataset)

    def _questions(self, split: str) -> Columns:
        return _columns(self.dataset, split, self.kind, settings.current())


def add_dataset(name: str, folder: str | Path) -> seqio.Mixture:
    """Registers a folder of labelled JSON Lines as the mixture `name`.

    Its tasks are `name_state` and `name_location`. Beside them, `name_document` asks both kinds of
    question, to score whole grids, and `name_state_scores` is for T5X's score mode.
    """
    return _add(name, str(folder if folder in BUILT_IN else Path(folder).expanduser().absolute()))


def mixture_of(dataset: str) -> str:
    """The name of the mixture for an experiment's DATASET, which is registered if need be."""
    if (name := t5x_run.task_prefix(dataset)) not in seqio.MixtureRegistry.names():
        _add(name, None)
    return name


def is_ours(task: seqio.Task) -> bool:
    return isinstance(task.source, Questions)


def for_metrics(tasks: Sequence[seqio.Task]) -> list[str]:
    """The tasks' names, with each data set's state and location joined as its document task."""
    names = {task.name: task.name for task in tasks}
    for family in {task.source.family for task in tasks if is_ours(task)}:
        if (pair := {f"{family}_state", f"{family}_location"}) <= names.keys():
            names |= dict.fromkeys(pair, f"{family}_document")
    return sorted(set(names.values()))


def for_scoring(tasks: Sequence[seqio.Task]) -> list[str]:
    sources = (task.source for task in tasks if is_ours(task))
    return sorted({f"{s.family}_state_scores" for s in sources if "state" in KINDS[s.kind]})


def _add(name: str, dataset: str | None) -> seqio.Mixture:
    for kind in KINDS:
        source = Questions(name, kind, dataset)
        if kind == "state_scores":
            add_task(f"{name}_{kind}", source, [_refuse_long], _CANDIDATE)
            continue
        add_task(
            f"{name}_{kind}",
            source,
            [_refuse_long],
            postprocess_fn=metrics.with_id,
            metric_fns=[partial(_metrics, source)],
        )
    return add_mixture(name, [f"{name}_state", f"{name}_location"])


def _metrics(
    source: Questions, targets: Sequence[metrics.Answer], predictions: Sequence[metrics.Answer]
) -> dict[str, float]:
    gold = datasets.load(source.dataset, targets[0]["split"])
    return metrics.scores(gold, targets, predictions)


@lru_cache(16)
def _columns(dataset: str, split: str, kind: str, experiment: Experiment) -> Columns:
    if (kind, experiment.prompts) == ("state_scores", "process"):
        raise InputError("PROMPTS = 'process' writes all states at once, so none has a score")
    rows = [
        row
        for grid in datasets.load(dataset, split)
        for row in _rows(grid, split, kind, experiment)
    ]
    fields = (ID, "inputs", "targets", "split")
    return {field: [row[index] for row in rows] for index, field in enumerate(fields)}


def _rows(grid: Grid, split: str, kind: str, experiment: Experiment) -> Iterator[tuple[str, ...]]:
    prompts = Prompts(experiment.prompts, experiment.num_states, grid.scheme)
    # What merging will ask is known beforehand only for gold states.
    taught = experiment.location_examples if (split, kind) == ("train", "location") else "all"
    candidates = dict.fromkeys(prompts.state_targets) if kind == "state_scores" else None
    for asked in KINDS[kind]:
        for question, text in written.questions(grid, prompts, asked, taught):
            name, inputs = msgspec.json.encode(question).decode(), f"{text.lead} {text.context}"
            yield from ((name, inputs.strip(), each, split) for each in candidates or [text.target])


def _refuse_long(
    dataset: tf.data.Dataset, sequence_length: Mapping[str, int] | None = None
) -> tf.data.Dataset:
    """The next step would cut a procedure short without a word, whoever reads the task."""

    def check(example: Mapping[str, tf.Tensor]) -> Mapping[str, tf.Tensor]:
        for key in FEATURES:
            if limit := (sequence_length or {}).get(key):
                note = f"has more than {limit} tokens of {key}; raise TASK_FEATURE_LENGTHS"
                tf.debugging.Assert(tf.size(example[key]) < limit, [example[ID], note])
        return example

    return dataset.map(check) if sequence_length else dataset
