import pytest
from hypothesis import given
from hypothesis import strategies as st

from set_jax.data.rows import RefusalError
from set_jax.procedure import Row
from set_jax.scoring.common import by_paragraph
from set_jax.scoring.document import document_f1
from set_jax.scoring.report import score
from set_jax.scoring.similarity import location_similarity, name_similarity
from set_jax.scoring.summary import Conversion, Move, Participant, summarise


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("The Roots", "root", 1),
        ("the the root", "root", 0),
        ("rocks and trees", "rock and tree", 0),
        ("soil OR root", "roots", 1),
        ("soil or root", "root", 0),
        ("soil AND root", "root AND leaf", 1 / 3),
        ("root AND roots", "root", 2),
        ("root AND roots", "Root AND Roots", 1),
        ("root OR  OR soil", "root", 0),
        ("root OR  OR soil", "", 1),
    ],
)
def test_location_similarity(first, second, expected):
    assert location_similarity(first, second) == location_similarity(second, first) == expected


def test_names_are_compared_as_written():
    assert name_similarity("Seed", "seed") == name_similarity("seeds", "seed") == 0
    assert name_similarity("seed OR pip AND soil", "pip") == 1 / 2


def test_summary(rows_of):
    rows = rows_of({"seed ; pip": "? soil - - -", "plant": "- - - pot pot", "air": "? ? ? ? ?"})
    assert summarise(by_paragraph(rows)["1"]) == (
        [Participant("seed OR pip")],
        [Participant("plant")],
        [Conversion("seed OR pip", "plant", "pot AND soil", 2)],
        [Move("seed OR pip", "unk", "soil", 1)],
    )


@pytest.mark.parametrize(
    ("ice", "water", "expected"),
    [
        ("cup - - -", "- cup cup cup", [Conversion("ice", "water", "cup", 1)]),
        ("cup cup - -", "- ? ? ?", [Conversion("ice", "water", "cup AND unk", 1)]),
        ("cup cup - -", "- - - cup", []),
        ("cup - cup cup", "- - - -", []),
    ],
    ids=["same step", "created first", "last two steps", "into itself"],
)
def test_conversions(rows_of, ice, water, expected):
    rows = rows_of({"ice": ice, "water": water})
    assert summarise(by_paragraph(rows)["1"]).conversions == expected


def test_a_worked_example(rows_of):
    gold = rows_of({"water": "sky soil root -", "sap": "- - - root"})
    predicted = rows_of({"water": "? soil soil -", "sap": "- - - -"})
    # The one predicted move has two of three parts right, and gold has two moves.
    assert score(gold, predicted, sentence_level=False)["document"] == {
        "inputs": {"precision": 1, "recall": 1, "f1": 1},
        "outputs": {"precision": 1, "recall": 0, "f1": 0},
        "conversions": {"precision": 1, "recall": 0, "f1": 0},
        "moves": {"precision": 0.667, "recall": 0.333, "f1": 0.444},
        "precision": 0.917,
        "recall": 0.333,
        "f1": 0.489,
    }
    assert document_f1(gold, predicted) == pytest.approx(2 * 0.91675 * 0.33325 / 1.25)


def test_lists_of_equal_length_make_recall_equal_precision(rows_of):
    gold = rows_of({"a": "x y y", "b": "x x z"})
    predicted = rows_of({"a": "x y y", "b": "x y y"})
    # Precision is (1 + 2/3) / 2. Recall would otherwise be (1 + 0) / 2.
    moves = score(gold, predicted, sentence_level=False)["document"]["moves"]
    assert moves["precision"] == moves["recall"] == 0.833


def test_the_last_repeat_wins_and_extra_paragraphs_are_ignored(rows_of):
    gold = rows_of({"water": "sky soil"})
    wrong = Row("1", 1, "water", "DESTROY", "sky", "-")
    assert document_f1(gold, [wrong, *gold, wrong._replace(paragraph="2")]) == 1
    assert document_f1(gold, [*gold, wrong]) == 0.75


@pytest.mark.parametrize(
    ("name", "paragraph", "cause"),
    [("water", "2", "has no rows"), ("Water", "1", r"lacks \['water'\] and adds \['Water'\]")],
)
def test_other_participants_are_refused(rows_of, name, paragraph, cause):
    gold, predicted = rows_of({"water": "? ?"}), rows_of({name: "? ?"}, paragraph)
    with pytest.raises(RefusalError, match=f"mine.tsv: paragraph 1 {cause}") as caught:
        score(gold, predicted, sentence_level=False, source="mine.tsv")
    assert caught.value.reason == "participants"


locations = st.lists(st.sampled_from(["-", "?", "soil", "root"]), min_size=6, max_size=6)
tracks = st.fixed_dictionaries(dict.fromkeys(["seed", "plant", "water"], locations.map(" ".join)))


@given(tracks)
def test_answers_score_one(rows_of, gold):
    assert document_f1(rows_of(gold), rows_of(gold)) == 1


@given(tracks, tracks)
def test_step_order_and_spelled_out_markers_change_nothing(rows_of, gold, predicted):
    rows = rows_of(predicted)
    words = {"-": "null", "?": "unk"}
    rewritten = [
        row._replace(
            before=words.get(row.before, row.before), after=words.get(row.after, row.after)
        )
        for row in sorted(rows, key=lambda row: -row.step)
    ]
    assert 0 <= document_f1(rows_of(gold), rows) == document_f1(rows_of(gold), rewritten) <= 1
