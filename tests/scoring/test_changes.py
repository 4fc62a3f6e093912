"""Recipes' metric, and scores by mention."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from set_jax.data import datasets
from set_jax.output import writers
from set_jax.procedure import RECIPES, Grid, Procedure, Track
from set_jax.scoring.report import headline_f1

STEPS = ("Beat the egg.", "Fry.", "Serve the egg.", "Wait.")


def recipe(states, locations):
    names = tuple({"E": "exist", "O": "outside"}[state] for state in states)
    track = Track("egg", names, tuple(locations.split()))
    return Grid(Procedure("1", STEPS, ("egg",)), (track,), RECIPES)


GOLD = recipe("EEEO", "- ? pan plate plate")


@pytest.fixture
def arguments(tmp_path):
    writers.write([GOLD], "jsonl", tmp_path / "dev.jsonl")
    return ["score", tmp_path / "found.tsv", "--dataset", tmp_path, "--split", "dev"]


def test_changes_count_only_where_the_ingredient_takes_part(cli, arguments):
    # Step 2's change is unused, which also hides step 3's; `-` counts as a location.
    writers.write([recipe("EOEE", "- ? plate plate -")], "tsv", arguments[1])
    report = json.loads(cli(*arguments, "--json", "--by-mention").out)
    assert report["recipes"] == {"precision": 50.0, "recall": 33.3, "f1": 40.0}
    assert report["intervals"]["recipes"]["f1"] == [40.0, 40.0]
    assert report["counts"]["recipes_named"] == {"shared": 0, "predicted": 1, "gold": 2}
    parts = {
        part: [*own["counts"]["recipes"].values()] for part, own in report["by_mention"].items()
    }
    assert parts == {"explicit": [1, 1, 2], "implicit": [0, 1, 1]}
    text = cli(*arguments, "--by-mention").out
    assert "40.0 [ 40.0,  40.0]" in text
    assert "Location changes, implicit steps" in text


def test_propara_rows_count_creations_and_moves(cli, arguments):
    rows = ["CREATE - ?", "MOVE ? Pan", "MOVE Pan plate", "DESTROY plate -"]
    lines = [f"1 {step} egg {row}\n".replace(" ", "\t") for step, row in enumerate(rows, 1)]
    arguments[1].write_text("".join(lines))
    report = json.loads(cli(*arguments, "--json").out)
    assert report["counts"]["recipes"] == {"shared": 2, "predicted": 3, "gold": 3}
    assert "ProPara's scheme" in report["notes"]["recipes"]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("1 1 ham EXIST - ?\n", "lacks ['egg'] and adds ['ham']"),
        ("1 1 egg EXIST - ?\n2 1 egg EXIST - ?\n", "recipe 2 is not in the answers"),
    ],
)
def test_both_sides_cover_the_same_ingredients(refusal, arguments, rows, cause):
    arguments[1].write_text(rows.replace(" ", "\t"))
    assert cause in refusal(*arguments)


def test_what_makes_no_sense_is_refused(refusal, tmp_path):
    writers.write([GOLD], "tsv", found := tmp_path / "found.tsv")
    (answers := tmp_path / "answers.tsv").write_text("1\t1\tegg\tMOVE\t?\tpan\n")
    command = "score", found, "--dataset", tmp_path, "--answers", answers
    assert "found.tsv: is under Recipes' scheme" in refusal(*command)
    assert "give --split" in refusal(*command, "--by-mention")


recipes = st.builds(
    recipe,
    st.text("EO", min_size=4, max_size=4),
    st.lists(st.sampled_from("-?ab"), min_size=5, max_size=5).map(" ".join),
)


@given(recipes, recipes)
def test_f1_is_the_overlap_of_the_changes(gold, predicted):
    wanted, found = (
        {
            (t, track.locations[t])
            for t in range(1, 5)
            if track.states[t - 1] == "exist" and track.locations[t] != track.locations[t - 1]
        }
        for track in (gold["egg"], predicted["egg"])
    )
    expected = 2 * len(wanted & found) / max(len(wanted) + len(found), 1)
    assert headline_f1([gold], [predicted]) == pytest.approx(expected)


@pytest.mark.usefixtures("propara_data")
@pytest.mark.parametrize(("split", "count"), [("dev", 1268), ("test", 1280)])
def test_the_gold_changes(cli, tmp_path, split, count):
    writers.write(datasets.load("recipes", split), "tsv", path := tmp_path / "gold.tsv")
    report = json.loads(cli("score", path, "--dataset", "recipes", "--split", split, "--json").out)
    assert report["counts"]["recipes"] == {"shared": count, "predicted": count, "gold": count}


def test_propara_answers_by_mention(cli, refusal, propara_data):
    def command(split):
        path = propara_data / split / "answers.tsv"
        return "score", path, "--dataset", "propara", "--split", split, "--by-mention", "--json"

    parts = json.loads(cli(*command("test")).out)["by_mention"]
    found = {part: [own["sentence"][f"cat{n}"] for n in "123"] for part, own in parts.items()}
    assert found == {"explicit": [94.40, 89.80, 69.47], "implicit": [94.99, 89.40, 66.02]}
    assert "only ProPara's test split" in refusal(*command("dev"))
