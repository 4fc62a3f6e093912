"""Runs SET's two models on their questions."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree

from set_jax.mesh import is_one_cpu
from set_jax.methods.set.examples import Questions
from set_jax.methods.words import Place
from set_jax.packing import SOURCE, Batch, Example, ladder
from set_jax.prediction import Result, map_packed
from set_jax.t5 import generation
from set_jax.t5.network import T5, Params, variables
from set_jax.t5.vocabulary import END, PAD

SLOTS = 4  # The most questions in a packed row.


def loss(t5: T5, params: Params, batch: Batch, key: PRNGKeyArray | None) -> tuple[Array, Array]:
    """Cross-entropy summed over the target tokens, and their number. No key, no dropout."""
    source, target = batch[SOURCE], batch["target"]
    inputs = source["tokens"], source["segments"], target["tokens"], target["segments"]
    rngs = None if key is None else {"dropout": key}
    logits: Any = t5.apply({"params": params}, *inputs, rngs=rngs)
    log_probs = generation.target_log_probs(logits, target["tokens"])
    return -log_probs.sum(), (target["tokens"] != PAD).sum(dtype="float32")


def state_log_probs(
    t5: T5, mesh: Mesh, params: Params, examples: Sequence[Example], candidates: Sequence[int]
) -> Float[np.ndarray, "example candidate"]:
    """Normalised over the distinct candidates, which changes no decoding."""
    distinct, columns = np.unique(candidates, return_inverse=True)
    answers = _answers(partial(_score_states, t5, params, distinct), examples, mesh)
    log_probs = np.array([row[slot] for row, _, slot in answers], np.float64)
    return log_probs.reshape(-1, len(distinct))[:, columns]


def places(
    t5: T5, mesh: Mesh, params: Params, asked: Sequence[tuple[Questions, str, int]], length: int
) -> list[Place]:
    """The place of each entity after a step, in at most `length` tokens."""
    examples = [questions.location(entity, step) for questions, entity, step in asked]
    answers = _answers(partial(_find_spans, t5, length, params), examples, mesh)
    found = []
    for (questions, _, step), ((lengths, ends), row, slot) in zip(asked, answers, strict=True):
        own_ends = np.flatnonzero(ends[slot, row["choices"]["segments"] == slot + 1])
        found.append(questions.choices.place(step, lengths[slot], own_ends))
    return found


def free_answers(
    t5: T5, mesh: Mesh, params: Params, examples: Sequence[Example], length: int, size: int
) -> list[list[int]]:
    """Greedy answers of at most `length` tokens, from the first `size` of the vocabulary."""
    answers = _answers(partial(_write, t5, length, size, params), examples, mesh)
    return [[t for t in row[slot].tolist() if t not in (PAD, END)] for row, _, slot in answers]


def _answers(
    answer: Callable[..., PyTree], examples: Sequence[Example], mesh: Mesh
) -> list[Result]:
    slots = SLOTS
    if examples and is_one_cpu(mesh):  # Its encoder skips padding; its decoder skips no slot.
        lengths = [example.length() for example in examples]
        slots = min(ladder(max(lengths)) * len(lengths) // sum(lengths), SLOTS)
    return map_packed(partial(answer, slots=slots), examples, mesh, slots)


@partial(jax.jit, static_argnames=("t5", "length", "size", "slots"))
def _write(
    t5: T5, length: int, size: int, params: Params, batch: Batch, slots: int
) -> Int[Array, "row slot length"]:
    model = t5.bind(variables(params))
    pick = generation.AnyToken(model, size)
    return generation.generate(model, batch[SOURCE], slots, length, pick, None)[0]


@partial(jax.jit, static_argnames=("t5", "slots"))
def _score_states(
    t5: T5, params: Params, candidates: Int[Array, " candidate"], batch: Batch, slots: int
) -> Float[Array, "row slot candidate"]:
    model = t5.bind(variables(params))
    logits = generation.first_token_logits(model, batch[SOURCE], slots, candidates)
    return jax.nn.log_softmax(logits)


@partial(jax.jit, static_argnames=("t5", "length", "slots"))
def _find_spans(
    t5: T5, length: int, params: Params, batch: Batch, slots: int
) -> tuple[Int[Array, "row slot"], Bool[Array, "row slot choice"]]:
    model = t5.bind(variables(params))
    pick = generation.SpanTokens(model, **batch["choices"], slots=slots)
    tokens, state = generation.generate(model, batch[SOURCE], slots, length, pick, pick.first)
    return ((tokens != PAD) & (tokens != END)).sum(-1), state.ends
