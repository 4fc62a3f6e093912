"""Candidates, mentions, word vectors, batches and decoding."""

from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from set_jax.data import datasets
from set_jax.errors import InputError
from set_jax.methods.ien import batches, decoding, vectors
from set_jax.methods.ien.paragraphs import paragraph_of
from set_jax.methods.ien.reading import Reading, candidate_recall, gold_locations, learn_labels
from set_jax.procedure import PROPARA, RECIPES, Grid, Procedure
from set_jax.scoring.report import headline_f1

LABELS = ("-", "?")
SEEDS = st.integers(0, 2**32 - 1)


def read(*steps):
    return Reading(Procedure("p", steps, ("it",)), LABELS)


def candidates(reading):
    return [reading.place(number, 1).text for number in range(len(reading.candidates))]


@pytest.mark.parametrize(
    ("step", "verbs"),
    [
        ("Roots absorb water.", ["absorb"]),
        ("The food moves to the small intestine.", ["moves"]),
        ("Heat the griddle.", ["heat"]),
        ("Drain.", ["drain"]),
        ("And into the bronchial tissue.", []),
    ],
)
def test_verbs_are_found_where_the_tagger_sees_nouns(step, verbs):
    reading = read(step)
    assert [w.text for w, verb in zip(reading.words, reading.verbs, strict=True) if verb] == verbs


def test_candidates_are_last_nouns_and_their_phrases_in_any_inflection():
    reading = read("It enters the Small Intestine.", "It is in roots - or a root?")
    assert candidates(reading) == ["-", "?", "Intestine", "Small Intestine", "roots"]
    assert reading.candidates == [{}, {}, {1: range(4, 5)}, {1: range(3, 5)}, {2: range(9, 10)}]
    assert [*map(reading.number, ["the small intestine", "root", "?", "moon"])] == [3, 4, 1, None]


def test_a_step_mentions_an_entity_by_its_longest_alias():
    reading = read("Gas, or natural gas, burns.", "It is natural", "Gas rises.")
    assert reading.entity_mentions("gas; natural gas") == {1: range(3, 5), 3: range(11, 12)}


def test_most_training_locations_are_candidates(propara_data):
    assert candidate_recall(datasets.load("propara", "train"), LABELS) > 0.85


@pytest.mark.parametrize(("dataset", "least"), [("propara", 0.96), ("recipes", 0.97)])
def test_gold_scores_decode_to_the_gold(propara_data, dataset, least):
    gold = datasets.load(dataset, "dev")
    labels, decoded = learn_labels(gold), []
    for grid in gold:
        reading, tracks = Reading(grid.procedure, labels, gold_locations(grid)), []
        for track in grid.tracks:
            actions = 9 * np.eye(4)[decoding.gold_actions(track, grid.scheme)[1:]]
            places = np.eye(len(reading.candidates))[[*map(reading.number, track.locations)]]
            own = reading, grid.scheme, np.zeros((5, 5)), track.name, actions, places
            tracks.append(decoding.decode(*own))
        decoded.append(Grid(grid.procedure, tuple(tracks), grid.scheme))
    assert headline_f1(gold, decoded) > least


def decode_random(seed, steps, scheme):
    random, reading = np.random.default_rng(seed), read(*["It is in a jar or a box."] * steps)
    transitions, emissions = random.normal(0, 2, (5, 5)), random.normal(0, 2, (steps, 4))
    places = random.normal(0, 1, (steps + 1, len(reading.candidates)))
    track = decoding.decode(reading, scheme, transitions, "it", emissions, places)
    return Grid(reading.procedure, (track,), scheme), transitions, emissions


@given(SEEDS, st.integers(1, 5))
def test_the_best_path_is_the_best_legal_one_by_brute_force(seed, steps):
    grid, transitions, emissions = decode_random(seed, steps, PROPARA)

    def is_legal(path):  # Only a creation may follow a destruction, and nothing else precede one.
        events = [decoding.ACTIONS[action] for action in path if action]
        return all((a == "destroy") == (b == "create") for a, b in pairwise(events))

    def score(path):
        moves = sum(transitions[pair] for pair in pairwise([-1, *path, -1]))
        return moves + emissions[range(steps), path].sum()

    best = max(filter(is_legal, product(range(4), repeat=steps)), key=score)
    assert [row.action.lower() for row in grid.rows()] == [decoding.ACTIONS[a] for a in best]
    assert all(r.before != r.after or r.after == "?" for r in grid.rows() if r.action == "MOVE")
    assert all(0 < confidence <= 1 + 1e-9 for confidence in grid.tracks[0].confidences)


@given(SEEDS, st.integers(1, 6))
def test_an_ingredient_moves_only_where_it_takes_part(seed, steps):
    (track,) = decode_random(seed, steps, RECIPES)[0].tracks
    for state, (before, after) in zip(track.states, pairwise(track.locations), strict=True):
        assert after != "-" if state == "exist" else after == before


def test_an_ingredient_goes_where_each_use_puts_it_though_no_action_is_a_move():
    reading = read(*["It is in a jar or a box."] * 6)
    actions = 9 * np.eye(4)[[0, 2, 3, 3, 0, 3]]  # Idle, first used, used, used, idle, used.
    likeliest = ["-", "box", "?", "jar", "?", "box", "box"]
    places = np.eye(len(reading.candidates))[[*map(reading.number, likeliest)]]
    track = decoding.decode(reading, RECIPES, np.zeros((5, 5)), "it", actions, places)
    assert track.locations == ("-", "-", "?", "jar", "jar", "jar", "box")


@given(SEEDS, st.integers(1, 4))
def test_an_epoch_takes_each_paragraph_once_in_few_shapes(seed, batch_size):
    readings = [read(*["It is in a jar."] * (1 + number % 9)) for number in range(23)]
    paragraphs = [
        paragraph_of(each, ["it"], np.full((len(each.words), 1), number))
        for number, each in enumerate(readings, 1)
    ]
    order = batches.Batches(paragraphs, lambda shape: shape.words, batch_size, seed, 2)
    seen, shapes, step = [], set(), order.steps_per_epoch
    while step < 2 * order.steps_per_epoch:
        alike = order.alike(range(step, 2 * order.steps_per_epoch))
        (shape,) = {batch.vectors.shape for batch in alike}
        seen += [number for batch in alike for number in batch.vectors[:, 0, 0] if number]
        shapes.add(shape)
        step += len(alike)
    assert sorted(seen) == [*range(1, 24)]
    assert len(shapes) <= batches.SHAPES


@pytest.mark.parametrize(
    "text",
    ["2 2\njar 3 0\n7 0 4\n", "\ufeff2 2\r\njar 3 0 \r\n\r\n7 0 4 \r\n", "jar\t3\t0\n7\t0\t4"],
)
def test_a_vec_file_gives_its_words_and_a_unit_mean(tmp_path, text):
    (tmp_path / "v.vec").write_bytes(text.encode())
    words, table = vectors.read_vec(tmp_path / "v.vec")
    assert words == ["jar", "7"]
    np.testing.assert_allclose(table, [[3, 0], [0, 4], [0.6, 0.8]])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"2 2\njar 3 0\nbox 1\n", r"v.vec:3: expected a word and then 2 finite"),
        (b"jar 3 zero\n", r"v.vec:1: expected a word and then numbers"),
        (b"jar 3 nan\n", r"v.vec:1: .* finite"),
        (b"", "holds no word vectors"),
        (b"\xba\x16\x4f\x2f", "cannot be read as word vectors"),
    ],
)
def test_a_bad_vec_file_is_refused(tmp_path, content, cause):
    (tmp_path / "v.vec").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        vectors.read_vec(tmp_path / "v.vec")
