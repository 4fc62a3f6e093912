"""The merges, against literal transcriptions of KOALA's rules and of the CRF's merge."""

import re
from itertools import pairwise, product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from set_jax.data import propara
from set_jax.data.rows import read_rows
from set_jax.methods.set import merging
from set_jax.methods.words import Place
from set_jax.output import tsv
from set_jax.procedure import PROPARA, Grid, Procedure, Span

SEQUENCES = [s for length in range(1, 6) for s in product(PROPARA.states, repeat=length)]
# Places that all differ, that repeat, and that deny that the entity exists.
ANSWERS = ["abcdef", "aabbaa", "-?a--a"]


def literal_koala(states, answers):
    last = len(states)
    s, o, p = dict(enumerate(states, 1)), {}, {}
    places = ["?" if answer == "-" else answer for answer in answers]

    def end_of_run(t, members):
        while s.get(t) in members:
            t += 1
        return t

    for t in range(1, last + 1):
        c = s[t]
        if t < last:
            if c == "destroy" and s[t + 1] in ("destroy", "move"):
                c = "exist"
            if c in ("exist", "move") and s[t + 1] == "post":
                c = "destroy"
            if c == "create" and s[t + 1] == "create":
                c = "prior"
            if s[t + 1] == "prior" and c != "prior":
                end = end_of_run(t + 1, ("prior", "post"))
                if s.get(end) == "create":
                    c = "prior"
                    o, p = dict.fromkeys(range(1, t), "prior"), dict.fromkeys(range(t), "-")
                else:
                    s |= dict.fromkeys(range(t + 1, end), "exist")
        if t > 1:
            if o[t - 1] == "prior" and c == "exist":
                end = end_of_run(t + 1, ("exist",))
                if s.get(end) == "create":
                    c = "prior"
                    s |= dict.fromkeys(range(t + 1, end), "prior")
                else:
                    c = "create"
            if o[t - 1] == "prior" and c == "destroy":
                o, p = dict.fromkeys(range(1, t), "exist"), dict.fromkeys(range(t), places[0])
        if t == 1:
            p[0] = places[0] if c in ("exist", "move", "destroy") else "-"
        o[t] = c
        p[t] = places[t] if c in ("create", "move") else p[t - 1] if c == "exist" else "-"
    return [repaired(o[t], p[t - 1], p[t]) for t in range(1, last + 1)]


def repaired(state, before, after):
    action = {"create": "CREATE", "move": "MOVE", "destroy": "DESTROY"}.get(state, "NONE")
    if action == "NONE" and before != "-" and after == "-":
        action = "DESTROY"
    elif action == "MOVE" and before == "-":
        action = "CREATE"
    elif action == "DESTROY" and before == "-":
        action = "NONE"
    elif action == "CREATE" and before != "-":
        action = "NONE" if after == before else "MOVE"
    return action, before, after


def literal_crf(states, answers):
    places = ["?" if answer == "-" else answer for answer in answers]
    rows, current = [], places[0]
    for t, state in enumerate(states, 1):
        if state in ("prior", "post") or "destroy" in states[: t - 1]:
            rows.append(("NONE", "-", "-"))
        elif state == "exist":
            rows.append(("NONE", current, current))
        elif state == "create":
            rows.append(("CREATE", "-", places[t]))
        elif state == "destroy":
            rows.append(("DESTROY", current, "-"))
        else:
            rows.append(("NONE" if current == places[t] else "MOVE", current, places[t]))
        current = rows[-1][2]
    return rows


def merged(states, answers, *, rules, entity="e"):
    """Gives the merge only the answers that it says it needs."""
    states = merging.koala_rules(states) if rules else merging.end_at_first_destroy(states)
    asked = {step: Place(answers[step]) for step in merging.asked_steps(states)}
    track = merging.merge(entity, states, asked, keep_idle_moves=rules)
    return Grid(Procedure("1", ("step",) * len(states), (entity,)), (track,))


def changes(grid):
    return [row[3:] for row in grid.rows()]


@pytest.mark.parametrize("answers", ANSWERS)
def test_the_rules_are_koalas_on_every_short_sequence(answers):
    for states in SEQUENCES:
        assert changes(merged(states, answers, rules=True)) == literal_koala(states, answers), (
            states
        )


@given(st.lists(st.sampled_from(PROPARA.states), min_size=6, max_size=12))
def test_the_rules_are_koalas_on_long_sequences(states):
    answers = "abcdefghijklm"
    assert changes(merged(states, answers, rules=True)) == literal_koala(states, answers)


@pytest.mark.parametrize("answers", ANSWERS)
def test_the_crf_merge_is_the_authors_wherever_their_rows_join_up(answers):
    """Only transitions that no gold sequence has make theirs jump, or move from nowhere."""
    compared = set()
    for states in SEQUENCES:
        expected = literal_crf(states, answers)
        joins_up = all(row[2] == following[1] for row, following in pairwise(expected))
        starts_nowhere = {("MOVE", "-"), ("DESTROY", "-")} & {row[:2] for row in expected}
        if joins_up and not starts_nowhere:
            assert changes(merged(states, answers, rules=False)) == expected, states
            compared.add(states)
    gold = {PROPARA.states_of(locations) for locations in product("-ab", repeat=6)}
    assert gold <= compared


def test_only_the_start_creations_and_moves_are_asked():
    assert merging.asked_steps(["exist", "move", "destroy", "post", "create"]) == [0, 2, 5]
    assert merging.asked_steps(["prior", "create", "exist"]) == [2]


@pytest.mark.parametrize("rules", [True, False])
def test_contradictory_answers_give_rows_that_the_evaluator_accepts(rules, tmp_path):
    short = [states for states in SEQUENCES if len(states) <= 3]
    all_answers = [*ANSWERS, "----", ["a\tb", "A\tB", "-", "a\nb"]]
    grids = [
        merged(states, answers, rules=rules, entity="plant; animal")
        for states, answers in product(short, all_answers)
    ]
    with (tmp_path / "rows.tsv").open("w") as file:
        tsv.write(grids, file)
    rows = read_rows(tmp_path / "rows.tsv")
    assert [row.action for row in rows] == [row.action for grid in grids for row in grid.rows()]
    assert {row.participant for row in rows} == {"plant; animal"}


@pytest.mark.parametrize("rules", [True, False])
def test_a_life_from_creation_to_destruction(rules):
    grid = merged(["create", "move", "destroy"], ["-", "soil", "root", "-"], rules=rules)
    assert changes(grid) == [
        ("CREATE", "-", "soil"),
        ("MOVE", "soil", "root"),
        ("DESTROY", "root", "-"),
    ]


def test_spans_follow_their_places_and_a_change_of_case_is_no_move():
    pot, again, mug = (
        Place("Pot", Span(1, 0, 3)),
        Place("pot", Span(2, 4, 7)),
        Place("mug", Span(3, 0, 3)),
    )
    states = ["exist", "move", "move", "destroy"]
    track = merging.merge("e", states, {0: pot, 2: again, 3: mug}, keep_idle_moves=False)
    assert track.states == ("exist", "exist", "move", "destroy")
    assert track.locations == ("Pot", "Pot", "Pot", "mug", "-")
    assert track.spans == (pot.span, pot.span, pot.span, mug.span, None)


@pytest.mark.parametrize(
    ("folded", "unfolded"),
    [
        ("outside outside", "prior prior"),
        ("outside create destroy outside outside", "prior create destroy post post"),
        ("exist outside", "exist post"),
    ],
)
def test_outside_is_prior_until_another_state_is_seen(folded, unfolded):
    assert merging.unfold_outside(folded.split()) == unfolded.split()


@pytest.mark.usefixtures("propara_data")
def test_gold_answers_reproduce_propara_dev():
    rows = []
    for grid in propara.load("dev"):
        for track in grid.tracks:
            ours = merged(track.states, track.locations, rules=True, entity=track.name)
            rows += [row._replace(paragraph=grid.procedure.id) for row in ours.rows()]
            is_recreated = re.search("destroy.*create", " ".join(track.states))
            if not is_recreated:  # The CRF's merge ends at the first destruction.
                assert changes(merged(track.states, track.locations, rules=False)) == changes(ours)
    assert sorted(rows) == sorted(propara.answers("dev"))
