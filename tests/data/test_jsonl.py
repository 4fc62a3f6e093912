import io
import json

import numpy as np
import pytest
from grid_strategies import grids
from hypothesis import given
from hypothesis import strategies as st

from set_jax.data import documents, jsonl
from set_jax.errors import InputError
from set_jax.output import records
from set_jax.procedure import Grid, Procedure, Span, Track

STEPS = ["Rain falls on the soil.", "Roots take up the water."]


@pytest.fixture
def file_of(tmp_path):
    def write(*records):
        path = tmp_path / "in.jsonl"
        lines = [item if isinstance(item, str) else json.dumps(item) for item in records]
        path.write_text("\n".join(lines), encoding="utf-8")
        return path

    return write


def water(**labels):
    return {"steps": STEPS, "entities": [{"name": "water", **labels}]}


def test_entities_may_be_strings_objects_or_absent(file_of):
    path = file_of({"steps": STEPS, "entities": ["rain", {"name": "water"}]}, {"steps": STEPS})
    assert [item.entities for item in documents.read(path)] == [("rain", "water"), ()]


def test_ids_are_text_and_default_to_file_and_line(file_of):
    path = file_of({"id": 0, "steps": STEPS}, "", {"steps": STEPS})
    found = [(item.id, item.source) for item in documents.read(path)]
    assert found == [("0", f"{path}:1"), ("in.jsonl:3", f"{path}:3")]


def test_states_follow_from_trimmed_locations(file_of):
    (grid,) = jsonl.read_grids(file_of(water(locations=["- ", "soil", " soil"])))
    assert grid["water"] == Track("water", ("create", "exist"), ("-", "soil", "soil"))


def test_a_stated_move_may_end_where_it_began(file_of):
    (grid,) = jsonl.read_grids(file_of(water(locations=["?"] * 3, states=["move", "exist"])))
    assert grid["water"].states == ("move", "exist")


@pytest.mark.parametrize("states", [["move", "move"], ["move"], ["move", "vanish"]])
def test_stale_states_get_advice_but_do_not_stop_tracking(file_of, states):
    path = file_of(water(locations=["?", "soil", "-"], states=states))
    with pytest.raises(InputError, match=r"in\.jsonl:1: .*'water'.*fix `states`, or delete it"):
        list(jsonl.read_grids(path))
    assert next(documents.read(path)).entities == ("water",)


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ('{"steps": ["a"],}', "each line must be one JSON object"),
        ('{"steps": ["\\ud800"]}', "each line must be one JSON object"),
        ("[]", "Expected `object`"),
        ({"text": "a"}, "missing required field `steps`"),
        ({"steps": "a"}, "Expected `array`"),
        ({"steps": []}, "has no steps"),
        ({"steps": ["a"] * 2001}, "the limit is 2,000"),
        ({"steps": ["a"], "entities": ["b"] * 501}, "the limit is 500"),
        ({"steps": ["a" * 1_000_001]}, "the limit is 1,000,000"),
        pytest.param("[" * 100_000, "nested more than 50 deep", id="bottomless"),
        ({"steps": STEPS}, "has no `entities`"),
        (water(), "has no `locations` for 'water'"),
        (water(locations=["?"]), "needs 3: one for the start and one after each step$"),
        (water(locations=["?", None, "?"]), "write '\\?' for unknown"),
        (water(locations=["?", "", "?"]), "has an empty location"),
        ({"steps": ["a"], "entities": [{"name": "b", "locations": ["?", "?"]}] * 2}, "'b' twice"),
    ],
)
def test_a_bad_record_is_refused_with_its_line(file_of, record, cause):
    path = file_of(water(locations=["?"] * 3), record)
    with pytest.raises(InputError, match=rf"in\.jsonl:2: .*{cause}"):
        list(jsonl.read_grids(path))


def test_nesting_stops_at_fifty_and_brackets_in_text_do_not_count(file_of):
    def nested(depth):
        return {"steps": ["[" * 99], "notes": json.loads("[" * (depth - 1) + "]" * (depth - 1))}

    procedures = documents.read(file_of(nested(50), nested(51)))
    assert next(procedures).steps == ("[" * 99,)
    with pytest.raises(InputError, match="nested more than 50 deep"):
        next(procedures)


def test_predictions_have_confidences_and_spans_and_read_back(file_of):
    labels = ("water", ("move", "exist"), ("?", "soil", "soil"))
    spans = (None, Span(1, np.int32(18), 22), Span(1, 18, 22))
    track = Track(*labels, (np.float32(0.987654), 0.5), spans)
    file = io.StringIO()
    records.write([Grid(Procedure("p1", tuple(STEPS), ("water",)), (track,))], file)
    (entity,) = json.loads(file.getvalue())["entities"]
    assert entity["confidences"] == [0.9877, 0.5]
    assert entity["spans"] == [None, *[{"step": 1, "start": 18, "end": 22}] * 2]
    assert next(jsonl.read_grids(file_of(file.getvalue()))).tracks == (Track(*labels),)


@pytest.mark.parametrize("are_supplies", [True, False])
def test_a_list_of_supplies_is_still_one_when_read_back(file_of, are_supplies):
    procedure = Procedure("p1", tuple(STEPS), ("water",), are_supplies=are_supplies)
    file = io.StringIO()
    records.write([Grid(procedure, (Track("water", ("exist",) * 2, ("?",) * 3),))], file)
    assert json.loads(file.getvalue()).get("are_supplies") == (are_supplies or None)
    path = file_of(file.getvalue())
    assert next(documents.read(path)).are_supplies is are_supplies
    assert next(jsonl.read_grids(path)).procedure.are_supplies is are_supplies
    assert not next(documents.read(path, ["rain"])).are_supplies


@given(written=st.lists(grids(), min_size=1, max_size=2))
def test_round_trip(tmp_path_factory, written):
    path = tmp_path_factory.mktemp("round_trip") / "out.jsonl"
    with path.open("w", encoding="utf-8") as file:
        records.write(written, file)
    assert list(jsonl.read_grids(path)) == written
