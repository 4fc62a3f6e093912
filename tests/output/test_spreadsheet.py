import csv
import io

import pytest
from grid_strategies import grid_of, grids
from hypothesis import given
from output_samples import AWKWARD, ICE, SOUP, written


def rows_of(*grids):
    text = written("csv", *grids)
    assert text.startswith("\ufeff")
    return list(csv.DictReader(io.StringIO(text[1:], newline="")))


def test_one_table_holds_states_and_summaries():
    rows = rows_of(ICE, SOUP)
    assert rows[1] == {
        "id": "7",
        "kind": "state",
        "step": "2",
        "entity": "juice",
        "before": "tray",
        "after": "-",
        "becomes": "",
        "state": "destroy",
        "confidence": "0.4",
        "text": "The juice freezes.",
    }
    assert [row["kind"] for row in rows] == [
        *["state"] * 6,
        *["input", "output", "conversion", "move", "move"],
        *["state"] * 8,
        *["input", "move"],
    ]


def user_cells(text):
    row = rows_of(grid_of([text], {text: [text, text]}, id=text))[0]
    return {row[column] for column in ("id", "entity", "before", "after", "text")}


@pytest.mark.parametrize("text", [*AWKWARD[:-1], "a,b\r\nc", "1+1=2"])
def test_text_comes_back_as_written(text):
    assert user_cells(text) == {text}


@pytest.mark.parametrize("text", ["=1+1", "+1", "-80 °C", "@SUM(A1)", " =1", "\tx", "\rx", "＝1"])
def test_what_could_be_a_formula_stays_text(text):
    assert user_cells(text) == {"'" + text}


@given(grids())
def test_no_cell_opens_a_formula_or_leaves_its_row(grid):
    rows = rows_of(grid)
    assert sum(row["kind"] == "state" for row in rows) == len(list(grid.rows()))
    for cell in (cell for row in rows for cell in row.values()):
        assert cell == "-" or not cell.lstrip().startswith(("=", "+", "-", "@"))
