import pytest
from hypothesis import given
from hypothesis import strategies as st

from set_jax.data.rows import RefusalError, read_rows
from set_jax.errors import InputError
from set_jax.procedure import MAX_STEPS, Row

GOOD = "1\t1\twater\tMOVE\t?\tsoil"


def write(folder, content):
    path = folder / "rows.tsv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("", "columns"),
        ("1\t2\twater\tNONE\t?", "columns"),
        ("one\t2\twater\tNONE\t?\t?", "integer"),
        ("1\t2.0\twater\tNONE\t?\t?", "integer"),
        pytest.param(f"1\t{'9' * 5000}\twater\tNONE\t?\t?", "integer", id="5000-digit step"),
        ("1\t0\twater\tNONE\t?\t?", "step"),
        (f"1\t{MAX_STEPS + 1}\twater\tNONE\t?\t?", "step"),
        (f"1\t{10**30}\twater\tNONE\t?\t?", "step"),
        ("1\t2\twater\tnone\t?\t?", "action"),
        ("1\t2\twater\tNONE\tsoil\tSoil", "none_locations"),
        ("1\t2\twater\tNONE\tsoil\tsoil ", "none_locations"),
        ("1\t2\twater\tCREATE\t?\t-", "create_before"),
        ("1\t2\twater\tCREATE\t-\t", "create_after"),
        ("1\t2\twater\tCREATE\t-\t-", "create_after"),
        ("1\t2\twater\tDESTROY\t-\t-", "destroy_before"),
        ("1\t2\twater\tDESTROY\t\t-", "destroy_before"),
        ("1\t2\twater\tDESTROY\tsoil\t?", "destroy_after"),
        ("1\t2\twater\tMOVE\t-\tsoil", "move_before"),
        ("1\t2\twater\tMOVE\tsoil\t", "move_after"),
    ],
)
def test_the_first_bad_line_is_refused(tmp_path, line, reason):
    path = write(tmp_path, f"{GOOD}\n{line}\nalso bad\n")
    with pytest.raises(RefusalError) as caught:
        read_rows(path)
    assert (caught.value.reason, caught.value.line) == (reason, 2)
    assert str(caught.value).startswith(f"{path}:2: ")


@pytest.mark.parametrize("content", ["", "\ufeff"])
def test_a_file_without_rows_is_refused(tmp_path, content):
    with pytest.raises(RefusalError) as caught:
        read_rows(write(tmp_path, content))
    assert (caught.value.reason, caught.value.line) == ("empty", None)


def test_lenient_parsing(tmp_path):
    path = write(tmp_path, '\ufeff007\t2\t "a" \tMOVE\tx\tx\textra\r\n7\t1\tb\tNONE\t\t')
    assert read_rows(path) == [
        Row("7", 2, ' "a" ', "MOVE", "x", "x"),
        Row("7", 1, "b", "NONE", "", ""),
    ]


def test_string_ids_are_kept_as_written(tmp_path):
    path = write(tmp_path, f"00{GOOD}\nsoup-{GOOD}\n")
    assert [row.paragraph for row in read_rows(path, integer_ids=False)] == ["001", "soup-1"]


def test_another_encoding_is_refused_with_its_line(tmp_path):
    path = write(tmp_path, f"{GOOD}\n{GOOD}é\n".encode("latin-1"))
    with pytest.raises(InputError, match=r"rows\.tsv:2: is not UTF-8"):
        read_rows(path)


@pytest.mark.parametrize("name", ["missing.tsv", "."])
def test_an_unreadable_path_is_named(tmp_path, name):
    with pytest.raises(InputError, match="cannot be read") as caught:
        read_rows(tmp_path / name)
    assert caught.value.source == tmp_path / name


fields = st.text(st.characters(codec="utf-8", exclude_characters="\t\r\n"))


@given(participant=fields, location=fields)
def test_any_text_survives_a_round_trip(tmp_path_factory, participant, location):
    row = Row("3", 4, participant, "NONE", location, location)
    assert read_rows(write(tmp_path_factory.mktemp("rows"), "\t".join(map(str, row)))) == [row]
