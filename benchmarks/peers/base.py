"""Times any peer on SET's questions. Nothing here imports JAX."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from jaxtyping import Float, Int

from benchmarks import flops, plan, timing
from benchmarks.plan import PARTS, Question, Questions, Result, Work
from set_jax import experiment as experiments
from set_jax.experiment import Experiment
from set_jax.t5.vocabulary import END, FILE_NAME, Vocabulary

Tokens = list[int]
ACCELERATOR_BATCH_TOKENS = (2**13, 2**15, 2**17)  # Each is tried, and the fastest counts.


class Batch(NamedTuple):
    sources: list[Tokens]
    steps: list[int]  # Of the decoder, for each source.


class Answerer(Protocol):
    batch_tokens: int  # The fastest on the reference CPU.
    compiles: bool

    def states(self, batches: Sequence[Batch]) -> Float[np.ndarray, "question candidate"]: ...

    def places(self, batches: Sequence[Batch]) -> list[Tokens]:
        """Greedy answers of at least their numbers of steps, whether they end there or not."""


class Trainer(Protocol):
    def batches(self, count: int) -> Sequence[object]:
        """As many as stand for an epoch's."""

    def update(self, batches: Sequence) -> float:
        """Makes an update from each, and returns the last loss."""


# Of a part's examples, the experiment, and the vocabulary.
NewTrainer = Callable[[list[Question], Experiment, Vocabulary], Trainer]


def sorted_batches(lengths: Sequence[int], tokens: int) -> list[list[int]]:
    """The indices by length, in runs that hold at most `tokens` once padded, or else one alone."""
    batches: list[list[int]] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if not batches or (len(batches[-1]) + 1) * lengths[index] > tokens:
            batches.append([])
        batches[-1].append(index)
    return batches


def padded(rows: Sequence[Tokens], length: int = 0) -> Int[np.ndarray, "row token"]:
    array = np.zeros((len(rows), max(length, *map(len, rows))), np.int64)
    for number, row in enumerate(rows):
        array[number, : len(row)] = row
    return array


def infer(name: str, peer: Answerer, work: Work, folder: Path) -> list[Result]:
    """With every question, and with only those that we ask. The state questions serve both."""
    ours = folder / plan.OUR_ANSWERS
    questions = plan.read(ours, Questions) if ours.exists() else work.questions
    states, every = (questions[part] for part in PARTS)
    needed = [each for each in every if each.needed]
    vocabulary = _vocabulary(folder)
    answers: dict[Callable, dict[str, Any]] = {peer.states: {}, peer.places: {}}

    def ask(answer: Callable, asked: list[Question], tokens: int) -> None:
        sources = [[*vocabulary.encode(each.text), END] for each in asked]
        groups = sorted_batches([*map(len, sources)], tokens)
        batches = [
            Batch([sources[i] for i in group], [asked[i].answer_length for i in group])
            for group in groups
        ]
        keys = [asked[index].key for group in groups for index in group]
        answers[answer].update(zip(keys, answer(batches) if batches else [], strict=True))

    sizes = (peer.batch_tokens,) if work.on_cpu else ACCELERATOR_BATCH_TOKENS

    def best_seconds(answer: Callable, asked: list[Question]) -> float:
        times = []
        for tokens in sizes:
            if peer.compiles or not work.on_cpu:  # Otherwise a new shape costs next to nothing.
                ask(answer, asked, tokens)
            once = partial(ask, answer, asked, tokens)
            times.append(timing.seconds_of(once, work.effort.seconds / len(sizes)))
        return min(times)

    for answer, asked in ((peer.states, states), (peer.places, needed)):
        ask(answer, [each for each in asked if each.procedure == states[0].procedure], sizes[0])
    first = timing.since_start()
    state_seconds, results = best_seconds(peer.states, states), []
    for job, asked in (("set_infer", every), (plan.SAME_QUESTIONS, needed)):
        seconds = state_seconds + best_seconds(peer.places, asked)
        operations = flops.answering(work.architecture, [*states, *asked])
        results.append(Result(job, name, work.procedures / seconds, operations / seconds, first))
    results[0].states = {key: row.tolist() for key, row in answers[peer.states].items()}
    written = answers[peer.places]
    results[0].places = {e.key: vocabulary.decode(_ended(written[e.key], e)) for e in needed}
    return results


def train(name: str, new_trainer: NewTrainer, work: Work, folder: Path) -> list[Result]:
    experiment = experiments.load([f"propara_{work.size}.gin"])
    firsts, seconds, operations = [], 0.0, 0
    for examples in plan.read(folder / plan.TRAINING, Questions).values():
        trainer = new_trainer(examples, experiment, _vocabulary(folder))
        trainer.update(trainer.batches(work.effort.warm_updates))
        firsts.append(timing.since_start())
        batches = trainer.batches(work.effort.timed_updates)
        start = time.perf_counter()
        if not np.isfinite(trainer.update(batches)):
            raise ArithmeticError("the loss is not finite")
        updates = -(-len(examples) // experiment.batch_size)
        seconds += updates * (time.perf_counter() - start) / len(batches)
        operations += flops.TRAINING * flops.answering(work.architecture, examples)
        del trainer, batches
    rates = work.training_procedures / seconds, operations / seconds
    return [Result("set_train", name, *rates, firsts[0])]


def _vocabulary(folder: Path) -> Vocabulary:
    return Vocabulary(folder / "hf" / "state" / FILE_NAME)


def _ended(tokens: Tokens, question: Question) -> Tokens:
    if len(tokens) < question.answer_length:
        raise ValueError(f"the answer to {question.key} was cut short")
    return tokens[: [*tokens, END].index(END)]
