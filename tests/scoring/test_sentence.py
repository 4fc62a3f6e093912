import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from set_jax.errors import InputError
from set_jax.scoring import sentence
from set_jax.scoring.annotations import Annotations
from set_jax.scoring.common import by_paragraph
from set_jax.scoring.lexicon import OFFICIAL_ALIASES, resolve
from set_jax.scoring.report import score


def test_a_worked_example(annotated_gold, rows_of):
    predicted = rows_of({"seeds": "? soils soils -", "plant": "- - ? ?"})
    report = score(annotated_gold, predicted, sentence_level=True)
    # Two blocks by two names; the seed's move is two labels, one for each destination.
    assert report["sentence"] == {
        "counts": {
            "Q1": [2, 0, 2, 0],
            "Q2": [1, 1, 0, 0],
            "Q3": [0, 0, 0, 1],
            "Q4": [1, 1, 2, 0],
            "Q5": [1, 0, 0, 0],
            "Q6": [1, 0, 0, 0],
            "Q7": [1, 1, 2, 0],
            "Q8": [1, 0, 2, 0],
            "Q9": [0, 0, 0, 0],
            "Q10": [1, 1, 0, 0],
        },
        "cat1": 83.33,  # (100 + 75 + 75) / 3
        "cat2": 83.33,  # (50 + 100 + 100) / 3
        "cat3": 37.5,  # (0 + 100 + 0 + 50) / 4
        "macro": 68.06,
        "micro": 65.98,
    }
    # KOALA's labels are the answers, in which `?` is a location like any other.
    koala = report["sentence_koala"]
    assert (koala["counts"]["Q3"], koala["counts"]["Q9"]) == ([0, 1, 0, 0], [1, 0, 0, 0])
    assert (koala["cat1"], koala["cat2"], koala["cat3"]) == (100, 66.67, 75)


def test_an_absent_row_leaves_only_the_document_level(annotated_gold):
    report = score(annotated_gold, annotated_gold[:-1], sentence_level=True)
    assert report["intervals"].keys() == {"document"}
    for key in ("sentence", "sentence_koala"):
        assert key not in report
        assert "'plant' in paragraph 1 has no row for step 3" in report["notes"][key]


def test_only_koala_cannot_read_an_empty_location(annotated_gold):
    blank = [row._replace(action="NONE", before="", after="") for row in annotated_gold]
    report = score(annotated_gold, blank, sentence_level=True)
    assert report["sentence"]["counts"]["Q10"] == [0, 2, 0, 0]
    assert report["notes"].keys() == {"sentence_koala"}


@pytest.mark.usefixtures("annotated_gold")
def test_other_paragraphs_have_no_sentence_level(rows_of):
    rows = rows_of({"water": "? ?"}, "9")
    assert "do not cover" in score(rows, rows, sentence_level=True)["notes"]["sentence"]


@pytest.mark.parametrize("name", ["all-moves.full-grid.tsv", "gold_labels.test.tsv"])
def test_damaged_annotations_are_refused(annotated_gold, name):
    Path(os.environ["SET_JAX_DATA_DIR"], "propara", "sentence_level", name).write_text("1\tx\n")
    with pytest.raises(InputError, match=f"{name}:1: expected"):
        score(annotated_gold, annotated_gold, sentence_level=True)


@pytest.mark.parametrize(
    ("rules", "expected"), [(sentence.OFFICIAL, [1, 0, 0, 0]), (sentence.KOALA, [0, 0, 0, 1])]
)
def test_who_wins_a_contested_name(rows_of, rules, expected):
    rows = rows_of({"seed": "- soil", "seeds": "- -"})
    paragraph = by_paragraph(rows)["1"]
    counts = sentence.paragraph_counts(
        Annotations(["seed"], [rows[:1]]), paragraph, paragraph, rules
    )
    assert sentence.counts_by_question(counts)["Q1"] == expected


@pytest.mark.parametrize(
    ("alias", "name"),
    [("oil", "oil"), ("coil", "soil"), ("red giant star", "star"), ("water", None)],
)
def test_aliases_resolve_exactly_then_nearly_then_by_table(alias, name):
    assert resolve(alias, ["soil", "oil"], OFFICIAL_ALIASES) == name


def levenshtein(first, second):
    distances = list(range(len(second) + 1))
    for row, one in enumerate(first, 1):
        above, distances = distances, [row]
        for column, other in enumerate(second):
            substituted = above[column] + (one != other)
            distances.append(min(substituted, above[column + 1] + 1, distances[-1] + 1))
    return distances[-1]


@given(st.text("abc", max_size=6), st.text("abc", max_size=6))
def test_near_means_within_two_edits(alias, name):
    assert (resolve(alias, [name], {}) == name) == (levenshtein(alias, name) <= 2)
