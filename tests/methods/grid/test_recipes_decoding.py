from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from set_jax import experiment
from set_jax.data import datasets
from set_jax.methods.cells import CELL_STATES
from set_jax.methods.grid import risk, tracks
from set_jax.methods.grid.decoding import FLOOR, Evidence, Lattice, Weighting
from set_jax.methods.grid.layout import Layout
from set_jax.methods.grid.places import NO_PLACE, Places, learn_labels
from set_jax.procedure import RECIPES, Grid, Procedure, Track
from set_jax.scoring.report import headline_f1
from set_jax.t5.pretrained import Pretrained

PRIOR, IDLE, USE, MOVE, CREATE = range(5)


def brute_force(evidence):
    """The probability of each history in which a step leaves an ingredient or puts it somewhere."""
    shares = evidence.probabilities + FLOOR
    logs = np.log(shares / shares.sum(1, keepdims=True))
    scores = {}
    for choices in product(range(NO_PLACE, logs.shape[1]), repeat=len(logs)):
        place, score, history = NO_PLACE, 0.0, []
        for cell, choice in enumerate(choices):
            if choice == NO_PLACE:
                state = PRIOR if place == NO_PLACE else IDLE
            else:
                state = CREATE if place == NO_PLACE else USE if choice == place else MOVE
                state, place = state if cell else IDLE, choice
            score += evidence.states[cell, state]
            if cell and state in (IDLE, USE):
                score += 0.3 * (logs[cell, place] - logs[cell].max())
            elif state != PRIOR:
                score += logs[cell, place]
            history.append((state, place))
        scores[tuple(history)] = np.exp(score)
    return {history: score / sum(scores.values()) for history, score in scores.items()}


@given(st.integers(0, 10_000), st.integers(1, 3), st.integers(1, 3))
def test_both_decodings_equal_brute_force(seed, steps, places):
    random = np.random.default_rng(seed)
    states = np.log(random.dirichlet(np.ones(5), steps + 1))
    numbers = np.tile(np.arange(places), (steps + 1, 1))
    evidence = Evidence(states, numbers, random.dirichlet(np.ones(places), steps + 1))
    lattice, expected = Lattice(evidence, Weighting(), RECIPES), brute_force(evidence)

    def history(path):
        return tuple(zip(lattice.states[path], lattice.places[path], strict=True))

    def changes(history):
        return {(t, place) for t, (state, place) in enumerate(history) if state in (MOVE, CREATE)}

    worth = np.full((steps + 1, places), -1 / 3)
    for each, probability in expected.items():
        for change in changes(each):
            worth[change] += probability

    def gain(history):
        return sum(worth[change] for change in changes(history))

    assert history(lattice.best_path()) == max(expected, key=expected.get)
    chosen = history(risk.likely_changes(lattice))
    assert chosen in expected
    assert gain(chosen) == pytest.approx(max(map(gain, expected)), abs=1e-4)


def test_cells_tell_use_from_movement():
    states = ("outside", "exist", "exist", "exist", "outside")
    track = Track("egg", states, ("-", "-", "?", "pan", "pan", "pan"))
    assert CELL_STATES[RECIPES].of(track) == [PRIOR, PRIOR, CREATE, MOVE, USE, IDLE]


def test_a_label_keeps_its_spelling():
    procedure = Procedure("1", ("Fill the Pans.", "Chill."), ("egg",))
    track = Track("egg", ("exist", "exist"), ("-", "pan", "fridge"))
    labels = learn_labels([Grid(procedure, (track,), RECIPES)])
    assert labels == ["?", "fridge", "pan"]
    places = Places(procedure, labels, RECIPES)
    assert [places.place(n, 1) for n in (1, 2)] == [("fridge", None), ("pan", (1, 9, 13))]


@pytest.mark.usefixtures("propara_data")
def test_gold_answers_score_at_least_98():
    vocabulary = Pretrained("google-t5/t5-small").vocabulary()
    labels = learn_labels(datasets.load("recipes", "train"))
    gold, settings = datasets.load("recipes", "dev"), experiment.load(["recipes_grid_tiny.gin"])
    predicted = {kind: [] for kind in tracks.KINDS}
    for grid in gold:
        layout, evidence = Layout(grid.procedure, labels, vocabulary, settings, RECIPES), []
        for example in layout.passes(grid.tracks):
            cells, shape = example.features["cells"], (-1, len(grid.procedure.steps) + 1)
            states, places = (cells[name].reshape(shape) for name in ("states", "places"))
            for own_states, own in zip(states, places[..., None], strict=True):
                certain = np.where(np.eye(5)[own_states], 0, -50.0)
                evidence.append(Evidence(certain, own.clip(0), np.ones(own.shape)))
        for kind, grids in predicted.items():
            grids.append(tracks.decode(layout.places, evidence, kind, Weighting()))
    scores = [headline_f1(gold, grids) for grids in predicted.values()]
    assert min(scores) >= 0.98
