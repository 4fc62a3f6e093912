"""Runs SET's two models on their questions."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from set_jax.methods.set.examples import Questions
from set_jax.methods.words import Place
from set_jax.packing import SOURCE, Batch, Example, map_packed
from set_jax.t5 import generation
from set_jax.t5.network import T5, Params, variables
from set_jax.t5.vocabulary import END, PAD

SLOTS = 4  # Questions in a packed row.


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
    answers = map_packed(partial(_score_states, t5, params, distinct), examples, mesh, SLOTS)
    log_probs = np.array([row[slot] for row, _, slot in answers], np.float64)
    return log_probs.reshape(-1, len(distinct))[:, columns]


def places(
    t5: T5, mesh: Mesh, params: Params, asked: Sequence[tuple[Questions, str, int]], length: int
) -> list[Place]:
    """The place of each entity after a step, in at most `length` tokens."""
    examples = [questions.location(entity, step) for questions, entity, step in asked]
    answers = map_packed(partial(_find_spans, t5, length, params), examples, mesh, SLOTS)
    found = []
    for (questions, _, step), ((lengths, ends), row, slot) in zip(asked, answers, strict=True):
        own_ends = np.flatnonzero(ends[slot, row["choices"]["segments"] == slot + 1])
        found.append(questions.choices.place(step, lengths[slot], own_ends))
    return found


def free_answers(
    t5: T5, mesh: Mesh, params: Params, examples: Sequence[Example], length: int, size: int
) -> list[list[int]]:
    """Greedy answers of at most `length` tokens, from the first `size` of the vocabulary."""
    answers = map_packed(partial(_write, t5, length, size, params), examples, mesh, SLOTS)
    return [[t for t in row[slot].tolist() if t not in (PAD, END)] for row, _, slot in answers]


@partial(jax.jit, static_argnums=(0, 1, 2))
def _write(
    t5: T5, length: int, size: int, params: Params, batch: Batch
) -> Int[Array, "row slot length"]:
    model, source = t5.bind(variables(params)), batch[SOURCE]
    pick = generation.AnyToken(model, size)
    tokens, _ = generation.generate(
        model, source["tokens"], source["segments"], SLOTS, length, pick, None
    )
    return tokens


@partial(jax.jit, static_argnums=0)
def _score_states(
    t5: T5, params: Params, candidates: Int[Array, " candidate"], batch: Batch
) -> Float[Array, "row slot candidate"]:
    source = batch[SOURCE]["tokens"], batch[SOURCE]["segments"]
    logits = generation.first_token_logits(t5.bind(variables(params)), *source, SLOTS, candidates)
    return jax.nn.log_softmax(logits)


@partial(jax.jit, static_argnums=(0, 1))
def _find_spans(
    t5: T5, length: int, params: Params, batch: Batch
) -> tuple[Int[Array, "row slot"], Bool[Array, "row slot choice"]]:
    model, source = t5.bind(variables(params)), batch[SOURCE]
    pick = generation.SpanTokens(model, **batch["choices"], slots=SLOTS)
    tokens, state = generation.generate(
        model, source["tokens"], source["segments"], SLOTS, length, pick, pick.first
    )
    return ((tokens != PAD) & (tokens != END)).sum(-1), state.ends
