"""JSON, web pages and tables."""

import csv
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from set_jax import InputError, read
from set_jax.data import propara

STEPS = ("Boil ½ cup of Žatec\t{water}.", "Add tea & <img src=x>, then stir.")
A, B = STEPS
RECIPE = {"@type": "Recipe", "recipeIngredient": ["2 tsp tea"], "recipeInstructions": STEPS}


def step(text, **more):
    return {"@type": "HowToStep", "text": text, **more}


def page(*blocks):
    scripts = (f"<SCRIPT type='application/LD+JSON'>{block}</SCRIPT>" for block in blocks)
    return f"<!doctype html><title>Tea</title>{''.join(scripts)}<p>Stir."


def contents(procedures):
    return [(each.id, each.steps, each.entities) for each in procedures]


@pytest.mark.parametrize(
    "instructions",
    [
        [A, B, "🛈 It keeps."],
        f"{A}\r\n{B}",
        f"{A} {B}",
        f"1. {A}\n2. {B}",
        f"<ol><li>{A}</li><li><b>{B.replace('&', '&amp;amp;')}</b></li></ol>",
        [step(A, name="Water"), {"@type": "HowToStep", "name": B}],
        [step(f"{A} {B}")],
        [step(B, position="10"), step(A, position=9)],
        [{"@type": "HowToSection", "name": "Tea", "itemListElement": [step(A), step(B)]}],
        {"@type": "ItemList", "itemListElement": [{"item": step(A)}, {"item": step(B)}]},
        [step("", itemListElement=[{"text": A}, {"@type": "HowToTip", "text": "Hot!"}]), step(B)],
    ],
)
def test_each_form_of_instructions_gives_the_steps(read_text, instructions):
    text = json.dumps(RECIPE | {"recipeInstructions": instructions}, indent=1)
    assert contents(read_text(text, "a.json")) == [("a.json", STEPS, ("tea",))]


@pytest.mark.parametrize(
    "value",
    [
        [RECIPE],
        {"@graph": [{"@type": "WebSite"}, RECIPE | {"@type": ["Thing", "schema:Recipe"]}]},
        {"@type": "WebPage", "mainEntity": RECIPE},
        {"@type": "HowTo", "supply": {"name": "tea"}, "step": [step(A), step(B)]},
        [{"@type": "HowTo", "tool": "tea", "step": [{"@id": "1"}, B]}, step(A) | {"@id": "1"}],
    ],
)
def test_a_recipe_is_found_wherever_it_lies(read_text, value):
    text = json.dumps(value)
    assert contents(read_text(text, "a.jsonld")) == [("a.jsonld", STEPS, ("tea",))]
    html = page("{broken", f"//<![CDATA[\n{text}\n//]]>", text)
    assert contents(read_text(html, "a.html")) == [("a.html", STEPS, ("tea",))]


def test_files_may_hold_many_procedures_of_any_shape(read_text):
    own = {"steps": STEPS, "entities": ["tea"]}
    grid = {"para_id": "7", "sentence_texts": STEPS, "participants": ["tea"], "states": []}
    lines = "\n".join(map(json.dumps, [own, RECIPE, grid]))
    for name, text, ids in [
        ("a.jsonl", lines, ["a.jsonl:1", "a.jsonl:2", "7"]),
        ("a.json", lines, ["a.json:1", "a.json:2", "7"]),
        ("a.json", json.dumps([RECIPE, RECIPE]), ["a.json#1", "a.json#2"]),
        ("a.json", json.dumps([own, grid], indent=0), ["a.json#1", "7"]),
        ("a.json", "[\n" + ",\n".join([json.dumps(own)] * 2) + "]", ["a.json#1", "a.json#2"]),
    ]:
        assert contents(read_text(text, name)) == [(id, STEPS, ("tea",)) for id in ids]


TABLE = [["a", 1, A], ["a", 2, B], ["b", 1, B]]


def table(rows, delimiter=","):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter).writerows(rows)
    return file.getvalue()


@pytest.mark.parametrize("delimiter", ",;\t")
@pytest.mark.parametrize(
    "rows",
    [
        TABLE,
        [["", *row] for row in TABLE],
        [["id", "step", "text"], *TABLE],
        [
            ["Steps"],
            [],
            [" Recipe", "Step No.", "INSTRUCTION "],
            TABLE[0],
            ["", "", ""],
            *TABLE[1:],
        ],
        [["id", "step", "text"], TABLE[1], TABLE[0], ["id", "step", "text"], TABLE[2]],
        [["step", "minutes", "procedure"], [A, 5, "a"], [B, 1, ""], [B, 2, "b"]],
        [["id", "text"], ["a", A], ["A.", B], ["b", B]],
        [["title", "directions"], ["a", json.dumps(STEPS)], ["b", B]],
        [["id", "steps"], ["a", f"{A}|{B}"], ["b", B]],
        [["id", "text"], ["a", f"{A} {B}"], ["b", B]],
        [["title", "steps"], ["a", f"1. {A}\n2. {B}"], ["b", B]],
    ],
)
def test_each_layout_of_a_table_gives_its_procedures(read_text, rows, delimiter):
    expected = [("a", STEPS, ()), ("b", (B,), ())]
    assert contents(read_text("\ufeff" + table(rows, delimiter), "a.csv")) == expected


@pytest.mark.parametrize(
    "text",
    [
        table([[A], [B]]),
        table([[1, A], [2, B]]),
        f"Step\n{A}\n{B}",
        table([["id", "step"], [1, A], [2, B]]),
        table([["Steps"], [A], [B]]),
        table([["Step", "What to do"], [1, A], [2, B]]),
        table([["Step #", "Minutes", "What to do", "Notes"], [1, 5, A, ""], [2, 10, B, ""]]),
        table([["Step", "Procedure"], [1, A], [2, B]]),
        table([["Step", "Procedure", "Notes"], [1, A, "Keep it cold"], [2, B, "Be quick"]]),
        table([["Step", "What to do", "Notes"], [1, A, "Keep it cold"], [2, B, "Be quick"]]),
        table([["Step", "Title", "Description"], [1, "One", A], [2, "Two", B]]),
        table([["No", "Name", "Details"], [1, "One", A], [2, "Two", B]]),
        table([["Step", "Action", "Description"], [1, A, "Heats it up"], [2, B, "Makes tea"]]),
        table([["Step", "Action", "Description"], [1, "Boil", A], [2, "Pour", B]]),
        table([["Step", "Action", "Details"], [1, A, "A kettle is the best for it."], [2, B, ""]]),
        table([["Step", "Details"], [A, "100 C"], [B, "5 min"]]),
        table([["Step", "Task", "Details", "Owner"], [1, A, "1 l", "me"], [2, B, "slowly", "me"]]),
    ],
)
def test_a_table_with_no_ids_is_one_procedure(read_text, text):
    assert contents(read_text(text, "a.csv")) == [("a.csv", STEPS, ())]


@pytest.mark.parametrize(
    ("column", "cells", "entities"),
    [
        ("entities", ["water; ice, tea", "tea"], ("water; ice", "tea")),
        ("ingredients", ["1 cup water, cold; 2 tsp tea", ""], ("water", "tea")),
        ("Ingredients used", ["1 cup water", "2 tsp tea"], ("water", "tea")),
        ("ingredients", ['["1 cup water", "tea"]', "[]"], ("water", "tea")),
        ("ingredients", [str(["1 cup water", "cook's salt"]), "[]"], ("water", "cook's salt")),
    ],
)
def test_a_column_may_give_the_entities(read_text, column, cells, entities):
    text = table([["text", column], *zip(STEPS, cells, strict=True)])
    assert read_text(text, "a.csv")[0].entities == entities


@pytest.mark.parametrize("cell", [f"{A} {B}", json.dumps(STEPS), str(list(STEPS))])
def test_numbered_rows_may_be_whole_procedures(read_text, cell):
    text = table([["No", "Title", "Directions"], [1, "a", cell], [2, "b", B]])
    assert contents(read_text(text, "a.csv")) == [("a", STEPS, ()), ("b", (B,), ())]


@pytest.mark.parametrize("column", ["Procedure", "Preparation"])
def test_a_description_is_not_taken_for_the_steps_beside_it(read_text, column):
    blurb = "A soothing drink that is just the thing for a rainy afternoon at home."
    text = table([["Name", "Description", column], ["a", blurb, f"{A} {B}"], ["b", blurb, B]])
    assert contents(read_text(text, "a.csv")) == [("a", STEPS, ()), ("b", (B,), ())]


@pytest.mark.parametrize("last", [[3, "Pour", B], ["", "Serve", B]])
def test_a_steps_title_may_repeat_and_its_number_be_missing(read_text, last):
    text = table([["Step", "Name", "Text"], [1, "Boil", A], [2, "Pour", B], last])
    assert contents(read_text(text, "a.csv")) == [("a.csv", (A, B, B), ())]


@given(st.lists(st.text("a'\"\\,]Ž", max_size=5).map("X{}.".format), min_size=1, max_size=3))
def test_a_list_as_pandas_saves_it_comes_back(read_text, steps):
    assert read_text(table([["id", "steps"], ["a", str(steps)]]), "a.csv")[0].steps == tuple(steps)


@given(st.lists(st.text('ab ,;"\tŽ', max_size=6).map(lambda text: f"X{text}."), min_size=1))
def test_what_a_spreadsheet_saves_comes_back(read_text, steps):
    rows = [["step", "text"], *enumerate(steps, 1)]
    for name, delimiter in (("a.csv", ","), ("a.csv", ";"), ("a.tsv", "\t")):
        assert read_text(table(rows, delimiter), name)[0].steps == tuple(steps)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", '{\n"steps": ["Boil.",]\n}', "a.json:2: is not valid JSON"),
        ("a.json", '{"@type": "Person"}', "has no schema.org Recipe or HowTo"),
        ("a.json", json.dumps(RECIPE | {"recipeInstructions": []}), "has no steps"),
        ("a.jsonl", json.dumps({"@graph": [RECIPE] * 2}), "a.jsonl:1: has 2 recipes"),
        ("a.html", page(), "has no schema.org Recipe or HowTo .* paste its steps"),
        ("a.html", page('{"@type": "Recipe",}'), "JSON-LD blocks is not valid JSON"),
        ("a.csv", "x,y\nBoil.,Pour.", "a.csv:1: has no column of steps"),
        ("a.csv", "Schritt,Was\n1,Boil.\n2,Pour.", "a.csv:1: .* name that column `text`"),
        ("a.csv", "Step,Do,Why\n1,Boil.,Heat\n2,Pour.,", "a.csv:1: .* name that column `text`"),
        ("a.csv", "id,text\na,Boil.\na,Pour, then wait.", "a.csv:3: has more cells"),
        ("a.csv", 'id,text\na,"Boil.\na,Pour.', "a.csv:2: has a stray or unclosed quote"),
        ("a.csv", "id,text\na,Boil.\nb,Fry.\na,Pour.", "a.csv:4: the rows of 'a' are not together"),
        ("a.csv", "step,text\n1,Boil.\n2,\n3,Pour.", "a.csv:3: has no text in step 2"),
        ("a.tsv", "4\t1\twater\tMOVE\t?\tsoil", "give the sentences.tsv"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(read_text, name, text, message):
    with pytest.raises(InputError, match=message):
        read_text(text, name)


@pytest.mark.parametrize("name", ["test", "test/sentences.tsv", "grids.v1.test.json"])
def test_propara_s_files_give_the_data_set(propara_data, name):
    def by_id(procedures):
        return {p.id: ([step.strip() for step in p.steps], set(p.entities)) for p in procedures}

    assert by_id(read(propara_data / name)) == by_id(g.procedure for g in propara.load("test"))


def test_real_documents_give_their_steps_and_ingredients(shared):
    wild = shared / "data" / "wild"
    for procedure in read(wild / "protocols"):
        lines = (wild / "protocols" / procedure.id).read_text("utf-8").splitlines()
        assert list(procedure.steps) == [line.replace("\xa0", " ").strip() for line in lines[1:]]
    for procedure in read(wild / "markdown"):
        lines = (wild / "markdown" / procedure.id).read_text("utf-8").splitlines()
        assert len(procedure.steps) == sum(line[:1].isdigit() for line in lines)
    recipes = [*read(wild / "markdown"), *read(wild / "jsonld")]
    assert len(recipes) == 35
    for recipe in recipes:
        assert len(recipe.entities) >= 3
        assert not any(character.isnumeric() for character in "".join(recipe.entities))
