import errno
import io
import os
from pathlib import Path

import pytest
from grid_strategies import grid_of

from set_jax.errors import InputError
from set_jax.output import writers

GRID = grid_of(["Add hops."], {"hops": ["Žatec", "pot"]})
ROW = "1\t1\thops\tMOVE\tŽatec\tpot\n".encode()


def test_the_extension_picks_the_format_in_any_letter_case():
    assert writers.format_of(Path("a.TSV")) == "tsv"
    assert writers.format_of(Path("a.tsv.jsonl")) == "jsonl"
    with pytest.raises(InputError, match=r"a\.xls: .*\.jsonl or \.tsv"):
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
