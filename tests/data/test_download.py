"""Downloads are tested against a stand-in for `urlopen`, so nothing here opens a connection."""

import hashlib
import io
from http.client import IncompleteRead
from unittest.mock import Mock
from urllib.error import URLError

import pytest

from set_jax.data import download
from set_jax.data.download import PINNED_FILES, Pinned, data_file
from set_jax.errors import InputError

NAME = "toy/dev/answers.tsv"
URL = "https://example.invalid/answers.tsv"
CONTENT = b"the right bytes"


@pytest.fixture(autouse=True)
def urlopen(tmp_path, monkeypatch):
    pinned = {
        NAME: Pinned(URL, hashlib.sha256(CONTENT).hexdigest()),
        "toy/dev/sentences.tsv": Pinned("https://example.invalid/sentences.tsv", ""),
        "other/file.tsv": Pinned("https://example.invalid/file.tsv", ""),
    }
    monkeypatch.delenv("SET_JAX_DATA_DIR", raising=False)
    monkeypatch.setattr(download, "PINNED_FILES", pinned)
    monkeypatch.setattr(download, "cache_folder", lambda: tmp_path / "cache")
    stand_in = Mock(side_effect=lambda url, timeout: io.BytesIO(CONTENT))
    monkeypatch.setattr("urllib.request.urlopen", stand_in)
    return stand_in


def files_under(folder):
    return [path for path in folder.rglob("*") if path.is_file()]


def test_a_file_is_downloaded_once(tmp_path, urlopen):
    assert data_file(NAME) == data_file(NAME) == tmp_path / "cache" / NAME
    assert [path.read_bytes() for path in files_under(tmp_path)] == [CONTENT]
    urlopen.assert_called_once_with(URL, timeout=download.TIMEOUT_SECONDS)


def test_a_damaged_cached_file_is_replaced():
    data_file(NAME).write_bytes(b"cut sh")
    assert data_file(NAME).read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (URLError("no route"), "no route"),
        (TimeoutError("timed out"), "timed out"),
        (IncompleteRead(b"the"), "broken reply"),
        (lambda url, timeout: io.BytesIO(b"a login page"), "its sha256 is"),
    ],
)
def test_a_failure_leaves_nothing_and_says_what_to_put_where(tmp_path, urlopen, reply, cause):
    urlopen.side_effect = reply
    with pytest.raises(InputError, match=cause) as caught:
        data_file(NAME)
    message = str(caught.value)
    for expected in (URL, "toy/dev/sentences.tsv", str(tmp_path / "cache"), "SET_JAX_DATA_DIR"):
        assert expected in message
    assert "other/file.tsv" not in message
    assert files_under(tmp_path) == []


def test_an_unwritable_cache_is_an_input_error(tmp_path):
    (tmp_path / "cache").write_text("a file where the folder should be")
    with pytest.raises(InputError, match="SET_JAX_DATA_DIR"):
        data_file(NAME)


def test_the_data_folder_is_never_topped_up_by_a_download(tmp_path, monkeypatch, urlopen):
    monkeypatch.setenv("SET_JAX_DATA_DIR", str(tmp_path))
    with pytest.raises(InputError, match="not found") as caught:
        data_file(NAME)
    assert caught.value.source == tmp_path / NAME
    (tmp_path / NAME).parent.mkdir(parents=True)
    (tmp_path / NAME).write_text("the user's own copy")
    assert data_file(NAME) == tmp_path / NAME
    urlopen.assert_not_called()


@pytest.mark.parametrize("name", [name for name in PINNED_FILES if name.startswith("propara")])
def test_checksums_are_those_of_the_real_files(shared, name):
    content = (shared / "data" / name).read_bytes()
    assert hashlib.sha256(content).hexdigest() == PINNED_FILES[name].sha256
    assert PINNED_FILES[name].url.endswith(name.rpartition("/")[2])
