from pathlib import Path

import pytest

from set_jax.data import datasets
from set_jax.errors import InputError
from set_jax.procedure import PROPARA, Row

EXAMPLES = Path(__file__).parents[2] / "examples"
LINE = '{"id": 7, "steps": ["Pour."], "entities": [{"name": "tea", "locations": ["pot", "mug"]}]}\n'


@pytest.mark.parametrize("name", ["dev", "validation"])
@pytest.mark.parametrize("split", ["dev", "validation"])
def test_dev_and_validation_name_one_split(tmp_path, name, split):
    (tmp_path / f"{name}.jsonl").write_text(LINE)
    assert datasets.canonical_split(split) == "dev"
    assert datasets.answers(str(tmp_path), split) == [Row("7", 1, "tea", "MOVE", "pot", "mug")]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"train": LINE}, r"has no dev\.jsonl or validation\.jsonl"),
        ({"dev": LINE, "validation": LINE}, "has both"),
        ({"dev": "\n"}, r"dev\.jsonl: has no procedures"),
        ({"dev": LINE + LINE.replace("7", '"7"')}, r"dev\.jsonl:2: .*repeats the id of .*jsonl:1"),
    ],
)
def test_a_bad_folder_is_refused(tmp_path, files, message):
    for name, text in files.items():
        (tmp_path / f"{name}.jsonl").write_text(text)
    with pytest.raises(InputError, match=message):
        datasets.load(str(tmp_path), "dev")


def test_unknown_names_are_refused(tmp_path):
    with pytest.raises(InputError, match="lost: is not a data set"):
        datasets.load(str(tmp_path / "lost"), "dev")
    with pytest.raises(InputError, match="there is no split 'val'"):
        datasets.load("propara", "val")


def test_only_propara_test_has_sentence_level_labels():
    assert datasets.has_sentence_level("propara", "test")
    assert not datasets.has_sentence_level("propara", "validation")
    assert not datasets.has_sentence_level(str(EXAMPLES), "test")


@pytest.mark.usefixtures("propara_data")
def test_propara_is_found_by_name():
    ids = {grid.procedure.id for grid in datasets.load("propara", "validation")}
    assert len(ids) == 43
    assert {row.paragraph for row in datasets.answers("propara", "validation")} == ids


@pytest.mark.parametrize(("split", "count"), [("train", 8), ("dev", 3), ("test", 3)])
def test_examples_show_every_state_and_take_their_locations_from_the_text(split, count):
    grids = datasets.load(str(EXAMPLES), split)
    assert len(grids) == count
    states = {state for grid in grids for track in grid.tracks for state in track.states}
    assert states == set(PROPARA.states)
    for grid in grids:
        places = {place for track in grid.tracks for place in track.locations} - {"-", "?"}
        assert all(place in " ".join(grid.procedure.steps) for place in places)


def test_one_file_has_train_and_dev():
    splits = ("train", "validation", "test")
    found = [datasets.has_split(str(EXAMPLES / "train.jsonl"), split) for split in splits]
    assert found == [True, True, False]
