import os
import subprocess
import sys

import pytest
from grid_strategies import grid_of, texts
from hypothesis import given
from hypothesis import strategies as st

from set_jax import experiment
from set_jax.errors import InputError
from set_jax.methods.set.examples import Questions
from set_jax.methods.set.prompts import Prompts
from set_jax.methods.set.texts import Text, state_texts
from set_jax.procedure import Procedure

PROCEDURE = Procedure("tea", ("Fill the kettle.", "Pour it into the mug."), ("water",))


def settings(**macros):
    return experiment.load([], macros)


def answered(target):
    return Text("water", 1, "Where is it?", "", target)


def tokens(example, axis="source"):
    return example.features[axis]["tokens"].tolist()


@pytest.mark.parametrize("wording", ["paper", "code"])
def test_tokenising_question_and_context_apart_equals_tokenising_them_whole(vocabulary, wording):
    prompts, chosen = Prompts(wording), settings(PROMPTS=wording)

    @given(st.lists(texts, min_size=1, max_size=3), texts)
    def check(steps, entity):
        procedure = Procedure("p", tuple(steps))
        questions = Questions(procedure, vocabulary, chosen)
        state = prompts.state_question(entity, 1), prompts.state_context(procedure)
        place = (
            prompts.location_question(entity, 1, len(steps)),
            prompts.location_context(procedure),
        )
        assert tokens(questions.state(entity, 1)) == [*vocabulary.encode(" ".join(state)), 1]
        assert tokens(questions.location(entity, 1)) == [*vocabulary.encode(" ".join(place)), 1]

    check()


@pytest.mark.parametrize(("count", "word"), [(6, "post"), (5, "outside")])
def test_the_state_target_is_its_word(vocabulary, count, word):
    grid = grid_of(PROCEDURE.steps, {"water": ["?", "-", "-"]})
    _, text = state_texts(grid, Prompts(num_states=count))
    example = Questions(PROCEDURE, vocabulary, settings()).example(text)
    assert example.id == "tea/water/2"
    assert tokens(example, "target") == [*vocabulary.encode(word), 1]


def test_a_location_question_has_either_a_target_or_choices(vocabulary):
    questions = Questions(PROCEDURE, vocabulary, settings())
    assert set(questions.location("water", 0).features) == {"source", "choices"}
    assert set(questions.example(answered("none")).features) == {"source", "target"}


def test_the_end_of_the_sequence_counts_towards_the_target_limit(vocabulary):
    questions = Questions(PROCEDURE, vocabulary, settings(TARGET_LENGTH=16))
    assert tokens(questions.example(answered("water " * 15)), "target") == [387] * 15 + [1]
    with pytest.raises(InputError, match=r"'tea'.*'water' in step 1 has 17 tokens.*LENGTH is 16"):
        questions.example(answered("water " * 16))


def test_an_input_one_token_too_long_is_refused_not_cut(vocabulary):
    def ask(limit):
        return Questions(PROCEDURE, vocabulary, settings(INPUT_LENGTH=limit)).state("water", 2)

    whole = tokens(ask(512))
    assert tokens(ask(len(whole))) == whole
    with pytest.raises(InputError, match=rf"'tea'.*'water' in step 2 has {len(whole)} tokens"):
        ask(len(whole) - 1)


PRINT_EXAMPLES = """
import sys
from pathlib import Path
from set_jax import experiment
from set_jax.data import datasets
from set_jax.mesh import make_mesh
from set_jax.methods.set.examples import Questions
from set_jax.methods.set.method import Set
from set_jax.t5.vocabulary import Vocabulary

settings, vocabulary = experiment.load(["propara_tiny.gin"]), Vocabulary(Path(sys.argv[1]))
grids = datasets.load(sys.argv[2], "train")
parts = Set(settings, settings.random_architecture, vocabulary, make_mesh()).parts(grids, grids)
asked = [Questions(grid.procedure, vocabulary, settings).location("it", 0) for grid in grids]
for example in [*parts[0].versions[0], *parts[1].versions[0], *asked]:
    print(example.id, [a.tolist() for axis in example.features.values() for a in axis.values()])
"""


def test_examples_do_not_depend_on_the_hash_seed(vocabulary, tmp_path, pytestconfig):
    vocabulary.save(tmp_path)
    arguments = tmp_path / "spiece.model", pytestconfig.rootpath / "examples"
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", PRINT_EXAMPLES, *arguments],
            env=os.environ | {"PYTHONHASHSEED": seed},
        )
        for seed in "01"
    )
    assert first.count(b"\n") > 50
    assert first == second


def test_quoted_prompts_repeat_the_step_after_the_question(vocabulary):
    questions = Questions(PROCEDURE, vocabulary, settings(PROMPTS="quoted"))
    context = (
        "step 1: fill the kettle. step 2: pour it into the mug. Other locations: none, unknown."
    )
    for step, question in enumerate(
        ["Where is water initially located?", "Where is water located in step 1? fill the kettle."]
    ):
        expected = vocabulary.encode(f"{question} {context}")
        assert tokens(questions.location("water", step)) == [*expected, 1]
