import json
from collections import Counter

import pytest

from set_jax.data import propara
from set_jax.errors import InputError

SENTENCES = "5\t2\tIce melts.\n5\t1\tWater freezes.\n"
ANSWERS = "5\t1\tice\tCREATE\t-\tpond\n5\t2\tice\tDESTROY\tpond\t-\n"


@pytest.fixture
def write_dev(tmp_path, monkeypatch):
    monkeypatch.setenv("SET_JAX_DATA_DIR", str(tmp_path))
    folder = tmp_path / "propara" / "dev"
    folder.mkdir(parents=True)

    def write(sentences, answers):
        (folder / "sentences.tsv").write_text(sentences)
        (folder / "answers.tsv").write_text(answers)

    return write


def test_states_follow_from_locations(write_dev):
    write_dev(SENTENCES, ANSWERS)
    (grid,) = propara.load("validation")
    assert grid.procedure.steps == ("Water freezes.", "Ice melts.")
    assert grid["ice"].locations == ("-", "pond", "-")
    assert grid["ice"].states == ("create", "destroy")


def test_two_copies_of_a_name_are_told_apart(write_dev):
    write_dev(SENTENCES, f"5\t1\tice\tNONE\t?\t?\n{ANSWERS}5\t2\tice\tMOVE\t?\tsea\n")
    (grid,) = propara.load("dev")
    assert [track.locations for track in grid.tracks] == [("?", "?", "sea"), ("-", "pond", "-")]


@pytest.mark.parametrize(
    ("sentences", "answers", "message"),
    [
        (f"{SENTENCES}5 3 No tabs.\n", ANSWERS, r"sentences\.tsv:3: expected"),
        ("6\t1\tAnother paragraph.\n", ANSWERS, r"sentences\.tsv: lacks paragraph 5"),
        (SENTENCES, ANSWERS.replace("pond", "sea", 1), r"answers\.tsv.*does not continue"),
        (f"{SENTENCES}5\t3\tMore.\n", ANSWERS, r"answers\.tsv.*has 3 locations"),
    ],
)
def test_damaged_files_are_refused(write_dev, sentences, answers, message):
    write_dev(sentences, answers)
    with pytest.raises(InputError, match=message):
        propara.load("dev")


def test_an_unknown_split_lists_the_known_ones():
    with pytest.raises(InputError, match="train, dev, test"):
        propara.load("eval")


@pytest.mark.parametrize(
    ("split", "sizes"),
    [("train", (391, 2639, 1504)), ("dev", (43, 290, 175)), ("test", (54, 373, 236))],
)
def test_real_splits(propara_data, split, sizes):
    grids = propara.load(split)
    steps = sum(len(grid.procedure.steps) for grid in grids)
    assert (len(grids), steps, sum(len(grid.tracks) for grid in grids)) == sizes
    assert Counter(row for grid in grids for row in grid.rows()) == Counter(propara.answers(split))


@pytest.mark.parametrize("split", propara.SPLITS)
def test_tracks_are_those_of_the_original_release(propara_data, split):
    lines = (propara_data / f"grids.v1.{split}.json").read_text().splitlines()
    original = {
        (paragraph["para_id"], name, tuple(locations))
        for paragraph in map(json.loads, lines)
        for name, locations in zip(paragraph["participants"], paragraph["states"], strict=True)
    }
    loaded = {
        (grid.procedure.id, track.name, track.locations)
        for grid in propara.load(split)
        for track in grid.tracks
    }
    assert loaded == original
