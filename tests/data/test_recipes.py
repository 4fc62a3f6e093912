import json
import pickle
import re
from collections import OrderedDict
from itertools import pairwise

import msgspec
import pytest

from set_jax.data import datasets, recipes, recipes_rebuild
from set_jax.errors import InputError
from set_jax.procedure import RECIPES, Track

PAIR = {
    "id": 4,
    "entity": "egg",
    "sentence_list": [{"id": 1, "sentence": "beat the egg ."}],
    "gold_loc_seq": ["-", "bowl"],
    "gold_state_seq": ["E"],
    "topic": "ignored",
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SET_JAX_DATA_DIR", str(tmp_path))
    for name in ("koala", "npn"):
        (tmp_path / "recipes" / name).mkdir(parents=True)
    return tmp_path / "recipes"


@pytest.mark.usefixtures("propara_data")
@pytest.mark.parametrize(
    ("split", "counts"), [("validation", (86, 756, 1268)), ("test", (87, 737, 1280))]
)
def test_the_published_counts(split, counts):
    grids = datasets.load("recipes", split)
    tracks = [track for grid in grids for track in grid.tracks]
    changes = sum(a != b for track in tracks for a, b in pairwise(track.locations))
    assert (len(grids), len(tracks), changes) == counts
    assert {grid.scheme for grid in grids} == {RECIPES}


@pytest.mark.parametrize("form", ["jsonl", "pickle"])
def test_the_rebuild_equals_koalas_files(shared, folder, form):
    for part in ("dev", "test"):
        source = shared / f"data/recipes/npn/{part}.jsonl"
        if form == "jsonl":
            (folder / "npn" / source.name).symlink_to(source)
        else:
            records = [json.loads(line) for line in source.read_text().splitlines()]
            (folder / f"npn/{part}2.pickle").write_bytes(pickle.dumps(records[::-1]))
    for split in ("train", "dev", "test"):
        expected = recipes.read_koala(shared / f"data/recipes/koala/{split}.json")
        assert datasets.load("recipes", split) == expected


def test_gold_follows_from_the_annotation():
    annotation = {
        "id": "toast",
        "ingredient_list": ["rye_bread", "jam", "rye bread", "salt"],
        "text": {"3": ["eat"], "1": ["toast", "it"], "0": ["slice"], "2": ["spread"]},
        "ingredients": {"0": [0], "1": [0], "2": [1, 2], "3": [0, 1]},
        "events": {"1": {"location": ["grill", "rack"]}, "2": {"location": ["unknown"]}},
    }
    recipe = msgspec.json.decode(json.dumps(annotation), type=recipes_rebuild.Annotation)
    grid = recipes_rebuild.gold_grid("1", recipe, [3], "here")
    assert grid.procedure.steps == ("slice", "toast it", "spread", "eat")
    assert grid.tracks == (
        Track("rye bread", ("exist", "exist", "outside", "exist"), ("-", "?", *["grill"] * 3)),
        Track("jam", ("outside", "outside", "exist", "exist"), ("-", "-", "-", "?", "?")),
    )


def test_the_split_table_holds_no_text():
    _, *rows = recipes_rebuild.SPLIT_TABLE.read_text().splitlines()
    assert len(rows) == 866
    assert all(re.fullmatch(r"\d+\t(train|dev|test)\t\d+\t(-|[\d,]+)", row) for row in rows)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (pickle.dumps([OrderedDict()]), "names collections.OrderedDict"),
        (pickle.dumps([{"id": "toast"}])[:-3], "dev2.pickle: is not the Recipes annotation"),
        (pickle.dumps([{"id": "toast"}]), "missing required field"),
        (pickle.dumps([]), "holds 0 recipes .* needs 866"),
    ],
)
def test_a_pickle_must_be_the_annotation_in_plain_data(folder, content, cause):
    for part in ("dev", "test"):
        (folder / f"npn/{part}2.pickle").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        datasets.load("recipes", "dev")


@pytest.mark.usefixtures("folder")
def test_missing_data_says_which_file_to_put_where():
    with pytest.raises(InputError, match=r"npn/dev2.pickle: not found.*Lexis"):
        datasets.load("recipes", "dev")


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ({"gold_state_seq": ["M"]}, r"Invalid enum value 'M' - at `\$\[1\]"),
        ({"gold_loc_seq": ["-"]}, "has 1 locations, but needs 2"),
        ({"sentence_list": [{"sentence": "other"}]}, "different sentences"),
    ],
)
def test_a_bad_koala_file_is_refused(folder, second, cause):
    (folder / "koala/dev.json").write_text(json.dumps([PAIR, PAIR | {"entity": "oil"} | second]))
    with pytest.raises(InputError, match=f"dev.json: .*{cause}"):
        datasets.load("recipes", "dev")
