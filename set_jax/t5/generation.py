"""Target scoring and cached greedy generation, for packed rows of sources."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from set_jax.t5 import ops
from set_jax.t5.network import T5, same_segment
from set_jax.t5.vocabulary import END, PAD

State = TypeVar("State")
Source = Mapping[str, Any]  # The arguments of `T5.encode`.
Tokens = Int[Array, "row slot"]  # Slot i of a row answers its segment i + 1.
Outputs = Float[Array, "row slot width"]


def target_log_probs(
    logits: Float[Array, "batch target vocabulary"], targets: Int[Array, "batch target"]
) -> Float[Array, "batch target"]:
    """The log-probability of each target token; 0 for padding."""
    chosen = jnp.take_along_axis(logits, targets[..., None], axis=-1)[..., 0]
    return jnp.where(targets != PAD, chosen - jax.nn.logsumexp(logits, axis=-1), 0)


class Picker(Protocol[State]):
    """Chooses each next token from the decoder's output."""

    def __call__(self, outputs: Outputs, state: State, room: Array) -> tuple[Tokens, State]:
        """`room` is the number of tokens that may still be written."""


@dataclass(frozen=True)
class AnyToken:
    """Picks the likeliest of the first `size` tokens: the head has rows that name no token."""

    model: T5
    size: int

    def __call__(self, outputs: Outputs, state: None, room: Array) -> tuple[Tokens, None]:
        logits = ops.project(outputs, self.model.head[: self.size], self.model.compute.dtype)
        return logits.argmax(-1), None


class SpanState(NamedTuple):
    continuations: Bool[Array, "row slot choice"]  # Where the answer so far can go on.
    ends: Bool[Array, "row slot choice"]  # Where it ends, if it is a whole span.


class SpanTokens:
    """Picks the likeliest token that keeps the answer a span of a table of choices.

    A span begins at a token marked in `starts`. `to_end` counts the tokens from each one through
    the next at which a span may stop. Only the tokens of the table are ever scored.
    """

    def __init__(
        self,
        model: T5,
        tokens: Int[Array, "row choice"],
        starts: Bool[Array, "row choice"],
        to_end: Int[Array, "row choice"],
        segments: Int[Array, "row choice"],
        slots: int,
    ) -> None:
        self.model, self.tokens, self.to_end = model, tokens, to_end[:, None]
        with_end = jnp.pad(tokens, ((0, 0), (0, 1)), constant_values=END)
        self.head = jnp.take(model.head, with_end, axis=0).astype(model.compute.dtype)
        self.own = same_segment(slot_segments(len(tokens), slots), segments)
        self.first = SpanState(self.own & starts[:, None], jnp.zeros_like(self.own))

    def __call__(self, outputs: Outputs, state: SpanState, room: Array) -> tuple[Tokens, SpanState]:
        logits = self.model.contract("rsw,rcw->rsc", outputs, self.head)
        allowed = state.continuations & (self.to_end > 0) & (self.to_end <= room)
        choice_logits = jnp.where(allowed, logits[..., :-1], -jnp.inf)
        tokens = jnp.take_along_axis(self.tokens, choice_logits.argmax(-1), axis=1)
        prefers_end = state.ends.any(-1) & (logits[..., -1] >= choice_logits.max(-1))
        stops = (prefers_end | ~allowed.any(-1))[..., None]
        matches = allowed & (self.tokens[:, None] == tokens[..., None]) & ~stops
        state = SpanState(
            continuations=jnp.pad(matches, ((0, 0), (0, 0), (1, 0)))[..., :-1] & self.own,
            ends=jnp.where(stops, state.ends, matches & (self.to_end == 1)),
        )
        return jnp.where(stops[..., 0], END, tokens), state


def slot_segments(rows: int, slots: int) -> Int[Array, "row slot"]:
    return jnp.broadcast_to(jnp.arange(1, slots + 1), (rows, slots))


def first_token_logits(
    model: T5, source: Source, slots: int, candidates: Int[Array, " candidate"]
) -> Float[Array, "row slot candidate"]:
    """The logits of a few candidates for each answer's first token. `model` must be bound."""
    encoded, segments = model.encode(**source), source["segments"]
    answers = slot_segments(len(segments), slots)
    outputs, _ = model.decode(jnp.full_like(answers, PAD), answers, encoded, segments)
    return ops.project(outputs, jnp.take(model.head, candidates, axis=0), "float32")


def generate(
    model: T5, source: Source, slots: int, length: int, pick: Picker[State], state: State
) -> tuple[Int[Array, "row slot length"], State]:
    """Writes up to `length` tokens for each source, stopping once all have ended."""
    encoded, segments = model.encode(**source).astype(model.compute.dtype), source["segments"]
    rows = len(segments)
    answers = slot_segments(rows, slots)
    unbound, variables = model.unbind()

    def write_token(carry: tuple) -> tuple:
        position, written, ended, cache, state = carry
        previous = written[..., position].reshape(-1, 1)
        context = answers.reshape(-1, 1), encoded, segments, cache, position
        outputs, cache = unbound.apply(variables, previous, *context, method="decode")
        tokens, state = pick(outputs.reshape(rows, slots, -1), state, length - position)
        written = written.at[..., position + 1].set(jnp.where(ended, PAD, tokens))
        return position + 1, written, ended | (tokens == END), cache, state

    def unfinished(carry: tuple) -> Array:
        position, _, ended, *_ = carry
        return (position < length) & ~ended.all()

    blank = jnp.full((rows, slots, length + 1), PAD)
    unused = answers > segments.max(axis=1, keepdims=True)
    start = jnp.array(0), blank, unused, model.empty_cache(rows * slots, length), state
    _, written, _, _, state = jax.lax.while_loop(unfinished, write_token, start)
    return written[..., 1:], state
