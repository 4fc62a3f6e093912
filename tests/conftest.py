import os
import shutil
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.update(
    JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="4", NO_GCE_CHECK="true", TPU_SKIP_MDS_QUERY="1"
)
# Compiling takes most of the tests' time.
os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "true")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60)
settings.load_profile("seeded")


def pytest_configure(config):
    """The tests and their subprocesses share compiled programs, away from the user's cache."""
    cache = tempfile.TemporaryDirectory(prefix="set-jax-compiled-")
    config.add_cleanup(cache.cleanup)
    os.environ.update(
        JAX_COMPILATION_CACHE_DIR=cache.name, JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS="0"
    )


@pytest.fixture(scope="session")
def shared():
    """Outside data and golden cases, kept in a folder `shared` beside the checkout."""
    folder = Path(__file__).parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs outside data, in a folder `shared` beside the checkout")
    return folder


@pytest.fixture
def propara_data(shared, monkeypatch):
    monkeypatch.setenv("SET_JAX_DATA_DIR", str(shared / "data"))
    return shared / "data" / "propara"


@pytest.fixture(scope="session")
def finished_run(tmp_path_factory):
    """A tiny model, trained once. To change it, use `run_copy`."""
    from tiny_runs import run_main, train_arguments

    run = tmp_path_factory.mktemp("finished") / "run"
    assert run_main(train_arguments(run)) == 0
    return run


@pytest.fixture
def run_copy(finished_run, tmp_path):
    return shutil.copytree(finished_run, tmp_path / "run")


@pytest.fixture
def cli(capfd, caplog):
    """Runs `set-jax` in this process. Libraries' warnings count as standard error."""
    from tiny_runs import Result, run_main

    def run(*arguments):
        capfd.readouterr()
        caplog.clear()
        code = run_main(arguments)
        out, err = capfd.readouterr()
        return Result(code, out, err + caplog.text)

    return run


@pytest.fixture
def refusal(cli):
    """Runs a command that must exit 2 with one line and no results, and returns that line."""

    def run(*arguments):
        code, out, err = cli(*arguments)
        assert (code, out) == (2, ""), err
        assert len(err.splitlines()) == 1, err
        assert err.startswith("error: ")
        return err.removeprefix("error: ").rstrip()

    return run
