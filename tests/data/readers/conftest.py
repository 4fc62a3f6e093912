import pytest

from set_jax import read


@pytest.fixture(scope="module")
def read_text(tmp_path_factory):
    """The procedures of a file with this text and name."""
    folder = tmp_path_factory.mktemp("documents")

    def run(text, name="a.txt"):
        (folder / name).write_bytes(text.encode())
        return list(read(folder / name))

    return run
