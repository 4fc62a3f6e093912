"""T5 1.0 and 1.1 in Flax.

A row may pack several sequences, told apart by segment numbers that count from 1; 0 is padding.
Each stack's layers are scanned, so their parameters have a leading layer axis and compilation
time does not grow with depth. Kernels are stored (outputs, inputs).
"""

from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from set_jax.mesh import split_by_batch
from set_jax.t5 import adapters, int8, ops, unpadded
from set_jax.t5.config import Architecture, Compute

Params = dict[str, Any]  # Nested, with arrays as leaves.
Hidden = Float[Array, "batch length width"]
_COLLECTIONS = adapters.COLLECTION, int8.COLLECTION


def variables(params: Params) -> dict[str, Params]:
    """Flax's variables, for parameters that may hold adapters and int8 kernels among them."""
    plain = {name: value for name, value in params.items() if name not in _COLLECTIONS}
    return {"params": plain} | {name: params.get(name, {}) for name in _COLLECTIONS}


class Cache(NamedTuple):
    """The decoder's own keys and values so far. The source needs none: see `CrossAttention`."""

    keys: Float[Array, "*layer batch head length head_size"]
    values: Float[Array, "*layer batch head length head_size"]


class Context(NamedTuple):
    """What every layer of a stack attends with."""

    bias: Float[Array, "head query key"]
    mask: Bool[Array, "#batch query key"] | unpadded.Sequences
    encoded: Float[Array, "row source width"] | None = None
    source_mask: Bool[Array, "row row_query source"] | None = None
    position: Int[Array, ""] | None = None


class WithDropout(nn.Module):
    """For a module with a `compute`. Dropout applies only when it is given a "dropout" key."""

    def dropout_key(self) -> PRNGKeyArray | None:
        is_training = self.compute.dropout_rate and self.has_rng("dropout")
        return self.make_rng("dropout") if is_training else None

    def dropout(self, inputs: Array) -> Array:
        return ops.dropout(self.dropout_key(), inputs, self.compute.dropout_rate)


class Component(WithDropout):
    """A module with the operations that all of T5's share."""

    architecture: Architecture
    compute: Compute = Compute()

    def kernel(self, name: str, outputs: int, inputs: int, gain: float = 1.0) -> Array:
        return self.param(name, nn.initializers.normal(gain * inputs**-0.5), (outputs, inputs))

    def dense(self, name: str, inputs: Array, size: int, gain: float = 1.0) -> Array:
        if self.has_variable(int8.COLLECTION, name):
            return int8.project(inputs, self.variables[int8.COLLECTION], name)
        kernel = self.kernel(name, size, inputs.shape[-1], gain)
        outputs = ops.project(inputs, kernel, self.compute.dtype)
        if self.has_variable(adapters.COLLECTION, f"{name}_down"):
            own = self.variables[adapters.COLLECTION]
            narrow = ops.project(inputs, own[f"{name}_down"], self.compute.dtype)
            narrow *= adapters.SCALE * gain  # T5's small query kernels need as small a change.
            outputs += ops.project(self.keep(narrow), own[f"{name}_up"], self.compute.dtype)
        return outputs

    def embedding_table(self) -> Float[Array, "vocabulary width"]:
        shape = self.architecture.vocabulary_size, self.architecture.width
        return self.param("embedding", nn.initializers.normal(1.0), shape)

    def contract(self, formula: str, left: Array, right: Array) -> Array:
        return ops.contract(formula, left, right, self.compute.dtype)

    def keep(self, value: Array) -> Array:
        return ops.keep(value, self.compute.dtype)

    def norm(self, name: str, inputs: Array) -> Array:
        scale = self.param(name, nn.initializers.ones, inputs.shape[-1:])
        mean_square = jnp.mean(jnp.square(inputs), axis=-1, keepdims=True)
        return inputs * jax.lax.rsqrt(mean_square + self.architecture.norm_epsilon) * scale


class Attention(Component):
    def split_heads(self, name: str, inputs: Hidden) -> Float[Array, "batch head length head_size"]:
        heads, size = self.architecture.heads, self.architecture.head_size
        outputs = self.dense(name, inputs, heads * size, self.architecture.gain(name))
        return outputs.reshape(*inputs.shape[:2], heads, size).swapaxes(1, 2)

    def attend(
        self, queries: Array, keys: Array, values: Array, mask: Array, bias: Array | float = 0.0
    ) -> Float[Array, "batch head query head_size"]:
        return ops.attention(queries, keys, values, mask, bias, self.dropout_key(), self.compute)

    def join_heads(self, heads: Float[Array, "batch head length head_size"]) -> Hidden:
        joined = heads.swapaxes(1, 2).reshape(len(heads), heads.shape[2], -1)
        return self.dense("out", self.keep(joined), self.architecture.width)


class SelfAttention(Attention):
    @nn.compact
    def __call__(
        self, inputs: Hidden, context: Context, cache: Cache | None
    ) -> tuple[Hidden, Cache | None]:
        inputs = self.norm("norm", inputs)
        queries, keys, values = (self.split_heads(n, inputs) for n in ("query", "key", "value"))
        if cache is not None:
            keys, values = cache = Cache(
                *(
                    old.at[:, :, context.position].set(new[:, :, 0].astype(old.dtype))
                    for old, new in zip(cache, (keys, values), strict=True)
                )
            )
        if isinstance(context.mask, unpadded.Sequences):
            row = queries[0], keys[0], values[0], context.mask
            heads = unpadded.attention(*row, context.bias, self.compute.dtype)[None]
        else:
            heads = self.attend(queries, keys, values, context.mask, context.bias)
        return self.join_heads(heads), cache


class CrossAttention(Attention):
    """Attends to the source. Consecutive sequences of the batch may share one packed row of it."""

    @nn.compact
    def __call__(
        self,
        inputs: Hidden,
        encoded: Float[Array, "row source width"],
        mask: Bool[Array, "row row_query source"],
    ) -> Hidden:
        rows, _, width = encoded.shape
        count, size = self.architecture.heads, self.architecture.head_size
        queries = self.split_heads("query", self.norm("norm", inputs).reshape(rows, -1, width))
        if queries.shape[2] > size:
            keys, values = (self.split_heads(name, encoded) for name in ("key", "value"))
            heads = self.attend(queries, keys, values, mask)
        else:
            # For short answers it is cheaper to take the few queries through the key and value
            # kernels than the whole source. The products are the same, in another order.
            key_kernel, value_kernel = (
                self.kernel(name, count * size, width).reshape(count, size, width)
                for name in ("key", "value")
            )
            probes = self.keep(self.contract("bhqd,hdw->bhqw", self.keep(queries), key_kernel))
            logits = ops.keep(self.contract("bhqw,bkw->bhqk", probes, encoded))
            weights = self.dropout(ops.masked_softmax(logits, mask[:, None]))
            gathered = self.keep(self.contract("bhqk,bkw->bhqw", weights, encoded))
            heads = self.contract("bhqw,hdw->bhqd", gathered, value_kernel)
        return self.join_heads(heads).reshape(inputs.shape)


class Mlp(Component):
    @nn.compact
    def __call__(self, inputs: Hidden) -> Hidden:
        inputs, size = self.norm("norm", inputs), self.architecture.mlp_size

        def widened(name: str) -> Array:
            return self.keep(self.dense(name, inputs, size)).astype(jnp.float32)

        if self.architecture.gated_gelu:
            hidden = nn.gelu(widened("wi_0")) * widened("wi_1")
        else:
            hidden = nn.relu(widened("wi"))
        return self.dense("wo", self.dropout(hidden), self.architecture.width)


class Layer(Component):
    @nn.compact
    def __call__(
        self, hidden: Hidden, context: Context, cache: Cache | None
    ) -> tuple[Hidden, Cache | None]:
        settings = self.architecture, self.compute
        hidden = split_by_batch(hidden)
        update, cache = SelfAttention(*settings, name="attention")(hidden, context, cache)
        hidden = ops.keep(hidden + self.dropout(update))
        if context.encoded is not None and context.source_mask is not None:
            cross_attention = CrossAttention(*settings, name="cross_attention")
            update = cross_attention(hidden, context.encoded, context.source_mask)
            hidden = ops.keep(hidden + self.dropout(update))
        return hidden + self.dropout(Mlp(*settings, name="mlp")(hidden)), cache


class Stack(Component):
    def bias(self, length: int, *, causal: bool) -> Float[Array, "head query key"]:
        shape = self.architecture.position_buckets, self.architecture.heads
        table = self.param("position_bias", nn.initializers.normal(1.0), shape)
        return ops.position_bias(table, length, self.architecture.max_distance, causal=causal)

    def layers(
        self, count: int, embedded: Hidden, context: Context, cache: Cache | None = None
    ) -> tuple[Hidden, Cache | None]:
        kept = jax.checkpoint_policies.save_only_these_names(ops.KEPT)
        scanned = nn.scan(
            nn.remat(Layer, prevent_cse=False, policy=None if self.compute.remat else kept),
            variable_axes=dict.fromkeys(("params", *_COLLECTIONS), 0),
            split_rngs={"params": True, "dropout": True},
            in_axes=(nn.broadcast, 0),
            length=count,
            check_constancy_invariants=False,  # The check would trace every layer twice.
        )(self.architecture, self.compute, name="layers")
        hidden, cache = scanned(self.dropout(embedded.astype(jnp.float32)), context, cache)
        return self.dropout(self.norm("norm", hidden)), cache


def same_segment(
    queries: Int[Array, "batch query"], keys: Int[Array, "batch key"]
) -> Bool[Array, "batch query key"]:
    return queries[:, :, None] == keys[:, None, :]


class Encoder(Stack):
    @nn.compact
    def __call__(
        self,
        embedded: Hidden,
        segments: Int[Array, "batch length"],
        sequences: unpadded.Sequences | None = None,
    ) -> Hidden:
        """Given the segments as `sequences`, it spends nothing on padding."""
        bias, count = self.bias(segments.shape[1], causal=False), self.architecture.encoder_layers
        if sequences is None:
            return self.layers(count, embedded, Context(bias, same_segment(segments, segments)))[0]
        context = Context(bias, sequences)
        return sequences.apply(lambda row: self.layers(count, row, context)[0], embedded)


class Decoder(Stack):
    @nn.compact
    def __call__(
        self,
        embedded: Hidden,
        segments: Int[Array, "batch length"],
        encoded: Float[Array, "row source width"],
        source_segments: Int[Array, "row source"],
        cache: Cache | None = None,
        position: Int[Array, ""] | None = None,
    ) -> tuple[Hidden, Cache | None]:
        """With a cache, the inputs are the one token at `position` of each sequence."""
        length = segments.shape[1] if cache is None else cache.keys.shape[-2]
        bias, mask = self.bias(length, causal=True), jnp.tri(length, dtype=bool)[None]
        if cache is None:
            mask &= same_segment(segments, segments)
        else:
            bias, mask = bias[:, position, None], mask[:, position, None]
        source_mask = same_segment(segments.reshape(len(encoded), -1), source_segments)
        context = Context(bias, mask, encoded, source_mask, position)
        hidden, cache = self.layers(self.architecture.decoder_layers, embedded, context, cache)
        return hidden * (
            self.architecture.width**-0.5 if self.architecture.scaled_output else 1
        ), cache


class T5(Component):
    def setup(self) -> None:
        self.embedding = self.embedding_table()
        shape = self.embedding.shape
        self.head = self.embedding if self.architecture.tied_head else self.kernel("head", *shape)
        self.encoder = Encoder(self.architecture, self.compute)
        self.decoder = Decoder(self.architecture, self.compute)

    def __call__(
        self,
        source: Int[Array, "batch source"],
        source_segments: Int[Array, "batch source"],
        targets: Int[Array, "batch target"],
        target_segments: Int[Array, "batch target"],
    ) -> Float[Array, "batch target vocabulary"]:
        """The logits for each target token, given those before it."""
        shift = ((0, 0), (1, 0))
        follows = jnp.pad(target_segments, shift)[:, :-1] == target_segments
        inputs = jnp.where(follows, jnp.pad(targets, shift)[:, :-1], 0)
        encoded = self.encode(source, source_segments)
        hidden, _ = self.decode(inputs, target_segments, encoded, source_segments)
        return ops.project(hidden, self.head, self.compute.dtype)

    def encode(
        self,
        tokens: Int[Array, "batch source"],
        segments: Int[Array, "batch source"],
        sequences: unpadded.Sequences | None = None,
    ) -> Hidden:
        return self.encoder(jnp.take(self.embedding, tokens, axis=0), segments, sequences)

    def decode(
        self, tokens: Int[Array, "batch length"], *context: Any
    ) -> tuple[Hidden, Cache | None]:
        """Embeds the tokens; the other arguments are those of `Decoder`."""
        return self.decoder(jnp.take(self.embedding, tokens, axis=0), *context)

    @nn.nowrap
    def empty_cache(self, batch: int, length: int) -> Cache:
        sizes = self.architecture
        shape = sizes.decoder_layers, batch, sizes.heads, length, sizes.head_size
        return Cache(*jnp.zeros((2, *shape), self.compute.dtype))

    @nn.nowrap
    def random_params(self, key: PRNGKeyArray) -> Params:
        return self.init(key, *jnp.ones((4, 1, 1), int))["params"]
