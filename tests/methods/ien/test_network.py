"""The cell, the recurrences and the CRF, against plain transcriptions and brute force."""

from functools import cache
from itertools import pairwise, product

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, log_softmax, logsumexp, softmax

from set_jax.methods.ien import cell, loss, recurrence
from set_jax.methods.ien.network import Network
from set_jax.methods.ien.paragraphs import Shape, paragraph_of, stack
from set_jax.methods.ien.reading import Reading
from set_jax.procedure import Procedure
from set_jax.t5.config import Compute

KINDS = ("ien", "parallel", "no_l2e", "ncet")
SIZE, WIDTH = 8, 6
STEPS = ("Roots absorb water from the soil.", "A green leaf.", "The water becomes sugar and gas.")
ENTITIES = ("water", "sugar", "gas; oxygen")
READING = Reading(Procedure("plant", STEPS, ENTITIES), ("-", "?"))
VECTORS = np.random.default_rng(0).standard_normal((len(READING.words), WIDTH), np.float32)
PARAGRAPH = paragraph_of(READING, ENTITIES, VECTORS)
SHAPE = Shape.of(PARAGRAPH)
PADDED = Shape(*(size + 3 for size in SHAPE))


@cache
def network_and_params(kind):
    network = Network(kind, SIZE, 4, 2, Compute("float32"))
    shapes = jax.eval_shape(network.init, jax.random.key(0), stack([PARAGRAPH], SHAPE, 1))
    random = np.random.default_rng(1)
    params = jax.tree.map(lambda a: random.uniform(-0.6, 0.6, a.shape).astype("f4"), shapes)
    return network, jax.jit(network.apply), params


def scores_of(kind, *paragraphs):
    _, apply, params = network_and_params(kind)
    scores = jax.device_get(apply(params, stack(paragraphs, PADDED, 2)))
    return scores.unpadded(len(paragraphs) - 1, Shape.of(paragraphs[-1]))


class Transcription:
    """The equations, one direction, sentence and attention head at a time, with no padding."""

    def __init__(self, kind):
        self.kind, self.p = kind, network_and_params(kind)[2]["params"]
        words = np.hstack([VECTORS, np.array(READING.verbs)[:, None]])
        kernels = np.concatenate([self.p["word_inputs"], self.p["verb_flag"][:, 0]], axis=1)
        gates = [words @ kernels[d] + self.vector("word_bias", d) for d in (0, 1)]
        self.u = self.both_ways(lambda d, order: self.lstm("word_lstm", d, gates[d][order]))

    def vector(self, name, d):
        return self.p[name].reshape(2, -1)[d]

    def both_ways(self, run):
        forward, backward = slice(None), slice(None, None, -1)
        return np.concatenate([run(0, forward), run(1, backward)[backward]], axis=-1)

    def lstm(self, name, d, from_inputs):
        (h, c), outputs = self.p[f"{name}_start"][:, d], []
        for x in from_inputs:
            i, f, g, o = np.split(x + h @ self.p[name][d], 4, axis=-1)
            c = expit(f) * c + expit(i) * np.tanh(g)
            outputs.append(h := expit(o) * np.tanh(c))
        return np.array(outputs)

    def inputs(self, slots):
        x = np.zeros((len(STEPS) + 1, len(slots), 4 * SIZE))
        for slot, mentions in enumerate(slots):
            for t, words in mentions.items():
                x[t, slot, : 2 * SIZE] = self.u[words].mean(0)
                pairs = zip(READING.words, READING.verbs, strict=True)
                if any(verbs := [verb and word.span.step == t for word, verb in pairs]):
                    x[t, slot, 2 * SIZE :] = self.u[verbs].mean(0)
        return x

    def bias(self, name, d, slots):
        bias = np.tile(self.vector(f"{name}_bias", d), (slots, 1))
        if f"{name}_labels" in self.p:
            bias[:2] += self.p[f"{name}_labels"][d, 0]
        return bias

    def projected(self, name, d, x):
        return x @ self.p[name][d] + self.bias(name, d, x.shape[1])

    def norm(self, x, gain, bias):
        centred = x - x.mean(-1, keepdims=True)
        return centred / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * (1 + gain) + bias

    def gate(self, kind, d, slots, x):
        """z, and [r * slots; x] through the attention's projections."""
        own = np.hstack([self.p[f"{kind}_gates"][d], self.p[f"{kind}_read"][d]])
        kernel = np.vstack([own, self.p[f"{kind}_inputs"][d]])
        bias = self.bias(f"{kind}_inputs", d, len(x))
        z, r = np.split(expit(np.hstack([slots, x]) @ kernel + bias)[:, : 2 * SIZE], 2, axis=1)
        return z, (np.hstack([r * slots, x]) @ kernel + bias)[:, 2 * SIZE :]

    def dense(self, name, d, x):
        return x @ self.p[name][d] + self.vector(f"{name}_bias", d)

    def attend(self, kind, d, q, k, v):
        heads = np.split(np.arange(SIZE), cell.HEADS)
        weights = [softmax(q[:, h] @ k[:, h].T / np.sqrt(len(h)), axis=1) for h in heads]
        x = q + np.hstack([w @ v[:, h] for w, h in zip(weights, heads, strict=True)])
        first, second = (
            [self.vector(f"{kind}_{norm}_{role}", d) for role in ("gain", "bias")]
            for norm in ("first", "second")
        )
        x = self.norm(x, *first)
        x = x + self.dense(f"{kind}_narrow", d, np.tanh(self.dense(f"{kind}_widen", d, x)))
        return np.tanh(self.dense(f"{kind}_write", d, self.norm(x, *second))), np.mean(weights, 0)

    def cell(self, d, xs, ys):
        e, loc, rows = np.zeros((xs.shape[1], SIZE)), np.zeros((ys.shape[1], SIZE)), []
        for x, y in zip(xs, ys, strict=True):
            z, read = self.gate("entity", d, e, x)
            q, k, v, *before = np.split(read, read.shape[1] // SIZE, axis=1)
            new, among = self.attend("entity", d, q, k, v)
            e, towards = (1 - z) * e + z * new, None
            if self.kind != "no_l2e":
                seen = before or np.split(self.dense("entity_show", d, e), 2, axis=1)
                z, q = self.gate("location", d, loc, y)
                new, towards = self.attend("location", d, q, *seen)
                loc = (1 - z) * loc + z * new
            rows.append((e, loc, among, towards))
        return [np.array(column) for column in zip(*rows, strict=True)]

    def linear(self, name, x):
        return x @ self.p[name][0] + self.p[f"{name}_bias"]

    def head(self, name, x):
        gain, bias = self.p[f"{name}_gain"], self.p[f"{name}_bias"]
        return np.maximum(self.norm(self.linear(f"{name}_head", x), gain, bias), 0)

    def scores(self):
        xs = self.inputs([READING.entity_mentions(name) for name in ENTITIES])
        ys, attention = self.inputs(READING.candidates), [None, None]
        if self.kind == "ncet":
            e = self.both_ways(
                lambda d, o: self.lstm("action_lstm", d, self.projected("entity_inputs", d, xs[o]))
            )
        else:
            e = self.both_ways(lambda d, o: self.cell(d, xs[o], ys[o])[0])
            attention = self.cell(0, xs, ys)[2:]
        if self.kind in ("ien", "parallel"):
            loc = self.both_ways(lambda d, o: self.cell(d, xs[o], ys[o])[1])
            places = self.head("seeker", e) @ self.head("place", loc).swapaxes(1, 2) / SIZE**0.5
        else:

            def pairs(d, order):
                entities = self.projected("pair_entities", d, xs[order, :, : 2 * SIZE])
                candidates = self.projected("pair_candidates", d, ys[order, :, : 2 * SIZE])
                return self.lstm("pair_lstm", d, entities[:, :, None] + candidates[:, None])

            places = self.linear("pair_score", self.head("pair", self.both_ways(pairs)))[..., 0]
        return self.linear("emissions", self.head("action", e)), log_softmax(places, -1), *attention


@pytest.mark.parametrize("kind", KINDS)
def test_the_padded_network_equals_a_transcription_of_the_equations(kind):
    other = Reading(Procedure("other", ("Rain falls.",), ("rain",)), ("-", "?"))
    scores = scores_of(kind, paragraph_of(other, ["rain"], VECTORS[:3]), PARAGRAPH)
    own = scores.actions, scores.places, scores.entity_attention, scores.location_attention
    compared = 0
    for ours, plain in zip(own, Transcription(kind).scores(), strict=True):
        if ours is not None:
            np.testing.assert_allclose(ours, plain, atol=2e-4)
            compared += 1
    assert compared == {"ncet": 2, "no_l2e": 3}.get(kind, 4)


@pytest.mark.parametrize("kind", KINDS)
def test_the_order_of_the_entities_changes_nothing(kind):
    order = [2, 0, 1]
    plain = scores_of(kind, PARAGRAPH)
    shuffled = scores_of(kind, paragraph_of(READING, [ENTITIES[i] for i in order], VECTORS))
    np.testing.assert_allclose(shuffled.actions, plain.actions[:, order], atol=1e-5)
    np.testing.assert_allclose(shuffled.places, plain.places[:, order], atol=1e-5)


def test_weights_stored_in_bfloat16_give_nearly_the_same_scores():
    network, _, params = network_and_params("no_l2e")
    stored = jax.tree.map(lambda a: a.astype("bfloat16") if a.ndim > 1 else a, params)
    apply = jax.jit(network.clone(compute=Compute("bfloat16")).apply)
    scores, wanted = apply(stored, stack([PARAGRAPH], SHAPE, 1)), scores_of("no_l2e", PARAGRAPH)
    np.testing.assert_allclose(scores.actions[0], wanted.actions, atol=0.1)
    np.testing.assert_allclose(scores.places[0], wanted.places, atol=0.1)


@pytest.mark.parametrize(("parallel", "sees"), [(False, True), (True, False)])
def test_only_sequential_locations_see_the_updated_entities(parallel, sees):
    random = np.random.default_rng(0)
    params = network_and_params("parallel" if parallel else "ien")[2]["params"]
    vectors = {
        name.removesuffix("_bias") if name.removesuffix("_bias") in params else name: value.reshape(
            2, 1, 1, -1
        )
        for name, value in params.items()
        if name.startswith(("entity", "location")) and value.ndim == 1
    }
    memory = cell.Memory(*random.standard_normal((2, 2, 1, 3, SIZE)))
    parts = (random.standard_normal((2, 1, 3, n * SIZE)) for n in (7 if parallel else 5, 3))
    sentence = cell.Sentence(*parts, None)

    def step(scale):
        def multiply(name, inputs):
            kernel = params[name] * (scale if name == "entity_write" else 1)
            return recurrence.multiply(inputs, kernel, "float32")

        return cell.Cell(parallel, 0)(multiply, (vectors, np.ones((1, 3), bool)), memory, sentence)

    (first, _), (second, _) = (jax.jit(step)(scale) for scale in (1.0, -1.0))
    assert not np.allclose(first.entities, second.entities)
    assert np.array_equal(first.locations, second.locations) != sees


def test_the_recurrence_has_the_gradient_of_a_plain_loop():
    random = np.random.default_rng(0)
    kernel, state, gates = (
        random.standard_normal(shape, np.float32)
        for shape in ((2, 3, 12), (2, 2, 3), (4, 2, 2, 12))
    )
    lengths = np.array([4, 2])

    def ours(kernel, state, gates):
        inputs = (recurrence.turn_second(gates, lengths),)
        kernels = {"gates": kernel}
        return recurrence.scan(cell.lstm_step, "float32", kernels, None, (state, state), inputs)

    def plain(kernel, state, gates):
        gates = gates.at[:, 1, 0].set(gates[::-1, 1, 0]).at[:2, 1, 1].set(gates[1::-1, 1, 1])
        carry, outputs = (state, state), []
        for own in gates:
            carry, output = cell.lstm_step(lambda _, h: h @ kernel, None, carry, (own,))
            outputs.append(output)
        return jnp.stack(outputs)

    weights = random.standard_normal((4, 2, 2, 3))
    found, wanted = (
        jax.jit(jax.grad(lambda *a, f=f: (f(*a) * weights).sum(), (0, 1, 2)))(kernel, state, gates)
        for f in (ours, plain)
    )
    for own, other in zip(found, wanted, strict=True):
        np.testing.assert_allclose(own, other, atol=1e-5)


CHAIN_LOSS = jax.jit(loss.chain_loss)


@given(st.integers(0, 2**32 - 1), st.integers(1, 5))
def test_the_crf_equals_brute_force(seed, steps):
    random = np.random.default_rng(seed)
    transitions, emissions = random.normal(0, 2, (4, 4)), random.normal(0, 2, (5, 3))
    gold = random.integers(0, 3, 5)

    def score(path):
        moves = sum(transitions[pair] for pair in pairwise([-1, *path, -1]))
        return moves + emissions[range(steps), path].sum()

    partition = logsumexp([score(path) for path in product(range(3), repeat=steps)])
    found = CHAIN_LOSS(transitions, emissions, gold, np.arange(5) < steps)
    assert found == pytest.approx(partition - score(gold[:steps]), abs=1e-4)


def test_padding_and_empty_rows_leave_the_loss_alone():
    network, _, variables = network_and_params("ien")
    random = np.random.default_rng(0)
    actions, places = random.integers(0, 4, (2, SHAPE.positions, SHAPE.entities), np.int32)
    paragraph = PARAGRAPH._replace(actions=actions, places=places)
    params, own = {"network": variables["params"]}, jax.jit(loss.Loss(network))
    total, count = own(params, stack([paragraph], PADDED, 2), jax.random.key(0))
    scores = scores_of("ien", paragraph)
    wanted = -np.take_along_axis(scores.places, places[..., None], -1).mean(0).sum()
    for entity in range(SHAPE.entities):
        steps = scores.actions[1:, entity], actions[1:, entity], np.ones(len(STEPS), bool)
        wanted += CHAIN_LOSS(scores.transitions, *steps)
    assert (float(total), float(count)) == pytest.approx((float(wanted), 1), rel=1e-5)
