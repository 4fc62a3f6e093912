"""Plain text and Markdown."""

import textwrap
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from set_jax import InputError
from set_jax.data.readers.sentences import split_sentences

STEPS = ("Sift the flour into a bowl.", "Add the eggs.", "Fry it in a pan.")
A, B, C = STEPS
NUMBERED = f"1. {A}\n2. {B}\n3. {C}\n"


@pytest.mark.parametrize(
    "marker",
    [
        *("1. ", "12)\t", "(3) ", "4.", "2.1. ", "5: ", "b) ", "1 - ", "- ", "-", " * ", "•"),
        *("- [ ] ", "Step 1: ", "Step 1 ", "STEP 2\n", "Step 1\n\n"),
    ],
)
def test_list_markers_are_not_part_of_a_step(read_text, marker):
    assert read_text(f"{marker}Boil the water.")[0].steps == ("Boil the water.",)


@pytest.mark.parametrize("name", ["a.txt", "a.md"])
@pytest.mark.parametrize(
    "step",
    [
        "1.5 cups go in the pot.",
        "2 eggs go in the pan.",
        "1:10 dilutions go on ice.",
        "-80 °C is cold enough.",
        "E. coli grows.",
        "Step 2 is repeated.",
        "Add ½ cup of Žatec\t{hops}.",
        "<img src=x> and =1+1 stay.",
    ],
)
def test_a_step_comes_back_as_written(read_text, step, name):
    assert read_text(f"{step}\n\n2. {step}\n- {step}", name)[0].steps == (step,) * 3


@pytest.mark.parametrize("name", ["a.txt", "a.md"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_line_ends_blank_lines_and_invisible_characters_make_no_difference(read_text, end, name):
    (found,) = read_text(f"\ufeff1. Boil\xa0it. {end}{end} {end}2.\xa0Pour.", name)
    assert (found.id, found.steps) == (name, ("Boil it.", "Pour."))


@pytest.mark.parametrize("name", ["a.txt", "a.md"])
@pytest.mark.parametrize(
    "text",
    [
        "\n".join(STEPS),
        "\n\n".join(STEPS),
        " ".join(STEPS),
        f"{A} {B}\n\n{C}",
        f"1. {A} 2. {B} 3. {C}",
        f"Pancakes\n========\n\n{NUMBERED}",
        f"Pancakes\n\n{A} {B} {C}",
        f"Pancakes\n\nMy aunt's best. We love them.\n\nServes 4\n\n{NUMBERED}\nBy Ann, in 1999.",
        f"---\ntitle: Pancakes\n---\n{NUMBERED}",
        f"+++\ntitle = 'Pancakes'\n+++\n{NUMBERED}",
        f"# Pancakes\n\nGood.\n\n## Method\n\n{NUMBERED}\n## Tips\n\n- Eat them warm.",
        f"{A}\nNote: lumps are fine.\n{B}\n{C}",
        f"Directions: {A} {B} {C}",
        f"## Directions\n### Batter\n- {A}\n- {B}\n### Frying\n- {C}",
        f"## Preparation\n{A}\n\n{B}\n## Frying\n{C}",
        f"## Step 1: Flour\n{A}\n## Step 2: {B}\n## Step 3\n{C}",
        f"1. For the batter:\n   - {A}\n   - {B}\n2. {C}",
        f"1. Sift the flour\n   into a bowl.\n2. {B}\n3. {C}",
    ],
)
def test_titles_notes_and_layout_make_no_difference(read_text, text, name):
    assert read_text(text, name)[0].steps == STEPS


@pytest.mark.parametrize("title", ["Pancakes", "Make Thin Pancakes", "Frying of thin pancakes"])
def test_a_first_line_unlike_the_rest_is_a_title(read_text, title):
    assert read_text("\n".join([title, *STEPS]))[0].steps == STEPS


@pytest.mark.parametrize("name", ["a.txt", "a.md"])
@pytest.mark.parametrize(
    ("text", "steps"),
    [
        ("Turn the dial to\n42.", ("Turn the dial to 42.",)),
        (f"{A}\nTurn the dial to\n42.\n{B}", (A, "Turn the dial to 42.", B)),
        (f"{A}\nTurn the dial to\n1.\n{B}", (A, "Turn the dial to 1.", B)),
        (f"{A} The pH then rises to\n7.5.\n\n{B}", (A, "The pH then rises to 7.5.", B)),
        (f"1. Turn the dial to\n42.\n2. {B}", ("Turn the dial to 42.", B)),
        (f"1. Turn the dial to\n   2.\n2. {B}", ("Turn the dial to 2.", B)),
        (f"{A}\n42.\n{B}", (A, "42.", B)),
        (f"{A}\n\n42.\n\n{B}", (A, "42.", B)),
        (f"{A}\n\n1.", (A, "1.")),
        (f"{NUMBERED}4.", STEPS),
        (f"1.\n{A}", (A,)),
        ("Method\n8.\nBoil it\n9.\nPour it\n10.\nWait", ("Boil it", "Pour it", "Wait")),
        ("1.1.\nBoil it\n1.2.\nPour it\n2.1.\nWait", ("Boil it", "Pour it", "Wait")),
    ],
)
def test_a_lone_number_is_a_marker_only_where_a_list_counts_so(read_text, text, steps, name):
    assert read_text(text, name)[0].steps == steps


def test_lines_that_count_up_are_a_list(read_text):
    assert read_text(f"1 {A}\n2 {B}\n3 {C}")[0].steps == STEPS


@pytest.mark.parametrize(
    "steps",
    [
        ("Boil water", "Add the tea.", "Wait."),
        ("Rain falls on the soil", "Roots take it up."),
        ("pour the water from the tap into the big kettle", "boil it", "wait"),
        ("Boil the water. Let it cool.", "Add the tea.", "Add the following:", "Wait."),
    ],
)
def test_no_line_of_steps_is_lost_or_joined(read_text, steps):
    assert read_text("\n".join(steps))[0].steps == steps


@pytest.mark.parametrize("name", ["a.txt", "a.md"])
@pytest.mark.parametrize("width", [40, 55, 72, 80])
def test_wrapped_prose_is_split_into_sentences(read_text, width, name):
    sentences = (
        "Magma rises from deep in the earth and gathers in a chamber under the volcano.",
        "The pressure pushes it up through the cracks in the rock above the chamber.",
        "It flows out over the slopes as lava.",
        "The lava cools in the air and turns into new rock.",
    )
    assert read_text(textwrap.fill(" ".join(sentences), width), name)[0].steps == sentences


@pytest.mark.parametrize("name", ["a.txt", "a.md"])
@pytest.mark.parametrize(
    "text",
    [
        f"Pancakes\n\nIngredients:\n2 cups of flour, sifted\n2 eggs\n\nMethod:\n{NUMBERED}",
        f"INGREDIENTS\n- 2 cups flour\n- 2 eggs\n\n{NUMBERED}\nNOTES\nThey keep for a day.",
        f"You will need: 2 cups flour, 2 eggs\n\n{A} {B} {C}",
        f"Pancakes\n2 cups flour\n2 eggs\n\n{A}\n{B}\n{C}",
        f"## Ingredients\n### Dry\n- flour\n### Wet\n- eggs\n## Tools\n- pan\n## Steps\n{NUMBERED}",
        f"## Ingredients\n- Batter\n  - flour\n  - eggs\n    - Any kind will do.\n\n{NUMBERED}",
        f"## Ingredients\n1. flour\n2. eggs\n## Steps\n{NUMBERED}",
        f"{NUMBERED}\n## Ingredients (for 4)\n- flour\n- eggs",
    ],
)
def test_the_ingredients_are_the_entities(read_text, text, name):
    (found,) = read_text(text, name)
    assert (found.steps, found.entities) == (STEPS, ("flour", "eggs"))


def test_markup_is_not_text(read_text):
    text = """\
        <div align="center">

        **Ingredients**

        | Amount | Item |
        |---|---|
        | 2 cups | [flour](flour.md) |
        | 2 | *eggs* |

        **Directions**

        1. Sift the `flour` into a ~~cup~~<b>bowl</b>. ![photo](a.png)
        <!-- 2. Rest. -->
        1. Add the **eggs**.

        > They may be cold.

        ```
        heat --to 180
        ```

        3. Fry it in a&nbsp;pan.
        """
    (found,) = read_text(textwrap.dedent(text), "a.md")
    assert (found.steps, found.entities) == (STEPS, ("flour", "eggs"))


def test_a_list_of_fragments_displaces_no_step(read_text):
    assert read_text(f"{A}\n- for a cake\n- for bread")[0].steps[0] == A


def test_what_is_under_an_item_belongs_to_its_step(read_text):
    (found,) = read_text(f"1. {A}\n   - {B}\n\n   {C}\n2. Serve.", "a.md")
    assert found.steps == (" ".join(STEPS), "Serve.")


def test_units_neither_end_a_sentence_nor_hide_its_end():
    sentences = [
        "Heat the oven to 350 °F.",
        'Grease a 9" pan.',
        'Add 2 Tbsp. Butter, 1 tsp. salt and approx. 2" of water.',
        "Bake for 5 min.",
        "Grow E. coli, e.g. in 1.5 ml tubes. (Optional)",
        "Weigh out 8 oz.",
        "Stir.",
    ]
    assert split_sentences(" ".join(sentences)) == sentences


PIECES = [*"\n\n \t.:-*#>|()[]\"'½Ž\u2028\x85\x1c🛈", "1. ", "Step 1", "Steps", "Supplies", "Mix a"]
TEXTS = st.lists(st.sampled_from([*PIECES, " or ", "2 cups ", "tsp."]), max_size=30).map("".join)


@given(TEXTS)
def test_splitting_loses_no_text(text):
    assert "".join("".join(split_sentences(text)).split()) == "".join(text.split())


@given(TEXTS, st.sampled_from(["a.txt", "a.md", "a.csv", "a.tsv"]))
def test_any_text_is_read_or_refused(read_text, text, name):
    with suppress(InputError):
        assert read_text(text, name)


ASIDES = (
    *("", "Tip:\nKeep it low.", "Warning:\n\nIt is hot.", "Notes:\n- It keeps.\n- It freezes."),
    *("### Storage", "## Tips\n\nAny pan will do.", "Equipment:\n- a pan"),
)


@given(
    st.sampled_from(["a.txt", "a.md"]),
    st.sampled_from(["", "## Method\n\n"]),
    st.lists(st.sampled_from(ASIDES), min_size=1, max_size=4),
)
def test_no_heading_within_a_numbered_list_hides_its_later_steps(read_text, name, heading, asides):
    steps = tuple(f"Add egg {letter}." for letter in "ABCDE"[: len(asides) + 1])
    items = zip(steps, [*asides, ""], strict=True)
    text = "".join(f"{n}. {step}\n\n{aside}\n\n" for n, (step, aside) in enumerate(items, 1))
    assert read_text(heading + text, name)[0].steps == steps


@pytest.mark.parametrize("name", ["a.txt", "a.md"])
@pytest.mark.parametrize(
    "text",
    [
        f"Directions:\n{A}\n\nTip:\nKeep it low.\n\n{B}\n\n{C}",
        f"{NUMBERED}\n## Notes\n\n1. It keeps.\n2. It freezes.\n3. It is good.\n4. It is cheap.",
        f"# Cakes\n## Batter\n- {A}\n- {B}\n## Directions for frying\n- {C}",
        f"# Cakes\n## Why we like them\nThey are quick. Ann made them.\n## Method\n{NUMBERED}",
        f"## Method\n### 1. Batter\n{A}\n{B}\n### 2. Storage\n{C}",
        f"## Step 1: Batter\n{A}\n{B}\n## Step 2: Storage\n{C}",
        f"## Method\n\nMake the batter:\n\n- {A}\n- {B}\n\nFor the cakes:\n\n- {C}",
        f"Purpose:\nIt feeds two.\n\n{NUMBERED}\nNotes:\n1. Use a good pan.",
        f"Directions:\n\nNote:\nIt is quick.\nIt is hot.\n\n{NUMBERED}",
        f"{NUMBERED}\nTip:\n\nCold butter is best.\n\nSalted butter will do.",
        f"Ingredients:\n- 2 eggs\n\n1. {A}\n2. {B}\n\nTips:\n- Any pan does.\n\n3. {C}",
        f"# Cakes\n## Serving\nServe them hot.\n## Ingredients\n- eggs\n## Method\n{NUMBERED}",
        f"## 1. Scope\nAll cooks.\n## 2. Procedure\n{NUMBERED}## 3. Revision history\nNone yet.",
        f"## Method\n{NUMBERED}## Tips for the best cakes\n- Use a good pan.",
        f"## Step 1: {A}\n- {B}\n- {C}",
        f"For the best cakes, patience helps.\n\n{NUMBERED}\nKeeping the pan hot is the trick.",
    ],
)
def test_the_stages_of_a_procedure_are_told_from_its_notes(read_text, text, name):
    assert read_text(text, name)[0].steps == STEPS


@pytest.mark.parametrize(
    "text",
    [
        f"1. Scope\nAll cooks.\n2. Procedure\n2.1 {A}\n2.2 {B}\n2.3 {C}\n3. References\nNone.",
        f"Steps\n1\n{A}\n2\n{B}\n3\n{C}",
    ],
)
def test_plain_text_may_number_its_steps_without_punctuation(read_text, text):
    assert read_text(text)[0].steps == STEPS


def test_a_wiki_link_is_its_text(read_text):
    (soup,) = read_text("## Ingredients\n- 1 cup [[rice]]\n## Method\nBoil [[rice|it]].", "a.md")
    assert (soup.steps, soup.entities) == (("Boil it.",), ("rice",))


@pytest.mark.parametrize("label", ["**Warning:**\n", "**Warning:**\n\n", "**Caution**\n\n"])
def test_a_bold_warning_takes_only_its_own_paragraph(read_text, label):
    assert read_text(f"- {A}\n\n{label}It is hot.\n\n- {B}\n- {C}", "a.md")[0].steps == STEPS


@pytest.mark.parametrize("name", ["a.txt", "a.md"])
@pytest.mark.parametrize("order", ["Label two tubes", "Scrape the pan", "Refrigerate overnight"])
def test_an_order_is_kept_wherever_it_stands(read_text, order, name):
    def steps(text):
        return read_text(text, name)[0].steps

    assert steps(f"{order}.\n\n{NUMBERED}\n{order}.") == (f"{order}.", *STEPS, f"{order}.")
    assert steps(f"1. {A}\n2. {order}:\n   - {B}") == (A, f"{order}: {B}")
    assert steps(f"## Steps\n### Step 1: {order}\nIt is quick.") == (order, "It is quick.")
