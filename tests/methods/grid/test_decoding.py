from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from set_jax.methods.grid import risk, tracks
from set_jax.methods.grid.decoding import FLOOR, Evidence, Lattice, Weighting
from set_jax.methods.grid.places import NO_PLACE, Places
from set_jax.procedure import PROPARA, Procedure
from set_jax.scoring.document import document_f1, precision_and_recall
from set_jax.scoring.summary import Move

PLAIN = Weighting(temperature=1.0, place_temperature=1.0, stay_weight=0.3)
seeds = st.integers(0, 10_000)


def random_evidence(random, steps, places, sharpness=1.0):
    states = sharpness * random.normal(size=(steps + 1, 6))
    states -= np.logaddexp.reduce(states, axis=1, keepdims=True)
    numbers = np.tile(np.arange(places), (steps + 1, 1))
    return Evidence(states, numbers, random.dirichlet(np.ones(places), steps + 1))


def brute_force(evidence):
    """The probability of every sequence of places, scored from the states that it implies."""
    shares = evidence.probabilities + FLOOR
    logs = np.log(shares / shares.sum(1, keepdims=True))
    scores = {}
    for places in product(range(NO_PLACE, logs.shape[1]), repeat=len(logs)):
        names = ["-" if place == NO_PLACE else str(place) for place in places]
        states = ["prior" if names[0] == "-" else "exist", *PROPARA.states_of(names)]
        score = 0.0
        for cell, (state, place) in enumerate(zip(states, places, strict=True)):
            score += evidence.states[cell, PROPARA.states.index(state)]
            if cell and state == "exist":
                score += 0.3 * (logs[cell, place] - logs[cell].max())
            elif place != NO_PLACE:
                score += logs[cell, place]
        scores[places] = np.exp(score)
    return {places: score / sum(scores.values()) for places, score in scores.items()}


@given(seeds, st.integers(1, 3), st.integers(1, 3))
def test_the_best_path_and_each_cells_probability_equal_brute_force(seed, steps, places):
    evidence = random_evidence(np.random.default_rng(seed), steps, places)
    lattice, expected = Lattice(evidence, PLAIN), brute_force(evidence)
    assert tuple(lattice.places[lattice.best_path()]) == max(expected, key=expected.get)
    posteriors = lattice.chain.posteriors(lattice.emissions)
    for cell, place in product(range(steps + 1), range(NO_PLACE, places)):
        share = sum(p for sequence, p in expected.items() if sequence[cell] == place)
        assert posteriors[cell, lattice.places == place].sum() == pytest.approx(share, abs=1e-6)


def test_samples_follow_the_probabilities():
    random = np.random.default_rng(0)
    evidence = random_evidence(random, 2, 2)
    lattice = Lattice(evidence, PLAIN)
    drawn = lattice.places[lattice.chain.sample(lattice.emissions, 40_000, random)]
    for places, probability in brute_force(evidence).items():
        assert (drawn == places).all(1).mean() == pytest.approx(probability, abs=0.008)


def decoded(evidence, kind):
    steps = ("Pour it from the pot into a pan or a jar.",) * (len(evidence[0].states) - 1)
    procedure = Procedure("1", steps, tuple(f"thing {n}" for n in range(len(evidence))))
    return tracks.decode(Places(procedure, ["?", "air"]), evidence, kind, PLAIN)


@given(seeds, st.integers(1, 6), st.sampled_from([1, 3, 12]), st.sampled_from(tracks.KINDS))
def test_any_evidence_gives_a_valid_grid(seed, steps, entities, kind):
    random = np.random.default_rng(seed)
    evidence = [random_evidence(random, steps, 12, sharpness=20) for _ in range(entities)]
    grid = decoded(evidence, kind)
    for track in grid.tracks:
        assert track.states == PROPARA.states_of(track.locations)
        assert all(after in PROPARA.successors[state] for state, after in pairwise(track.states))
        assert all(0 <= confidence <= 1 + 1e-9 for confidence in track.confidences)
        for location, span in zip(track.locations, track.spans, strict=True):
            words = span and grid.procedure.steps[span.step - 1][span.start : span.end]
            assert location == words or (span is None and location in ("-", "?", "air"))


def test_least_risk_scores_better_than_likeliest_when_the_model_is_right_about_its_doubts():
    random = np.random.default_rng(1)
    gold, predicted = [], {kind: [] for kind in tracks.KINDS}
    for number in range(60):
        evidence = [random_evidence(random, 4, 3) for _ in range(2)]
        drawn = []
        for lattice in (Lattice(each, PLAIN) for each in evidence):
            (path,) = lattice.chain.sample(lattice.emissions, 1, random)
            certain = np.where(np.eye(6)[lattice.states[path]], 0, -50.0)
            places = lattice.places[path, None]
            drawn.append(Evidence(certain, places.clip(0), 1.0 * (places != NO_PLACE)))
        for rows, grid in [
            (gold, decoded(drawn, "likeliest")),
            *((predicted[kind], decoded(evidence, kind)) for kind in tracks.KINDS),
        ]:
            rows += [row._replace(paragraph=str(number)) for row in grid.rows()]
    assert document_f1(gold, predicted["risk"]) > document_f1(gold, predicted["likeliest"])


def test_members_are_averaged():
    states = np.log([[0.9, 0.02, 0.02, 0.02, 0.02, 0.02], [0.02, 0.02, 0.02, 0.02, 0.9, 0.02]])
    first = Evidence(states, np.array([[0, 1], [0, 1]]), np.array([[1, 0], [0.6, 0.4]]))
    second = Evidence(states, np.array([[0, 1], [2, 1]]), np.array([[1, 0], [0.6, 0.4]]))
    lattices = [Lattice(e, PLAIN) for e in (first, second, Evidence.average([first, second]))]
    assert [each.places[each.best_path()[1]] for each in lattices] == [0, 2, 1]


moves = st.builds(Move, *[st.sampled_from("ab")] * 3, st.integers(1, 2))
answers = st.lists(moves, max_size=3, unique=True).map(tuple)


@given(st.lists(answers, min_size=1, max_size=6), answers)
def test_the_expected_score_is_the_mean_of_the_official_ones(golds, answer):
    expected = np.mean([precision_and_recall(gold, answer) for gold in golds])
    assert risk.Expectation(golds).of(answer) == pytest.approx(expected)


def salt_locations(states, places, **kinds):
    """One entity's locations, from certain states and each cell's first and second choice."""
    procedure = Procedure("1", ("Salt in a jar.", "Mix it in a bowl."), ("salt",), **kinds)
    numbers = Places(procedure, ["?"])
    certain = np.where(np.eye(6)[[PROPARA.states.index(state) for state in states]], 0, -9.0)
    options = np.array([[numbers.number(place) for place in cell] for cell in places])
    evidence = Evidence(certain, options, np.tile([0.999, 0.001], (3, 1)))
    return tracks.decode(numbers, [evidence], "likeliest", Weighting()).tracks[0].locations


def test_an_entity_is_in_neither_itself_nor_a_pronoun():
    places = [("salt", "jar"), ("salt", "jar"), ("it", "bowl")]
    assert salt_locations(["exist", "exist", "move"], places) == ("jar", "jar", "bowl")
    assert salt_locations(["exist"] * 3, [("salt", "it")] * 3) == ("?", "?", "?")


def test_a_run_whose_second_word_is_an_article_is_no_place():
    assert salt_locations(["exist"] * 3, [("in a jar", "jar")] * 3) == ("jar",) * 3


def test_supplies_last_and_keep_their_last_known_place():
    states, places = ["prior", "create", "destroy"], [("?", "jar"), ("jar", "?"), ("bowl", "?")]
    assert salt_locations(states, places) == ("-", "jar", "-")
    assert salt_locations(states, places, are_supplies=True) == ("?", "jar", "bowl")
    vague = [*places[:2], ("?", "jar")]
    assert salt_locations(states, vague, are_supplies=True) == ("?", "jar", "jar")
