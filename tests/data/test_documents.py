"""Finding documents: files, folders, globs, standard input and remote paths."""

import gzip
import io
import os
import uuid

import pytest
from upath import UPath

from set_jax import InputError, read
from set_jax.data import documents, lines, sources

RECORD = '{"steps": ["Boil."], "entities": ["tea"]}\n'


@pytest.fixture(params=["local", "remote"])
def corpus(request, tmp_path):
    root = tmp_path if request.param == "local" else UPath(f"memory://{uuid.uuid4().hex}")
    files = {
        "b.txt": b"Stir.",
        "a/z.md": b"1. Mix.",
        "a/y.jsonl.gz": gzip.compress(RECORD.encode() * 2),
        "a/.hidden.txt": b"No.",
        ".git/c.txt": b"No.",
        "photo.jpg": b"\xff\xd8",
    }
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root


def ids(path):
    return [procedure.id for procedure in read(str(path))]


def test_a_folder_is_read_in_order_of_name(corpus, caplog):
    assert ids(corpus) == ["a/y.jsonl.gz:1", "a/y.jsonl.gz:2", "a/z.md", "b.txt"]
    assert "photo.jpg" in caplog.text


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [("**/*.txt", ["b.txt"]), ("a/*.md", ["z.md"]), ("*/?.md", ["a/z.md"]), ("b.txt", ["b.txt"])],
)
def test_a_glob_takes_the_files_that_match(corpus, pattern, expected):
    assert ids(corpus / pattern) == expected


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("lost.txt", r"lost\.txt: cannot be read: No such file"),
        ("*.csv", r"\*\.csv: has no documents"),
        ("photo.jpg", "is not a .* file; if it is one, give --input-format"),
    ],
)
def test_a_bad_path_is_refused_before_anything_is_read(corpus, name, message):
    with pytest.raises(InputError, match=message):
        read(str(corpus / name))


def test_an_unknown_protocol_is_refused():
    with pytest.raises(InputError, match=r"nonesuch://a\.txt: cannot be opened"):
        read("nonesuch://a.txt")


def test_a_name_with_brackets_is_not_a_glob(tmp_path):
    (tmp_path / "tea [1].TXT").write_text("Boil.")
    assert ids(tmp_path / "tea [1].TXT") == ["tea [1].TXT"]


def test_the_output_folder_is_not_input(corpus):
    for name in (corpus, corpus / "**" / "*.*"):
        assert [each.name for each in sources.find([name], output=corpus / "a")] == ["b.txt"]
    assert len(sources.find([corpus / "a"], output=corpus)) == 2
    for output in (corpus, corpus / "b.txt"):
        with pytest.raises(InputError, match="is also an input"):
            sources.find([corpus], output=output)


@pytest.mark.parametrize(
    ("text", "format", "count"),
    [
        ("Boil.\n", None, 1),
        ("# Tea\n\n1. **Boil.**\n", None, 1),
        (RECORD, None, 1),
        (RECORD * 30, None, 30),
        ('{\n"@type": "Recipe",\n"recipeInstructions": "Boil."}', None, 1),
        ('<html><script type="application/ld+json">{"recipeInstructions":"Boil."}', None, 1),
        ("7\t1\tBoil.\n8\t1\tBoil.\n", None, 2),
        ("id,text\na,Boil.\n", "CSV", 1),
    ],
)
def test_standard_input_is_known_by_how_it_starts(monkeypatch, text, format, count):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    assert [procedure.steps for procedure in read("-", format=format)] == [("Boil.",)] * count


def test_a_pipe_is_read_once():
    reading, writing = os.pipe()
    os.write(writing, RECORD.encode() * 25)
    os.close(writing)
    assert len(ids(f"/dev/fd/{reading}")) == 25
    os.close(reading)


def test_given_entities_replace_those_of_every_procedure(tmp_path):
    path = tmp_path / "in.jsonl"
    path.write_text(RECORD * 2)
    assert [item.entities for item in read(path)] == [("tea",)] * 2
    assert [item.entities for item in read(path, iter(["water"]))] == [("water",)] * 2
    assert [item.entities for item in read(path, [])] == [()] * 2
    with pytest.raises(InputError, match="must be a list of names"):
        read(path, "water")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", b"\n \n", "a.txt: .* has no steps"),
        ("a.md", b"# Tea\n", "a.md: .* has no steps"),
        ("a.jsonl", b"", "a.jsonl: has no procedures"),
        ("a.csv", b"step\n", "a.csv: has no procedures"),
        ("a.txt", "Boil.\nSauté.".encode("cp1252"), "a.txt:2: .*not UTF-8"),
        ("a.csv", "step\nSauté.".encode("cp1252"), "a.csv:2: .*not UTF-8"),
        ("a.txt", "Boil.".encode("utf-16-le"), "a.txt:1: .*not UTF-8"),
        ("a.jsonl.gz", RECORD.encode(), "a.jsonl.gz: is not a whole gzip file"),
        ("a.jsonl.gz", gzip.compress(RECORD.encode())[:-9], "is not a whole gzip file"),
        ("a.txt", b"Stir.\n" * 2001, "has 2,001 steps; the limit is 2,000"),
        ("a.md", b"- Stir.\n" * 10**5, "a.md:20001: .*limit of 20,000 lines"),
        ("a.txt", b"Stir. " * 10**6, "a.txt:1: .*limit of 2,000,000 characters"),
        ("a.csv", b"step\n" + b"Stir.\n" * 5000, "a.csv:2: .*limit of 2,000 steps"),
        ("a.md", b"> " * 60 + b"Stir.", "nested too deep"),
        ("a.json", rb'{"recipeInstructions": "Boil \ud83d."}', "text that is not UTF-8"),
        ("a.json", rb'{"id": "\ud83d", "steps": ["Boil."]}', "is not a procedure"),
        ("a.json", b"[" * 51 + b"]" * 51, "nested more than 50 deep"),
        ("a.json", b"[" * 10**5, "nested more than 50 deep"),
        (
            "a.txt",
            b"Supplies\n" + b"".join(b"- v%d\n" % n for n in range(501)) + b"Steps\nMix.",
            "has 501 entities; the limit is 500",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        list(read(tmp_path / name))


def test_a_line_with_no_end_is_not_read_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "MAX_LINE", 50)
    (tmp_path / "a.jsonl").write_text(RECORD + "x" * 99)
    with pytest.raises(InputError, match=r"a\.jsonl:2: has a line of over 50 characters"):
        list(read(tmp_path / "a.jsonl"))


def test_a_bad_line_spoils_no_other(tmp_path):
    (tmp_path / "a.jsonl").write_bytes(b'{"steps": ["\xe9"]}\n{\n\n' + RECORD.encode())
    *bad, good = documents.records(sources.find([tmp_path]))
    for record, cause in zip(bad, ["1: .*not UTF-8", "2: .*one JSON object"], strict=True):
        with pytest.raises(InputError, match=cause):
            record.parse()
    assert (good.line, good.parse().steps) == (4, ("Boil.",))
