"""Trains SET's network on a SeqIO task or mixture. Only opening one imports TensorFlow."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Protocol

import jax
from jaxtyping import Array

from set_jax.experiment import Experiment
from set_jax.mesh import batch_sharding, place, shards
from set_jax.methods.base import Method, Part
from set_jax.methods.set import answering
from set_jax.methods.set.examples import Questions
from set_jax.methods.set.method import SHARED
from set_jax.packing import Batch, Example
from set_jax.procedure import Grid
from set_jax.t5.network import T5, Params
from set_jax.training.batches import StreamedBatches

VALIDATION_STEPS = 50  # The most batches that choose the best checkpoint.


class Mixture(Protocol):
    digest: str
    lengths: dict[str, int]
    steps_per_epoch: int
    splits: Sequence[str]

    def examples(self, first: int) -> Iterator[Example]: ...


def open_split(experiment: Experiment, split: str) -> Mixture:
    from set_jax.tasks import mixtures

    return mixtures.Mixture(experiment, split)


def part(method: Method, train: Mixture, dev: Sequence[Grid]) -> Part:
    """Its score is the negated loss on the validation split, or else on the training split."""
    experiment, mesh = method.experiment, method.mesh
    for grid in dev:  # Refuses now what would be too long when the decoding is chosen.
        questions = Questions(grid.procedure, method.vocabulary, experiment, method.scheme)
        for entity in grid.procedure.entities:
            for step in range(1, len(grid.procedure.steps) + 1):
                questions.state(entity, step)
                questions.location(entity, step)

    def batches(mixture: Mixture, row_multiple: int) -> StreamedBatches:
        sizes = mixture.steps_per_epoch, experiment.batch_size, mixture.lengths["inputs"]
        return StreamedBatches(mixture.examples, *sizes, row_multiple, mesh)

    split = "validation" if "validation" in train.splits else "train"
    judge = train if split == "train" else open_split(experiment, split)
    steps = range(min(judge.steps_per_epoch, VALIDATION_STEPS))
    held_out = batches(judge, shards(mesh, "batch")).alike(steps)

    def score(params: Params) -> float:
        with jax.set_mesh(mesh):
            placed = (place(batch, batch_sharding(mesh)) for batch in held_out)
            totals, counts = zip(
                *(_loss(method.t5, params, batch) for batch in placed), strict=True
            )
        return -float(sum(totals) / sum(counts))

    def shown(score: float) -> tuple[str, float]:
        return f"{split}_loss", -score

    loss, initial = partial(answering.loss, method.t5), method.initial_params()
    seed = experiment.random_seed
    return Part(SHARED, (), initial, loss, score, {}, seed, partial(batches, train), shown)


@partial(jax.jit, static_argnums=0)
def _loss(t5: T5, params: Params, batch: Batch) -> tuple[Array, Array]:
    return answering.loss(t5, params, batch, None)
