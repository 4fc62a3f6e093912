"""The grid network: T5's encoder, then a state head and a location pointer for every cell."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from set_jax.methods.grid.layout import NO_TOKEN
from set_jax.methods.grid.places import MAX_WORDS, NO_PLACE
from set_jax.packing import SOURCE, Batch
from set_jax.t5.network import Component, Encoder, Hidden, same_segment
from set_jax.t5.ops import MASKED
from set_jax.t5.vocabulary import PAD

HEAD_RATE = 0.25  # Kernels are stored larger by this, so Adam moves the heads that much slower.
STEP_REACH = 3  # Words more steps than this from a cell are all equally far.


class Scores(NamedTuple):
    """A row's options are the labels, then every run of words of each of its procedures."""

    states: Float[Array, "row cell state"]
    options: Float[Array, "row cell option"]  # Log-probabilities.
    places: Int[Array, "row option"]  # The place that each option names.


class Heads(Component):
    labels: int = 1
    states: int = 1

    def dense(self, name: str, inputs: Array, size: int, gain: float = 1.0) -> Array:
        return HEAD_RATE * super().dense(name, inputs, size, gain / HEAD_RATE)

    @nn.compact
    def __call__(self, encoded: Hidden, batch: Batch) -> Scores:
        cells, words = batch["cells"], batch["words"]
        rows, count = cells["segments"].shape
        size = max(self.architecture.width // 2, 32)
        encoded = self.norm("norm", encoded)

        def at(axis: dict[str, Array]) -> Float[Array, "row item position width"]:
            segments = batch[SOURCE]["segments"][:, None]
            offsets = ((segments > 0) & (segments < axis["segments"][..., None])).sum(-1)
            return jax.vmap(lambda row, index: row[index])(
                encoded, axis["positions"] + offsets[..., None]
            )

        read = jnp.where(cells["positions"][..., None] == NO_TOKEN, 0, at(cells))
        cell = self.dense("cell", read.reshape(rows, count, -1), size)
        cell += self.dense("cues", cells["cues"], size)
        # Slots have much in common, which unstandardised drives every unit below zero.
        cell = self.dropout(nn.gelu(jax.nn.standardize(cell)))
        starts, ends = (
            self.contract(
                "rcd,rwd->rcw",
                self.dense(f"{edge}_query", cell, size // 2, gain=size**-0.5),
                self.dense(f"{edge}_key", at(words)[:, :, side], size // 2),
            )
            for side, edge in enumerate(("start", "end"))
        )
        distances = (words["steps"][:, None] - cells["steps"][..., None]).clip(
            -STEP_REACH, STEP_REACH
        )
        by_distance = self.dense("distance", cell, 2 * STEP_REACH + 1, gain=0.1)
        starts += (
            by_distance[:, :, None]
            * (distances[..., None] == jnp.arange(-STEP_REACH, STEP_REACH + 1))
        ).sum(-1)
        ends = jnp.stack([jnp.roll(ends, -extra, axis=2) for extra in range(MAX_WORDS)], axis=-1)
        runs = starts[..., None] + ends + self.dense("width", cell, MAX_WORDS, gain=0.1)[:, :, None]
        own = same_segment(cells["segments"], words["segments"])[..., None]
        runs = jnp.where(own & (words["places"][:, None] != NO_PLACE), runs, MASKED)
        labels = self.dense("labels", cell, self.labels)
        label_places = jnp.broadcast_to(jnp.arange(self.labels), (rows, self.labels))
        return Scores(
            states=self.dense("states", cell, self.states, gain=0.1),
            options=jax.nn.log_softmax(
                jnp.concatenate([labels, runs.reshape(rows, count, -1)], -1)
            ),
            places=jnp.concatenate([label_places, words["places"].reshape(rows, -1)], -1),
        )


class GridNetwork(Component):
    labels: int = 1
    states: int = 1

    @nn.compact
    def __call__(self, batch: Batch) -> Scores:
        settings, source = (self.architecture, self.compute), batch[SOURCE]
        table, in_name = self.embedding_table(), source["names"][..., None] != PAD
        embedded, lengths = jnp.take(table, source["tokens"], axis=0), in_name.sum(-2)
        # Each sum is scaled to about the size of one embedding.
        names = (jnp.take(table, source["names"], axis=0) * in_name).sum(-2)
        slots = (embedded + names / jnp.sqrt(lengths.clip(1))) * 0.5**0.5
        embedded = jnp.where(lengths > 0, slots, embedded)
        encoder = Encoder(*settings, name="encoder")
        encoded = encoder(embedded, source["segments"], source.get("sequences"))
        return Heads(*settings, self.labels, self.states, name="heads")(encoded, batch)
