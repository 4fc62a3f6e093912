"""The package as users get it: built, installed elsewhere, and run away from the checkout."""

import shutil
import subprocess
import sys
import tarfile
from importlib.metadata import Distribution

import pytest
from tiny_runs import EXAMPLES, PARTS, ROOT, digests, logged_steps, run_python, train_arguments

PYTHON = f"--python={sys.executable}"
# Runs the installed entry point, then lists the files that it came from.
INSTALLED_COMMAND = """
from importlib.metadata import distribution
try:
    distribution("set-jax").entry_points["set-jax"].load()()
finally:
    print(sys.modules["set_jax.experiment"].SHIPPED)
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == "set_jax":
            print(module.__file__)
"""


def output_of(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The folder of the source archive, and of the wheel that uv has built from that archive."""
    if not (shutil.which("uv") and shutil.which("git") and (ROOT / ".git").exists()):
        pytest.skip("needs uv and a git checkout")
    source = tmp_path_factory.mktemp("source")
    for name in tracked_files():
        if (ROOT / name).is_file():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, source / name)
    output_of("uv", "build", PYTHON, cwd=source)
    return source / "dist"


@pytest.fixture(scope="module")
def installed(built, tmp_path_factory):
    (wheel,), target = built.glob("*.whl"), tmp_path_factory.mktemp("installed")
    output_of("uv", "pip", "install", "--no-deps", PYTHON, f"--target={target}", wheel, cwd=target)
    return target


def tracked_files(*folders):
    return set(filter(None, output_of("git", "ls-files", "-z", *folders, cwd=ROOT).split("\0")))


def test_the_source_archive_holds_the_checkout(built):
    with tarfile.open(next(built.glob("*.tar.gz"))) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    assert {name for name in tracked_files() - names if not name.startswith(".git")} == set()


def test_the_wheel_holds_one_package_with_its_gin_files_models_and_types(installed):
    assert [path.parent.name for path in installed.glob("*/__init__.py")] == ["set_jax"]
    packaged = {name for name in digests(installed / "set_jax") if not name.endswith(".pyc")}
    ours = {name.removeprefix("set_jax/") for name in tracked_files("set_jax", "gin", "tasks")}
    assert packaged == ours > {"py.typed", "gin/t5x/finetune.gin", "models/fast/model.json"}
    assert digests(installed / "set_jax/models") == digests(ROOT / "set_jax/models")


def test_every_requirement_comes_from_an_index(installed):
    (metadata,) = installed.glob("*.dist-info")
    requirements = Distribution.at(metadata).requires
    assert any(requirement.startswith("jax") for requirement in requirements)
    assert [r for r in requirements if "@" in r or "://" in r] == []
    assert "git+" not in (metadata / "METADATA").read_text("utf-8")


def test_the_installed_command_trains_from_any_folder(installed, tmp_path):
    shutil.copytree(EXAMPLES, tmp_path / "data")
    arguments = train_arguments("run", DATASET="data", TRAIN_STEPS=2)
    code, out, err = run_python(
        INSTALLED_COMMAND, *arguments, cwd=tmp_path, PYTHONPATH=str(installed)
    )
    assert code == 0, err
    assert out.splitlines()[0] == str(installed / "set_jax/gin")
    assert all(path.startswith(str(installed)) for path in out.splitlines())
    assert [logged_steps(tmp_path / "run", part) for part in PARTS] == [[2], [2]]
    assert (tmp_path / "run/model/model.json").is_file()
