"""Labelled files under Recipes' scheme."""

import json

import pytest

from set_jax.data import datasets, jsonl
from set_jax.errors import InputError
from set_jax.output import writers
from set_jax.procedure import PROPARA, RECIPES, Grid, Procedure, Track


def line(*states, **keys):
    entity = {"name": "egg", "locations": ["-", "?", "pan"], "states": states or None}
    return json.dumps({"steps": ["Beat.", "Fry."], "entities": [entity], **keys}) + "\n"


def test_a_grid_survives_both_formats(tmp_path):
    track = Track("egg", ("exist",), ("-", "pan"))
    grid = Grid(Procedure("a", ("Fry.",), ("egg",)), (track,), RECIPES)
    for format in ("jsonl", "tsv"):
        writers.write([grid], format, path := tmp_path / f"out.{format}")
        assert datasets.read_predictions(path, "recipes") == list(grid.rows())
    assert path.read_text() == "a\t1\tegg\tEXIST\t-\tpan\n"
    assert list(jsonl.read_grids(tmp_path / "out.jsonl")) == [grid]


def test_a_later_line_or_the_training_set_may_show_the_scheme(tmp_path):
    (tmp_path / "train.jsonl").write_text(line("exist", "exist") + line("outside", "exist"))
    (tmp_path / "dev.jsonl").write_text(line("exist", "exist"))
    (tmp_path / "test.jsonl").write_text(line("create", "move"))
    grids = [g for split in ("train", "dev", "test") for g in datasets.load(str(tmp_path), split)]
    assert [grid.scheme for grid in grids] == [RECIPES, RECIPES, RECIPES, PROPARA]


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        (line("create", "move"), "Recipes has only 'exist' and 'outside'"),
        (line(), "no `states` for 'egg'"),
        (line(scheme="propara"), "names the scheme 'propara' in a file of 'recipes'"),
    ],
)
def test_a_file_has_one_scheme(tmp_path, second, cause):
    (path := tmp_path / "data.jsonl").write_text(line("outside", "exist") + second)
    with pytest.raises(InputError, match=f"data.jsonl:2: .*{cause}"):
        list(jsonl.read_grids(path))


def test_rows_have_one_scheme(tmp_path):
    (path := tmp_path / "rows.tsv").write_text("1\t1\ta\tEXIST\t-\t?\n1\t2\ta\tMOVE\t?\tpan\n")
    with pytest.raises(InputError, match=r"rows.tsv:2: .*one of EXIST, OUTSIDE"):
        datasets.read_predictions(path, "recipes")
    with pytest.raises(InputError, match=r"rows.tsv:1: .*one of NONE, CREATE, DESTROY, MOVE"):
        datasets.read_predictions(path, "propara")
