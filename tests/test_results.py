"""docs/results.md against the predictions that it reports."""

import json
import re

import pytest
from grid_strategies import grids
from hypothesis import given
from output_samples import SOUP
from tiny_runs import EXAMPLES, ROOT, tiny_experiment

from results import records, rows, running, tables
from set_jax.data import datasets
from set_jax.output import writers


def test_the_tables_are_what_the_recorded_predictions_score(propara_data):
    page = (ROOT / "docs/results.md").read_text("utf-8")
    assert all(f"<!-- results: {name} -->" in page for name in tables.COLUMNS)
    assert tables.refreshed(page) == page


def test_the_paired_comparisons_are_those_of_the_recorded_predictions(propara_data):
    page = " ".join((ROOT / "docs/results.md").read_text("utf-8").split())
    claims = re.findall(r"`(\w+)` minus `(\w+)` is (\S+ \[.+?\])", page)
    assert claims
    assert [(*pair, tables.difference(*pair)) for *pair, _ in claims] == claims


def test_every_row_has_its_gin_file_and_every_record_its_row():
    known = rows.load()
    assert {row.experiment().dataset for row in known.values()} == {"propara", "recipes"}
    assert {path.stem for path in records.FOLDER.iterdir()} <= known.keys()


@given(grids())
def test_a_record_keeps_states_and_locations(grid):
    for own in (grid, SOUP):
        assert records.Record.of([own], 0, "", None).grids([own]) == [own]


def test_a_row_is_trained_once_and_recorded_as_evaluate_scores_it(tmp_path, monkeypatch, cli):
    monkeypatch.setattr(records, "FOLDER", tmp_path)
    monkeypatch.setattr(rows.Row, "experiment", lambda _: tiny_experiment())
    row = rows.Row("Tiny", "tiny")
    running.measure(row, tmp_path / "runs", 1, again=False)
    monkeypatch.setattr(running.seeds, "train", lambda *_: pytest.fail("trained again"))
    running.measure(row, tmp_path / "runs", 1, again=False)
    (record,), kept = records.read("tiny"), tmp_path / "kept.tsv"
    writers.write(record.grids(datasets.load(str(EXAMPLES), "test")), "tsv", kept)
    split, own = ("--dataset", EXAMPLES, "--split", "test"), tmp_path / "own.tsv"
    cli("evaluate", "--model", tmp_path / "runs/tiny/seed-1234", *split, "--output", own)
    assert kept.read_text() == own.read_text()
    against = json.loads(cli("score", kept, "--against", own, *split, "--json").out)["against"]
    assert (against["f1"], against["interval"]) == (0, [0, 0])
    assert "not shown to differ" in cli("score", kept, "--against", own, *split).out
