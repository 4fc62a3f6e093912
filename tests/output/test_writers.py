import errno
import io
import json
import os
import weakref
from dataclasses import replace
from pathlib import Path

import pytest
from grid_strategies import grid_of, grids
from hypothesis import example, given
from output_samples import ICE, SOUP, written
from tiny_runs import EXAMPLES

from set_jax.data import documents, jsonl, rows
from set_jax.errors import InputError
from set_jax.output import writers

GRID = grid_of(["Add hops."], {"hops": ["Žatec", "pot"]})
ROW = "1\t1\thops\tMOVE\tŽatec\tpot\n".encode()


def test_the_extension_picks_the_format_in_any_letter_case():
    assert writers.format_of(Path("a.TSV")) == "tsv"
    assert writers.format_of(Path("a.tsv.jsonl")) == "jsonl"
    with pytest.raises(InputError, match=r"a\.xls: .*\.jsonl, \.tsv, \.csv or \.html"):
        writers.format_of(Path("a.xls"))


def test_an_unknown_format_is_refused():
    with pytest.raises(InputError, match="there is no format 'xls'"):
        writers.write([GRID], "xls", None)


@pytest.mark.parametrize("format", writers.FORMATS)
def test_a_file_and_standard_output_get_the_same_utf8(tmp_path, monkeypatch, format):
    path = tmp_path / "new" / "folder" / "out"
    writers.write(iter([GRID]), format, path)
    stdout = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    monkeypatch.setattr("sys.stdout", stdout)
    writers.write(iter([GRID]), format, None)
    assert "Žatec".encode() in path.read_bytes()
    assert stdout.buffer.getvalue() == path.read_bytes()


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "Full"), InputError)],
)
def test_a_failure_halfway_leaves_the_old_file(tmp_path, failure, raised):
    def failing():
        yield GRID
        raise failure

    path = tmp_path / "out.tsv"
    path.write_text("old")
    with pytest.raises(raised):
        writers.write(failing(), "tsv", path)
    assert {file: file.read_text() for file in tmp_path.iterdir()} == {path: "old"}


def test_links_and_permissions_survive(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(mode=0o600)
    link.symlink_to(target)
    writers.write([GRID], "tsv", link)
    assert target.read_bytes() == ROW
    assert target.stat().st_mode & 0o777 == 0o600


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        writers.write([GRID], "tsv", pipe)
        assert reader.read() == ROW


def test_checking_a_path_refuses_bad_ones_and_changes_no_file(tmp_path):
    path = tmp_path / "out.tsv"
    path.write_text("old")
    writers.check_writable(path)
    writers.check_writable(tmp_path / "new.tsv")
    with pytest.raises(InputError, match="is a folder"):
        writers.check_writable(tmp_path)
    with pytest.raises(InputError, match="cannot be written: Not a directory"):
        writers.check_writable(path / "inside.tsv")
    assert {file: file.read_text() for file in tmp_path.iterdir()} == {path: "old"}


@pytest.mark.parametrize("format", writers.FORMATS)
def test_a_corpus_is_written_as_it_comes_and_not_kept(tmp_path, format):
    alive = weakref.WeakValueDictionary()

    def corpus():
        for number in range(200):
            alive[number] = grid = replace(ICE)
            assert len(alive) <= 4
            yield grid
        assert sum(path.stat().st_size for path in tmp_path.iterdir()) > 0

    writers.write(corpus(), format, tmp_path / f"out.{format}")


@pytest.mark.parametrize("format", writers.FORMATS)
def test_input_refused_at_once_prints_nothing(capsys, format):
    with pytest.raises(InputError, match="no steps"):
        writers.write((grid_of([], {}) for _ in "a"), format, None)
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize("format", ["table", "jsonl", "csv", "html"])
def test_a_procedure_without_entities_is_written(format):
    assert written(format, grid_of(["Wait."], {}), ICE).count("glass") > 1


def test_a_tsv_file_stays_scoreable_and_has_its_summary_beside_it(tmp_path):
    writers.write([ICE], "tsv", tmp_path / "out.tsv")
    assert rows.read_rows(tmp_path / "out.tsv") == list(ICE.rows())
    assert (tmp_path / "out.summary.csv").read_text("utf-8-sig").splitlines() == [
        "id,kind,step,entity,before,after,becomes",
        '"7","input","","juice","","",""',
        '"7","output","","ice","","",""',
        '"7","conversion",2,"juice","","tray","ice"',
        '"7","move",1,"juice","carton","tray",""',
        '"7","move",3,"ice","tray","glass",""',
    ]


@pytest.mark.parametrize("earlier", [[], [SOUP]])
def test_an_earlier_summary_is_replaced(earlier, tmp_path):
    writers.write(earlier, "tsv", tmp_path / "out.tsv")
    writers.write([ICE], "tsv", tmp_path / "out.tsv")
    assert len((tmp_path / "out.summary.csv").read_bytes().splitlines()) == 6


@pytest.mark.parametrize(
    "content",
    [
        b"month,sales\nMay,3\n",
        b"\xff\xfe\0",
        "\ufeffid,kind,step,entity,before,after,becomes\r\n7,input,,my note,,,\r\n".encode(),
    ],
)
def test_a_file_of_the_user_is_not_replaced_by_a_summary(content, tmp_path, refusal):
    own, output = tmp_path / "out.summary.csv", tmp_path / "out.tsv"
    own.write_bytes(content)
    with pytest.raises(InputError, match="set-jax did not write it"):
        writers.write([ICE], "tsv", output)
    early = f"--output={output}", "--model=never-opened"
    assert refusal("track", EXAMPLES / "tea.txt", *early).startswith(f"{own}: would be replaced")
    assert "would be replaced" in refusal(
        "evaluate", f"--dataset={EXAMPLES}", "--split=dev", *early
    )
    assert (list(tmp_path.iterdir()), own.read_bytes()) == ([own], content)


def test_a_json_line_has_confidences_spans_and_the_summary():
    record = json.loads(written("jsonl", ICE))
    assert record["entities"][0]["confidences"] == [0.9, 0.4, 0.5]
    assert record["entities"][0]["spans"][1] == {"step": 1, "start": 7, "end": 11}
    assert record["summary"] == {
        "inputs": ["juice"],
        "outputs": ["ice"],
        "conversions": [
            {"step": 2, "destroyed": ["juice"], "created": ["ice"], "locations": ["tray"]}
        ],
        "moves": [
            {"step": 1, "entity": "juice", "before": "carton", "after": "tray"},
            {"step": 3, "entity": "ice", "before": "tray", "after": "glass"},
        ],
    }


@example(grid=SOUP)
@given(grid=grids())
def test_json_lines_read_back_as_input_and_as_labelled_data(tmp_path_factory, grid):
    path = tmp_path_factory.getbasetemp() / "written.jsonl"
    writers.write([grid], "jsonl", path)
    assert list(documents.read(path)) == [grid.procedure]
    assert list(jsonl.read_grids(path)) == [grid]
