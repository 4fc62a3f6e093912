import pytest

from set_jax.methods.set.prompts import Prompts
from set_jax.procedure import Procedure

PROCEDURE = Procedure("p", ("A magnet moves near a wire.", "Current  flows,\tslowly."))
CODE_STEPS = "sent 1: a magnet moves near a wire . sent 2: current flows , slowly ."
PAPER_STEPS = "step 1: a magnet moves near a wire. step 2: current flows, slowly."
SIX = "(a) exist (b) create (c) destroy (d) move (e) prior (f) post"
FIVE = "(a) exist (b) create (c) destroy (d) move (e) outside"


def state_input(prompts, entity, step):
    return f"{prompts.state_question(entity, step)} {prompts.state_context(PROCEDURE)}"


def location_input(prompts, entity, step):
    return f"{prompts.location_question(entity, step, 2)} {prompts.location_context(PROCEDURE)}"


@pytest.mark.parametrize(("count", "options"), [(6, SIX), (5, FIVE)])
def test_state_questions(count, options):
    assert state_input(Prompts("paper", count), "Magnet; iron", 2) == (
        f"What is the state of magnet; iron in step 2? {options} {PAPER_STEPS}"
    )
    assert state_input(Prompts("code", count), "Magnet; iron", 2) == (
        f"what is the state of Magnet; iron in sent 2? \\n {options} \\n {CODE_STEPS}"
    )


@pytest.mark.parametrize(
    ("step", "question"),
    [(0, "Where is wire initially located?"), (2, "Where is wire located in step 2?")],
)
def test_the_paper_asks_for_the_place_after_a_step(step, question):
    expected = f"{question} {PAPER_STEPS} Other locations: none, unknown."
    assert location_input(Prompts(), "wire", step) == expected


@pytest.mark.parametrize(("step", "when"), [(0, "sent 1"), (1, "sent 2"), (2, 'the "end"')])
def test_the_code_asks_for_the_place_before_the_next_sentence(step, when):
    context = f'{CODE_STEPS} "end" . other locations: none, unknown .'
    expected = f"where is Wire located in {when}? \\n {context}"
    assert location_input(Prompts("code"), "Wire", step) == expected


def test_five_states_join_prior_and_post():
    events = ["exist", "move", "create", "destroy"]
    assert Prompts(num_states=6).state_targets == ["prior", "post", *events]
    assert Prompts(num_states=5).state_targets == ["outside", "outside", *events]


@pytest.mark.parametrize(
    ("location", "target"), [("-", "none"), ("?", "unknown"), ("Sea  floor", "sea floor")]
)
def test_location_targets(location, target):
    assert Prompts().location_target(location) == target


def test_dollars_and_braces_are_not_templates():
    procedure = Procedure("p", ("Buy a $5 {pan}.",))
    assert "buy a $5 {pan}." in Prompts().state_context(procedure)
    assert "buy a $5 {pan}." in Prompts().location_context(procedure)
    for prompts in (Prompts("paper"), Prompts("code")):
        assert " $5 {pan} " in state_input(prompts, "$5 {pan}", 1)
        assert " $5 {pan} " in location_input(prompts, "$5 {pan}", 1)
