import io
import re
import unicodedata

import pytest
from grid_strategies import grid_of, grids
from hypothesis import given
from rich.cells import cell_len

from set_jax.output import table


@pytest.fixture(scope="module", autouse=True)
def plain_console():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COLUMNS", "80")
        patch.setenv("TTY_COMPATIBLE", "0")
        yield


def shown(grid):
    file = io.StringIO()
    table.write([grid], file)
    return file.getvalue()


def test_changes_are_marked_without_colour():
    grid = grid_of(["Brew.", "Wait.", "Pour.", "Drink."], {"tea": ["-", "pot", "pot", "mug", "-"]})
    rows = [re.split(r"\s{2,}", line.strip()) for line in shown(grid).splitlines()]
    assert rows[1] == ["Step", "tea"]
    assert rows[3:8] == [
        ["(start)", "-"],
        ["1", "Brew.", "+ pot"],
        ["2", "Wait.", "pot"],
        ["3", "Pour.", "→ mug"],
        ["4", "Drink.", "destroyed"],
    ]


def test_a_procedure_without_entities_shows_its_steps():
    assert "Wait." in shown(grid_of(["Wait."], {}))


@pytest.mark.parametrize(
    ("text", "expected"),
    [("[/b]:tea:{0}", "[/b]:tea:{0}"), ("\x1b[2J\x9b\u202e", r"\x1b[2J\x9b\u202e")],
)
def test_text_is_never_markup_or_a_terminal_command(text, expected):
    assert shown(grid_of([text], {text: ["?", text]}, id=text)).count(expected) == 4


@pytest.mark.parametrize("width", [56, 80, 200])
def test_twenty_entities_fit_with_nothing_cut_off(monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    entities = {"Z" * size: ["?", "水" * size] for size in range(2, 42, 2)}
    text = shown(grid_of(["Q" * 150], entities))
    assert max(map(cell_len, text.splitlines())) <= width
    assert text.count("Z") == text.count("水") == sum(map(len, entities))
    assert text.count("Q") == 150 * text.count("(start)")


@given(grids())
def test_no_control_character_reaches_the_terminal(grid):
    assert {char for char in shown(grid) if unicodedata.category(char) == "Cc"} == {"\n"}
