from dataclasses import replace

import numpy as np
import pytest
from grid_strategies import grid_of
from hypothesis import given
from hypothesis import strategies as st

from set_jax import InputError, Procedure, experiment
from set_jax.data import propara
from set_jax.methods.grid import tracks
from set_jax.methods.grid.decoding import Evidence, Weighting
from set_jax.methods.grid.layout import Layout
from set_jax.methods.grid.places import NO_PLACE, Places, learn_labels
from set_jax.methods.set.examples import Questions
from set_jax.scoring.document import document_f1
from set_jax.t5.pretrained import Pretrained

RAIN = grid_of(
    ["Rain falls on the Soil.", "The plant's roots take up water."],
    {"water; rain": ["?", "soil", "plant 's root"], "sap": ["-", "-", "xylem"]},
)


@pytest.fixture(scope="module")
def vocabulary():
    return Pretrained("google-t5/t5-small").vocabulary()


def settings(**changes):
    return experiment.load(["propara_grid_base.gin"], changes)


def test_each_step_is_followed_by_a_slot_for_each_entity(vocabulary):
    layout = Layout(RAIN.procedure, ["?"], vocabulary, settings())
    (example,) = layout.passes(RAIN.tracks)
    pieces = [
        ("at the start: water or rain in", 32099),
        ("sap in", 32099),
        ("step 1: rain falls on the soil .", 32097, 32099),
        ("step 2: the plant's roots take up water .", 32097, 32099),
    ]
    source, cells, words = (example.features[axis] for axis in ("source", "cells", "words"))
    tokens = source["tokens"]
    expected = [token for text, *slots in pieces for token in (*vocabulary.encode(text), *slots)]
    assert tokens.tolist() == [*expected, 1]
    slots, introductions, named, next_named = cells["positions"].T
    assert sorted(slots) == np.flatnonzero(tokens > 32000).tolist()
    names = [vocabulary.decode(name) for name in source["names"][slots]]
    assert names == ["", "rain", "water", "", "sap", "sap"]
    assert np.count_nonzero(source["names"].any(1)) == 4

    def read_at(positions):
        return [vocabulary.decode(tokens[at : at + 1]) for at in positions]

    assert (
        read_at(introductions)
        == ["rain"] * 3 + [vocabulary.decode(vocabulary.encode("sap")[-1:])] * 3
    )
    assert read_at(named) == ["", "rain", "water", "", "", ""]
    assert read_at(next_named) == ["rain", "water", "", "", "", ""]
    assert cells["states"].tolist() == [2, 3, 3, 0, 0, 4]
    places = [layout.places.place(n, 1).text if n != NO_PLACE else None for n in cells["places"]]
    assert places == ["?", "Soil", "plant's roots", None, None, None]
    read = [vocabulary.decode(tokens[first : last + 1]) for first, last in words["positions"]]
    assert " ".join(read) == "rain falls on the soil . the plant's roots take up water ."


def test_runs_that_differ_in_inflection_are_one_place_and_come_back_as_written():
    procedure = Procedure(
        "1", ("Fill the jalapeño jars.", "Wait.", "Shake a Jalapeño jar, ½ full.")
    )
    places = Places(procedure, ["?"])
    number = places.number("the jalapeño jar")
    assert [places.place(number, step).text for step in (0, 3)] == ["jalapeño jars", "Jalapeño jar"]
    assert places.place(places.number("½ full"), 3).text == "½ full"
    assert [places.number(each) for each in ("jars. wait", "jar,", "-")] == [NO_PLACE] * 3


def test_labels_are_locations_that_three_procedures_do_not_name():
    def unnamed(location):
        return grid_of(["Mix it in a pan."], {"it": ["pan", location], "too": ["?", location]})

    grids = [unnamed(name) for name in ("bowl", "bowls", "bowl", "oven", "oven", *["pan"] * 3)]
    assert learn_labels(grids) == ["?", "bowl"]


@given(st.integers(1, 30), st.integers(1, 8), st.none() | st.integers(1, 4), st.integers(0, 99))
def test_passes_hold_each_entity_once_within_the_limits(vocabulary, count, steps, most, seed):
    names = tuple(f"e{n}; {'long ' * (n % 4)}name{n}" for n in range(count))
    procedure = Procedure("1", ("Stir long long long name3 well.",) * steps, names)
    layout = Layout(
        procedure, ["?"], vocabulary, settings(ENTITIES_PER_PASS=most, INPUT_LENGTH=300)
    )
    passes = list(layout.passes(random=np.random.default_rng(seed)))
    sizes = [example.length("cells") // (steps + 1) for example in passes]
    assert sum(sizes) == count
    assert max(sizes) <= (most or count)
    assert max(example.length() for example in passes) <= 300
    assert len(passes) == len(list(layout.passes()))


def test_a_procedure_is_refused_just_past_the_limit(vocabulary):
    procedure = replace(RAIN.procedure, entities=("sap",))
    (example,) = Layout(procedure, ["?"], vocabulary, settings()).passes()
    Layout(procedure, ["?"], vocabulary, settings(INPUT_LENGTH=example.length()))
    with pytest.raises(InputError, match=f"too long .* {example.length()} tokens"):
        Layout(procedure, ["?"], vocabulary, settings(INPUT_LENGTH=example.length() - 1))


@pytest.mark.parametrize("split", ["dev", "test"])
@pytest.mark.parametrize("kind", tracks.KINDS)
def test_gold_answers_score_at_least_97(vocabulary, propara_data, split, kind):
    labels, rows, grid_settings = learn_labels(propara.load("train")), [], settings()
    for grid in propara.load(split):
        layout, evidence = Layout(grid.procedure, labels, vocabulary, grid_settings), []
        for example in layout.passes(grid.tracks):
            cells, shape = example.features["cells"], (-1, len(grid.procedure.steps) + 1)
            states, places = (cells[name].reshape(shape) for name in ("states", "places"))
            for own_states, own in zip(states, places[..., None], strict=True):
                certain = np.where(np.eye(6)[own_states], 0, -50.0)
                evidence.append(Evidence(certain, own.clip(0), np.ones(own.shape)))
        rows += tracks.decode(layout.places, evidence, kind, Weighting()).rows()
    assert document_f1(propara.answers(split), rows) >= 0.97


def test_the_grid_reads_twenty_times_fewer_tokens_than_set(vocabulary, propara_data):
    grid_tokens = set_tokens = 0
    grid_settings, set_settings = settings(), experiment.load([])
    for procedure in (grid.procedure for grid in propara.load("test")):
        layout = Layout(procedure, ["?"], vocabulary, grid_settings)
        grid_tokens += sum(example.length() for example in layout.passes())
        questions = Questions(procedure, vocabulary, set_settings)
        for entity in procedure.entities:
            steps = range(len(procedure.steps) + 1)
            set_tokens += sum(questions.location(entity, step).length() for step in steps)
            set_tokens += sum(questions.state(entity, step).length() for step in steps[1:])
    assert set_tokens >= 20 * grid_tokens
