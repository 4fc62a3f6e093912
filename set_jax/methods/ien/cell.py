"""One sentence's step of an LSTM, and of IEN's memory of entities and locations."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from set_jax.methods.ien.recurrence import Multiply
from set_jax.t5 import ops

HEADS = 4

Slots = Float[Array, "direction batch slot size"]


def lstm_step(
    multiply: Multiply, _: None, state: tuple[Array, Array], from_inputs: tuple[Array, ...]
) -> tuple[tuple[Array, Array], Array]:
    hidden, memory = state
    enter, forget, news, leave = jnp.split(sum(from_inputs, multiply("gates", hidden)), 4, -1)
    memory = jax.nn.sigmoid(forget) * memory + jax.nn.sigmoid(enter) * jnp.tanh(news)
    hidden = jax.nn.sigmoid(leave) * jnp.tanh(memory)
    return (hidden, memory), hidden


def layer_norm(inputs: Array, gain: Array, bias: Array) -> Array:
    return jax.nn.standardize(inputs, epsilon=1e-5) * gain + bias


class Sentence(NamedTuple):
    """A product with `[slot; input]` is the sum of one with each. These are the inputs' parts."""

    entities: Float[Array, "direction batch entity parts"]  # Gates, query, then keys and values.
    locations: Float[Array, "direction batch candidate parts"] | None  # Gates and query.
    dropout: PRNGKeyArray | None


class Memory(NamedTuple):
    entities: Slots
    locations: Slots | None


class Cell(NamedTuple):
    """The step of IEN's recurrence. Its outputs are the memory and both attentions' weights."""

    parallel: bool  # Locations attend to the entities as they were before this sentence.
    dropout_rate: float

    def __call__(
        self,
        multiply: Multiply,
        constants: tuple[dict[str, Array], Bool[Array, "batch entity"]],
        memory: Memory,
        sentence: Sentence,
    ) -> tuple[Memory, tuple[Memory, Memory]]:
        vectors, is_entity = constants
        size = memory.entities.shape[-1]

        def gated(kind: str, slots: Slots, from_input: Array) -> tuple[Array, Array]:
            """The update gate, and the projections of the reset slots with their inputs."""
            gates = from_input[..., : 2 * size] + multiply(f"{kind}_gates", slots)
            update, reset = jnp.split(jax.nn.sigmoid(gates), 2, axis=-1)
            return update, from_input[..., 2 * size :] + multiply(f"{kind}_read", reset * slots)

        def updated(
            kind: str, slots: Slots, update: Array, queries: Array, keys_and_values: Array
        ) -> tuple[Slots, Array]:
            def dense(name: str, inputs: Array) -> Array:
                return multiply(f"{kind}_{name}", inputs) + vectors[f"{kind}_{name}"]

            def norm(name: str, inputs: Array) -> Array:
                return layer_norm(
                    inputs, *(vectors[f"{kind}_{name}_{v}"] for v in ("gain", "bias"))
                )

            key = sentence.dropout
            key = None if key is None else jax.random.fold_in(key, kind == "entity")
            attended, weights = self._attend(queries, keys_and_values, is_entity, key)
            mixed = norm("first", queries + attended)
            mixed = norm("second", mixed + dense("narrow", jnp.tanh(dense("widen", mixed))))
            return (1 - update) * slots + update * jnp.tanh(dense("write", mixed)), weights

        update, read = gated("entity", memory.entities, sentence.entities)
        queries, own, for_locations = jnp.split(read, [size, 3 * size], axis=-1)
        entities, among_entities = updated("entity", memory.entities, update, queries, own)
        locations = to_entities = None
        if memory.locations is not None and sentence.locations is not None:
            if not self.parallel:
                for_locations = multiply("entity_show", entities) + vectors["entity_show"]
            update, queries = gated("location", memory.locations, sentence.locations)
            locations, to_entities = updated(
                "location", memory.locations, update, queries, for_locations
            )
        memory = Memory(entities, locations)
        return memory, (memory, Memory(among_entities, to_entities))

    def _attend(
        self,
        queries: Slots,
        keys_and_values: Float[Array, "direction batch entity twice_size"],
        is_entity: Bool[Array, "batch entity"],
        key: PRNGKeyArray | None,
    ) -> tuple[Slots, Float[Array, "direction batch slot entity"]]:
        """The weights returned are the mean over the heads."""
        by_head, keys, values = (
            each.reshape(*each.shape[:-1], HEADS, -1)
            for each in (queries, *jnp.split(keys_and_values, 2, axis=-1))
        )
        logits = jnp.einsum("dbqhs,dbkhs->dbhqk", by_head, keys) * keys.shape[-1] ** -0.5
        weights = ops.masked_softmax(logits, is_entity[:, None, None])
        kept = ops.dropout(key, weights, self.dropout_rate)
        attended = jnp.einsum("dbhqk,dbkhs->dbqhs", kept, values)
        return attended.reshape(queries.shape), weights.mean(2)
