import pytest

from set_jax.data.documents import read
from set_jax.errors import InputError


@pytest.fixture
def steps_of(tmp_path):
    def read_steps(text):
        path = tmp_path / "steps.TXT"
        path.write_bytes(text.encode())
        (procedure,) = read(str(path))
        assert (procedure.id, procedure.source) == ("steps.TXT", str(path))
        return procedure.steps

    return read_steps


@pytest.mark.parametrize(
    "marker",
    ["1. ", "12)\t", "(3) ", "4.", "2.1. ", "5: ", "b) ", "- ", " * ", "•", "Step 1: ", "STEP 2\n"],
)
def test_list_markers_are_not_part_of_a_step(steps_of, marker):
    assert steps_of(f"{marker}Boil the water.") == ("Boil the water.",)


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
    ],
)
def test_a_step_comes_back_as_written(steps_of, step):
    assert steps_of(f"{step}\n2. {step}\n- {step}") == (step,) * 3


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_line_ends_blank_lines_and_invisible_characters_make_no_difference(steps_of, end):
    assert steps_of(f"\ufeff1. Boil\xa0it. {end}{end} {end}2. Pour.") == ("Boil it.", "Pour.")


def test_given_entities_replace_those_of_every_procedure(tmp_path):
    path = tmp_path / "in.jsonl"
    path.write_text('{"steps": ["Boil."], "entities": ["tea"]}\n' * 2)
    assert [item.entities for item in read(path)] == [("tea",)] * 2
    assert [item.entities for item in read(path, iter(["water"]))] == [("water",)] * 2
    assert [item.entities for item in read(path, [])] == [()] * 2
    with pytest.raises(InputError, match="must be a list of names"):
        read(path, "water")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.pdf", b"Boil.", "a.pdf: is not a .* file"),
        ("a.txt", b"\n \n", "a.txt: .* has no steps"),
        ("a.jsonl", b"", "a.jsonl: has no procedures"),
        ("a.txt", "Boil.\nSauté.".encode("cp1252"), "a.txt:2: .*not UTF-8"),
        ("a.txt", "Boil.".encode("utf-16-le"), "a.txt:1: .*not UTF-8"),
        pytest.param("a.txt", b"Stir.\n" * 3000, "a.txt:2001: .*limit of 2,000 steps", id="long"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        list(read(tmp_path / name))


def test_folders_and_missing_files_are_refused_at_once(tmp_path):
    with pytest.raises(InputError, match="is a folder"):
        read(tmp_path)
    with pytest.raises(InputError, match=r"lost\.txt: cannot be read: No such file"):
        read(tmp_path / "lost.txt")
