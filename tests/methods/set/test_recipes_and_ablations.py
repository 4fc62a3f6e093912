import json

import jax
import pytest
from grid_strategies import grid_of

from set_jax import experiment
from set_jax.data import datasets
from set_jax.errors import InputError
from set_jax.mesh import make_mesh
from set_jax.methods.set import answering, merging, process
from set_jax.methods.set.choices import Choices
from set_jax.methods.set.examples import Questions
from set_jax.methods.set.method import Set
from set_jax.methods.set.prompts import Prompts
from set_jax.methods.set.texts import location_texts, state_texts
from set_jax.methods.words import Place
from set_jax.procedure import PROPARA, RECIPES, Grid, Procedure, Track
from set_jax.t5.config import Architecture

STEPS = ("Boil water.", "Fill the Pans.", "Chill.")
EGG = Track("Egg", ("outside", "exist", "exist"), ("-", "-", "pan", "fridge"))
RECIPE = Grid(Procedure("1", STEPS, ("Egg",)), (EGG,), RECIPES)
PARAGRAPH = grid_of(STEPS, {"water": ["?", "?", "Pans", "-"]})
INDEXED = "step 1: boil water. step 2: fill the pans. step 3: chill."


def pairs(texts):
    return [(f"{text.lead} {text.context}".strip(), text.target) for text in texts]


def method_of(vocabulary, scheme, **macros):
    mesh = make_mesh(devices=jax.devices()[:1])
    sizes = Architecture(16, 2, 8, 16, 1, 1)
    return Set(experiment.load([], macros), sizes, vocabulary, mesh, scheme)


def test_recipes_has_two_options_and_its_own_spelling():
    prompts = Prompts(scheme=RECIPES)
    question = f"What is the state of egg in step 1? (a) exist (b) outside {INDEXED}"
    assert pairs(state_texts(RECIPE, prompts))[0] == (question, "outside")
    assert [t.target for t in location_texts(RECIPE, prompts)] == ["none", "none", "pan", "fridge"]
    assert [t.step for t in location_texts(RECIPE, prompts, "asked")] == [0, 2, 3]


def test_step_input_stops_at_the_step():
    prompts = Prompts("step", scheme=RECIPES)
    assert pairs(state_texts(RECIPE, prompts))[0] == ("boil water. entity: egg", "outside")
    assert pairs(location_texts(RECIPE, prompts))[::2] == [
        ("entity: egg", "none"),
        ("boil water. fill the pans. entity: egg", "pan"),
    ]


def test_process_input_has_one_example_for_an_entity():
    prompts, source = Prompts("process"), f"entity: water {INDEXED}"
    assert pairs(state_texts(PARAGRAPH, prompts)) == [(source, "exist | move | destroy")]
    assert pairs(location_texts(PARAGRAPH, prompts)) == [
        (source, "unknown | unknown | pans | none")
    ]


@pytest.mark.parametrize(
    ("scheme", "written", "expected"),
    [
        (PROPARA, "create", "create exist exist"),
        (PROPARA, "move destroy", "move destroy post"),
        (PROPARA, "soup create move move", "prior create move"),
        (RECIPES, "exist", "exist outside outside"),
    ],
)
def test_process_states_are_cut_or_padded(scheme, written, expected):
    log_probs = process.state_log_probs(written.split(), 3, Prompts("process", scheme=scheme))
    assert [scheme.states[index] for index in log_probs.argmax(-1)] == expected.split()


def test_process_places_are_cut_or_padded():
    pan, pot = Place("pan"), Place("pot")
    assert [*process.places([None, pan], 2).values()] == [Place("?"), pan, pan]
    assert [*process.places([pan, pot, pan], 1).values()] == [pan, pot]


@pytest.mark.parametrize("grid", [RECIPE, PARAGRAPH], ids=["recipes", "propara"])
def test_gold_process_outputs_give_the_gold_grid(vocabulary, monkeypatch, grid):
    method = method_of(vocabulary, grid.scheme, PROMPTS="process")
    written = {
        part: [[*vocabulary.encode(text.target)] for text in texts(grid, method.prompts)]
        for part, texts in (("state", state_texts), ("location", location_texts))
    }
    monkeypatch.setattr(answering, "free_answers", lambda t5, mesh, params, *rest: params)
    calibration = json.loads(json.dumps(method.calibrate(written, [grid], [grid])))
    assert set(calibration["dev_f1"].values()) == {1}
    (found,) = method.predict(written, calibration, [grid.procedure])
    assert list(found.rows()) == list(grid.rows())


def test_a_procedure_whose_answers_cannot_fit_is_refused(vocabulary):
    settings = experiment.load([], {"PROMPTS": "process", "TARGET_LENGTH": 7})
    with pytest.raises(InputError, match="at least 8 tokens, and TARGET_LENGTH is 7"):
        Questions(RECIPE.procedure, vocabulary, settings)


def test_labels_are_whole_answers_in_their_own_spelling(vocabulary):
    choices = Choices(RECIPE.procedure, vocabulary, ["Ice box", "pans"])
    answers = ("ice box", "box", "pans", "the pans", "none")
    assert [choices.find(1, vocabulary.encode(answer)) for answer in answers] == [
        ("Ice box", None),
        None,
        ("pans", (2, 9, 13)),
        ("the Pans", (2, 5, 13)),
        ("-", None),
    ]


def test_carrying_ignores_places_in_unused_steps():
    states = ("outside", "exist", "exist", "outside", "exist")
    answers = dict(enumerate(map(Place, ["-", "pot", "-", "pan", "?", "-"])))
    assert merging.carry("egg", states, answers).locations == ("-", "-", "?", "pan", "pan", "pan")
    assert merging.unmerged("egg", states, answers).locations == ("-", "pot", "-", "pan", "?", "-")


@pytest.mark.parametrize(("scheme", "decoding"), [(PROPARA, "raw"), (RECIPES, "mention")])
def test_a_decoding_of_the_other_scheme_is_refused(vocabulary, scheme, decoding):
    with pytest.raises(InputError, match=f"cannot be '{decoding}' under the '{scheme.name}'"):
        method_of(vocabulary, scheme, DECODING=decoding)


@pytest.mark.usefixtures("propara_data")
@pytest.mark.parametrize("dataset", ["propara", "recipes"])
def test_the_longest_procedures_fit_each_shipped_file(vocabulary, dataset):
    grids = [grid for split in ("train", "dev", "test") for grid in datasets.load(dataset, split)]
    grids.sort(key=lambda grid: len(vocabulary.encode(" ".join(grid.procedure.steps))))
    for name in ("tiny", "small", "large", "large_step_input", "large_process_input"):
        settings = experiment.load([f"{dataset}_{name}.gin"])
        for grid in grids[-3:]:
            prompts = Prompts(settings.prompts, scheme=grid.scheme)
            questions = Questions(grid.procedure, vocabulary, settings, grid.scheme)
            texts = (*state_texts(grid, prompts), *location_texts(grid, prompts))
            assert max(questions.example(text).length() for text in texts) <= settings.input_length
