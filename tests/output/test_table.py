import re
import unicodedata

import pytest
from grid_strategies import grid_of, grids
from hypothesis import given
from output_samples import ICE, SOUP, written
from rich.cells import cell_len


@pytest.fixture(scope="module", autouse=True)
def plain_console():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COLUMNS", "80")
        patch.setenv("TTY_COMPATIBLE", "0")
        yield


def shown(grid):
    return written("table", grid)


def rows_of(grid):
    return [re.split(r"\s{2,}", line.strip()) for line in shown(grid).splitlines()]


def test_an_entity_goes_by_its_first_alias_unless_another_has_it():
    grid = grid_of(["Wait."], dict.fromkeys(("sea salt; salt", "oil", "oil; fat"), ("?", "pan")))
    assert rows_of(grid)[1] == ["Step", "sea salt", "oil", "oil; fat"]
    assert "sea salt;" not in shown(grid) + written("html", grid)


def test_changes_are_marked_without_colour():
    grid = grid_of(["Brew.", "Wait.", "Pour.", "Drink."], {"tea": ["-", "pot", "pot", "mug", "-"]})
    rows = rows_of(grid)
    assert rows[1] == ["Step", "tea"]
    assert rows[3:8] == [
        ["(start)", "-"],
        ["1", "Brew.", "+ pot"],
        ["2", "Wait.", "pot"],
        ["3", "Pour.", "→ mug"],
        ["4", "Drink.", "✕ destroyed"],
    ]


def test_a_procedure_without_entities_shows_its_steps():
    assert "Wait." in shown(grid_of(["Wait."], {}))


@pytest.mark.parametrize(
    ("text", "expected"),
    [("[/b]:tea:{0}", "[/b]:tea:{0}"), ("\x1b[2J\x9b\u202e", r"\x1b[2J\x9b\u202e")],
)
def test_text_is_never_markup_or_a_terminal_command(text, expected):
    assert shown(grid_of([text], {text: ["?", text]}, id=text)).count(expected) == 6


def test_unsure_cells_are_marked_and_the_summary_follows():
    assert rows_of(ICE)[3:12] == [
        ["(start)", "carton", "-"],
        ["1", "Fill a tray from the carton.", "→ tray", "-"],
        ["2", "The juice freezes.", "✕ destroyed ~", "+ tray"],
        ["3", "Drop it in a glass.", "-", "→ glass ~"],
        [""],
        ["Inputs", "juice"],
        ["Outputs", "ice"],
        ["Conversions", "juice ⇒ ice (step 2; tray)"],
        ["Moves", "juice: carton → tray (1)"],
    ]


def test_a_route_starts_afresh_where_an_entity_reappears():
    grid = grid_of("abcde", {"dew": ["leaf", "air", "sky", "-", "web", "soil"]})
    assert ["Moves", "dew: leaf → air (1) → sky (2); web → soil (5)"] in rows_of(grid)


def test_recipes_show_who_takes_part():
    assert [row[2] for row in rows_of(SOUP)[4:8]] == ["• ?", "→ pot", "pot", "• pot"]
    assert "not used yet" in shown(SOUP)
    assert "Outputs" not in shown(SOUP)


def test_entities_that_do_not_fit_are_listed_under_the_steps_that_change_them():
    entities = {f"seed {n}": ["?"] * 3 for n in range(8)}
    entities |= {"seed 0": ["?", "bed", "-"], "seed 1": ["?", "bed", "?"]}
    rows = rows_of(grid_of(["Sow two in the bed.", "Wait."], entities))
    assert rows[2] == [", ".join(entities) + " at ?"]
    assert rows[3:8] == [
        ["1", "Sow two in the bed."],
        ["→", "seed 0, seed 1 to bed"],
        ["2", "Wait."],
        ["✕", "seed 0 destroyed"],
        ["→", "seed 1 to ?"],
    ]


def test_the_list_names_entities_that_never_appear_and_joins_like_routes():
    entities = {name * 20: ["jar", "pot"] for name in "ab"} | {"c" * 20: ["-", "-"]}
    rows = rows_of(grid_of(["Tip both into the big pot."], entities))
    assert rows[3] == ["c" * 20 + ": does not exist"]
    assert ["Moves", f"{'a' * 20}, {'b' * 20}: jar → pot (1)"] in rows


@pytest.mark.parametrize("count", [1, 20])
@pytest.mark.parametrize("width", [56, 80, 200])
def test_long_text_wraps_with_nothing_cut_off(monkeypatch, width, count):
    monkeypatch.setenv("COLUMNS", str(width))
    entities = {"Z" * (30 + size): ["水" * (30 + size)] * 2 for size in range(count)}
    text = shown(grid_of(["Q" * 150], entities))
    assert max(map(cell_len, text.splitlines())) <= width
    assert text.count("Z") == sum(map(len, entities))
    assert text.count("水") == text.count("Z") * (2 if count == 1 else 1)
    assert text.count("Q") == 150


def test_a_long_grid_repeats_its_header():
    rows = rows_of(grid_of(["Wait."] * 100, {"tea": ["pot"] * 101}))
    assert rows.count(["Step", "tea"]) == 3
    assert [int(row[0]) for row in rows if row[0].isdigit() and row[1:]] == list(range(1, 101))


def test_many_entities_add_lines_only_where_they_change():
    entities = {f"e{n}": ["a"] * (n + 1) + ["b"] * (300 - n) for n in range(100)}
    assert len(rows_of(grid_of(["Wait."] * 300, entities))) < 300 + 2 * 100 + 30


def test_a_terminal_gets_colour(monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert "\x1b[32m+ tray\x1b[0m" in shown(ICE)


@given(grids())
def test_no_control_character_reaches_the_terminal(grid):
    assert {char for char in shown(grid) if unicodedata.category(char) == "Cc"} == {"\n"}
