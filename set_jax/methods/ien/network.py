"""IEN, its two ablations, and NCET. All read the words with one BiLSTM."""

import math
from functools import partial
from typing import Any, Literal, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from set_jax.methods.ien import cell, recurrence
from set_jax.methods.ien.paragraphs import Mentioned, Paragraph, Shape
from set_jax.t5 import ops
from set_jax.t5.config import Compute
from set_jax.t5.network import WithDropout

Kind = Literal["ien", "parallel", "no_l2e", "ncet"]
Steps = Float[Array, "position direction batch slot size"]
Joined = Float[Array, "batch position *slot twice_size"]


class Scores(NamedTuple):
    actions: Float[Array, "batch position entity action"]
    places: Float[Array, "batch position entity candidate"]  # Log-probabilities.
    # The chain's scores. The last row is for a start, and the last column for an end.
    transitions: Float[Array, "action_or_start action_or_end"]
    # The forward direction's weights over the entities, where the network has them.
    entity_attention: Float[Array, "batch position entity entity"] | None
    location_attention: Float[Array, "batch position candidate entity"] | None

    def unpadded(self, row: int, shape: Shape) -> "Scores":
        """One paragraph's, without the batch's axis."""

        def cut(array: Any, *sizes: int) -> Any:
            return None if array is None else array[row, : shape.positions, *map(slice, sizes)]

        return Scores(
            cut(self.actions, shape.entities),
            cut(self.places, shape.entities, shape.candidates),
            self.transitions,
            cut(self.entity_attention, shape.entities, shape.entities),
            cut(self.location_attention, shape.candidates, shape.entities),
        )


class Network(WithDropout):
    kind: Kind
    size: int
    actions: int
    labels: int  # The first candidates, which have learnt inputs besides any mention.
    compute: Compute

    @nn.compact
    def __call__(self, batch: Paragraph) -> Scores:
        words = self.read_words(batch)
        lengths = batch.is_position.sum(1)
        positions = jnp.arange(batch.is_position.shape[1])
        is_verb = batch.is_verb[:, None] & (batch.word_steps[:, None] == positions[:, None])
        verbs = _means(is_verb, words)

        def inputs(name: str, slots: Mentioned, outputs: int, *, with_verbs: bool = True) -> Steps:
            """Each slot's input at each position, projected. Only mentions need the product."""
            position, slot, first, count = jnp.moveaxis(slots.mentions, -1, 0)
            offsets = jnp.arange(words.shape[1]) - first[..., None]
            means = _means((offsets >= 0) & (offsets < count[..., None]), words)
            if with_verbs:
                means = jnp.concatenate(
                    [means, jnp.take_along_axis(verbs, position[..., None], 1)], -1
                )
            projected = self.both_ways(name, means, outputs)
            rows, width = jnp.arange(len(words))[:, None], slots.is_slot.shape[1]
            always = jnp.broadcast_to(self.vector(f"{name}_bias", outputs), (2, 1, width, outputs))
            if slots is batch.candidates:
                labels = self.param(
                    f"{name}_labels", nn.initializers.normal(0.5), (2, 1, self.labels, outputs)
                )
                always = always.at[:, :, : self.labels].add(labels)
            steps = jnp.broadcast_to(always, (len(positions), 2, len(words), width, outputs))
            backwards = jnp.where(count > 0, lengths[:, None] - 1 - position, 0)
            times, directions = jnp.stack([position, backwards]), jnp.arange(2)[:, None, None]
            return steps.at[times, directions, rows, slot].add(projected)

        size, attention = self.size, (None, None)
        locations: Steps | None
        if self.kind == "ncet":
            gates = inputs("entity_inputs", batch.entities, 4 * size)
            entities, locations = self.lstm("action_lstm", gates), None
        else:
            parts = 7 if self.kind == "parallel" else 5
            entities, locations = inputs("entity_inputs", batch.entities, parts * size), None
            if self.kind != "no_l2e":
                locations = inputs("location_inputs", batch.candidates, 3 * size)
            (entities, locations), weights = self.remember(
                entities, locations, batch.entities.is_slot
            )
            attention = jax.tree.map(lambda each: each[:, 0].swapaxes(0, 1), tuple(weights))
        entities = _joined(entities, lengths)
        if locations is None:
            of_entity, of_candidate = (
                inputs(f"pair_{name}", slots, 4 * size, with_verbs=False)
                for name, slots in (("entities", batch.entities), ("candidates", batch.candidates))
            )
            pairs = self.lstm("pair_lstm", of_entity[..., None, :], of_candidate[:, :, :, None])
            places = self.dense("pair_score", self.head("pair", _joined(pairs, lengths)), 1)[..., 0]
        else:
            sides = self.head("seeker", entities), self.head("place", _joined(locations, lengths))
            places = jnp.einsum("bpes,bpcs->bpec", *sides) * size**-0.5
        places = jnp.where(batch.candidates.is_slot[:, None, None], places, ops.MASKED)
        return Scores(
            self.dense("emissions", self.head("action", entities), self.actions),
            jax.nn.log_softmax(places),
            self.param("transitions", nn.initializers.zeros, (self.actions + 1,) * 2),
            *attention,
        )

    def read_words(self, batch: Paragraph) -> Float[Array, "batch word twice_size"]:
        vectors = self.dropout(batch.vectors.astype(jnp.float32))
        lengths, size = (batch.word_steps > 0).sum(1), 4 * self.size
        gates = self.both_ways("word_inputs", vectors, size) + self.vector("word_bias", size)
        gates += batch.is_verb[..., None] * self.param(
            "verb_flag", nn.initializers.normal(0.2), (2, 1, 1, size)
        )
        gates = recurrence.turn_second(gates.transpose(2, 0, 1, 3), lengths)
        return _joined(self.lstm("word_lstm", gates), lengths)

    def lstm(self, name: str, *from_inputs: Array) -> Array:
        """The gates' inputs are summed, with broadcasting, within each step."""
        rows = jnp.broadcast_shapes(*(each.shape[1:-1] for each in from_inputs))
        start = self.param(f"{name}_start", nn.initializers.zeros, (2, 2, self.size))
        start = start.reshape(2, 2, *[1] * (len(rows) - 1), self.size).astype(jnp.float32)
        state = tuple(jnp.broadcast_to(each, (*rows, self.size)) for each in start)
        kernels = {"gates": self.kernel(name, 2, self.size, 4 * self.size)}
        # For a single row, laying a kernel out for bfloat16 takes longer than the product.
        dtype = "float32" if math.prod(rows[1:]) == 1 else self.compute.dtype
        return recurrence.scan(cell.lstm_step, dtype, kernels, None, state, from_inputs)

    def remember(
        self, entities: Steps, locations: Steps | None, is_entity: Array
    ) -> tuple[cell.Memory, cell.Memory]:
        size, kinds = self.size, {"entity": entities, "location": locations}
        shapes: dict[str, tuple[int, int]] = {}
        vectors = {}
        for kind, steps in kinds.items():
            if steps is not None:
                shapes[f"{kind}_gates"] = size, 2 * size
                shapes[f"{kind}_read"] = size, steps.shape[-1] - 2 * size
                shapes[f"{kind}_widen"], shapes[f"{kind}_narrow"] = (
                    (size, 4 * size),
                    (4 * size, size),
                )
                shapes[f"{kind}_write"] = size, size
                for norm in (f"{kind}_first", f"{kind}_second"):
                    vectors[f"{norm}_gain"] = 1 + self.vector(f"{norm}_gain", size)
                    vectors[f"{norm}_bias"] = self.vector(f"{norm}_bias", size)
        if self.kind == "ien":
            shapes["entity_show"] = size, 2 * size
        for name, (_, outputs) in shapes.items():
            if not name.endswith(("gates", "read")):  # Their biases come with the inputs.
                vectors[name] = self.vector(f"{name}_bias", outputs)
        kernels = {name: self.kernel(name, 2, *shape) for name, shape in shapes.items()}
        key = self.dropout_key()
        keys = None if key is None else jax.random.split(key, len(entities))
        empty = jax.tree.map(
            lambda steps: jnp.zeros((*steps.shape[1:-1], size)), cell.Memory(entities, locations)
        )
        step = cell.Cell(self.kind == "parallel", self.compute.dropout_rate)
        sentences = cell.Sentence(entities, locations, keys)
        return recurrence.scan(
            step, self.compute.dtype, kernels, (vectors, is_entity), empty, sentences
        )

    def head(self, name: str, inputs: Array) -> Array:
        hidden = self.dense(f"{name}_head", self.dropout(inputs), self.size)
        gain, bias = (
            self.param(f"{name}_{role}", nn.initializers.zeros, (self.size,))
            for role in ("gain", "bias")
        )
        return nn.relu(cell.layer_norm(hidden, 1 + gain, bias))

    def dense(self, name: str, inputs: Array, outputs: int) -> Array:
        kernel = self.kernel(name, 1, inputs.shape[-1], outputs)
        bias = self.param(f"{name}_bias", nn.initializers.zeros, (outputs,))
        return recurrence.multiply(inputs[None], kernel, self.compute.dtype)[0] + bias

    def both_ways(
        self, name: str, inputs: Float[Array, "batch row inputs"], outputs: int
    ) -> Float[Array, "direction batch row outputs"]:
        kernel = self.kernel(name, 2, inputs.shape[-1], outputs)
        return recurrence.multiply(jnp.stack([inputs] * 2), kernel, self.compute.dtype)

    def kernel(self, name: str, *shape: int) -> Array:
        bound = self.size**-0.5
        return self.param(name, partial(jax.random.uniform, minval=-bound, maxval=bound), shape)

    def vector(self, name: str, size: int) -> Float[Array, "direction 1 1 size"]:
        """Random even as a bias: layer norm has a huge gradient where a slot is all zeros."""
        return self.kernel(name, 2 * size).reshape(2, 1, 1, size)

    @nn.nowrap
    def cost(self, shape: Shape) -> float:
        """Roughly the time of a paragraph, in slot updates."""
        has_pairs = self.kind in ("ncet", "no_l2e")
        slots = shape.entities + shape.candidates * (shape.entities * 0.6 if has_pairs else 1)
        mentions = shape.entity_mentions + shape.candidate_mentions
        return shape.positions * slots + 2 * shape.words + mentions / 2


def _means(
    chosen: Float[Array, "batch row word"], words: Float[Array, "batch word size"]
) -> Float[Array, "batch row size"]:
    """Zero where no word is chosen."""
    return (chosen / chosen.sum(-1, keepdims=True).clip(min=1)) @ words


def _joined(steps: Steps, lengths: Int[Array, " batch"]) -> Joined:
    forward, backward = recurrence.turn_second(steps, lengths).swapaxes(0, 1)
    return jnp.concatenate([forward, backward], axis=-1).swapaxes(0, 1)
