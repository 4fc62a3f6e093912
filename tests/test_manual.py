"""The manual's commands, snippets and links.

Every command is checked against the program that it names. Those in code blocks are also run, page
by page and in order, with the tiny model and `examples/` in place of large ones.
"""

import ast
import gzip
import importlib
import importlib.util
import io
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import manual
import pytest
import typer
from tiny_runs import EXAMPLES, ROOT, train_arguments

from set_jax import Tracker, experiment
from set_jax.cli.main import app
from set_jax.data import datasets

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
UV_CHOICES = {
    "--extra": PROJECT["project"]["optional-dependencies"],
    "--group": PROJECT["dependency-groups"],
}
COMMANDS = typer.main.get_command(app).commands
T5X_GIN = "\n".join(path.read_text("utf-8") for path in ROOT.glob("gin/t5x/*.gin"))
T5X_SETTINGS = {*experiment.NAMES, *re.findall(r"^([A-Z_\d]+) =", T5X_GIN, re.MULTILINE)}
PLACEHOLDER = re.compile(r"(\b|_)(NAME|SIZE)\b")

each_page = pytest.mark.parametrize("page", manual.PAGES, ids=lambda page: page.name)


def settings_of(arguments, parse=experiment.parse_value):
    flags = (flag.removeprefix("--gin.") for flag in arguments if flag.startswith("--gin."))
    return {name: parse(text) for name, text in (flag.split("=", 1) for flag in flags)}


def parsed(command, arguments):
    plain = [argument for argument in arguments if not argument.startswith("--gin.")]
    return command.make_context(command.name, plain).params


def check_set_jax(name, *arguments):
    options = parsed(COMMANDS[name], arguments)
    settings = settings_of(arguments)
    if name == "train":
        experiment.load(options["gin_file"], settings)
    assert settings.keys() <= set(experiment.NAMES)


def check_t5x(*arguments):
    # T5X needs the quotes around a string.
    assert settings_of(arguments, ast.literal_eval).keys() <= T5X_SETTINGS
    for flag in arguments:
        if not flag.startswith("--gin."):
            assert flag.startswith("--gin_file=")
            assert (ROOT / "gin" / flag.removeprefix("--gin_file=")).is_file()


def check_launch(cluster, *arguments):
    command = sys.executable, "-m", "launch", cluster, "--dry-run", *arguments
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    job = importlib.import_module("launch.__main__").parser().parse_args(command[3:])
    if job.kind in COMMANDS:
        check_set_jax(job.kind, *job.arguments)
    else:
        check_t5x(*job.arguments)


def check_module(name, *arguments):
    is_package = importlib.util.find_spec(name).submodule_search_locations
    spec = importlib.util.find_spec(f"{name}.__main__" if is_package else name)
    if "typer.run(main)" in Path(spec.origin).read_text("utf-8"):
        script = typer.Typer()
        script.command()(importlib.import_module(spec.name).main)
        parsed(typer.main.get_command(script), arguments)
    else:  # The others take no flags.
        assert not [argument for argument in arguments if argument.startswith("--")]


def check(command):
    for option, name in command.uv_options:
        assert name in UV_CHOICES[option]
    match command.words:
        case ["set-jax", name] if command.is_inline:  # Named, and not called.
            assert name in (*COMMANDS, "--help", "...")
        case [_] | ["python", "-m", "launch"] if command.is_inline:
            pass
        case ["set-jax", *arguments]:
            check_set_jax(*arguments)
        case ["python", "-m", "launch", *arguments]:
            check_launch(*arguments)
        case ["python", "-m", *arguments]:
            check_module(*arguments)
        case ["python", "-c", source]:
            exec(source, {})
        case ["python", script, *arguments]:
            assert re.fullmatch(r"\$T5X_DIR/t5x/(train|eval|infer)\.py", script)
            check_t5x(*arguments)
        case ["pytest", *paths]:
            assert all((ROOT / path).exists() for path in paths)


@pytest.mark.parametrize(
    "command",
    [
        pytest.param(command, id=f"{page.name}: {command}")
        for page in manual.PAGES
        for command in manual.commands(page)
    ],
)
def test_a_command_has_only_flags_files_and_settings_that_exist(command):
    check(command)


@pytest.mark.parametrize("name", COMMANDS)
def test_the_example_in_a_commands_help_is_checked_too(name):
    check_set_jax(*shlex.split(COMMANDS[name].epilog.removeprefix("Example: set-jax ")))


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("uv run set-jax track a.txt --modle fast", "No such option"),
        ("uv run --extra none set-jax track a.txt", "'none' in"),
        ("set-jax evaluate --split dev", "dataset"),
        ("set-jax train --gin_file=absent.gin --model_dir a", "no such gin file"),
        ("set-jax train --gin_file=qa_ft.gin \\\n --model_dir a --gin.EPOCS=1", "no setting"),
        ("python $T5X_DIR/t5x/train.py --gin.MODEL_DIR=runs", "malformed"),
        ("python -m launch slurm --nodes 2 track a.txt", "error"),
    ],
)
def test_a_wrong_command_would_be_noticed(tmp_path, line, fault):
    (tmp_path / "page.md").write_text(f"```sh\n{line}  # A remark.\n```")
    (command,) = manual.commands(tmp_path / "page.md")
    with pytest.raises(Exception, match=fault):
        check(command)


@each_page
def test_the_gin_files_and_settings_in_the_text_exist(page):
    for text in manual.code(page):
        if PLACEHOLDER.search(text):
            continue
        if re.fullmatch(r"[\w/]+\.gin", text) and text != "config.gin":
            assert (ROOT / "gin" / text.removeprefix("gin/")).is_file(), text
        if setting := re.match(r"--gin\.([A-Z_\d]+)\b|([A-Z_\d]+) = ", text):
            assert (setting[1] or setting[2]) in T5X_SETTINGS


@each_page
def test_every_link_leads_somewhere(page):
    for link in manual.links(page):
        path, _, anchor = link.partition("#")
        target = (page.parent / path).resolve() if path else page
        assert target.exists(), link
        assert not anchor or anchor in manual.anchors(target), link


@pytest.fixture
def workplace(tmp_path, monkeypatch):
    """A checkout's root, in which the built-in data sets are the examples."""
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SET_JAX_DATA_DIR", str(tmp_path / "nothing"))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(document("-"))))


def document(name):
    content = (EXAMPLES / ("test.jsonl" if ".jsonl" in name else "tea.txt")).read_bytes()
    return gzip.compress(content) if name.endswith(".gz") else content


def provide(name, content):
    """Makes up a file of the reader's own. One of ours must be there already."""
    path = Path(name.replace("**", "folder").replace("*", "file") + "a.txt" * name.endswith("/"))
    if name != "-" and not name.startswith("examples/") and not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def scaled_down(name, arguments, model):
    """The command's arguments on the examples, or None if it needs more than they can give."""
    if any("://" in argument for argument in arguments):
        return None
    options = parsed(COMMANDS[name], arguments)
    if name == "train":
        asked = experiment.load(options["gin_file"], settings_of(arguments))
        # The others would compile anew, or wait for other hosts.
        is_plain = all(a.startswith(("--gin", "--model_dir")) for a in arguments if a[0] == "-")
        is_tiny_alike = is_plain and asked.method == "set" and not asked.mixture_or_task_name
        return train_arguments(options["model_dir"])[1:] if is_tiny_alike else None
    if name == "convert":
        source = options["source"]
        return [model if a == source and not Path(a).exists() else a for a in arguments]
    # Of a repeated option, the last counts.
    if "model" in options and not Path(options["model"]).exists():
        arguments += ["--model", model]
    if "dataset" in options:
        arguments += ["--dataset", "examples"]
    for path in options.get("inputs", ()):
        provide(path, document(path))
    if name == "score":
        paths = [path for path in arguments if path.endswith(".tsv")]
        if str(options["files"][0]) not in paths or options["by_mention"]:  # T5X's, or Recipes'.
            return None
        rows = datasets.answers("examples", options["split"] or "test")
        for path in paths:
            provide(path, "".join("\t".join(map(str, row)) + "\n" for row in rows).encode())
    return arguments


def blocks(page):
    return [c for c in manual.commands(page) if c.words[0] == "set-jax" and not c.is_inline]


@pytest.mark.parametrize("page", list(filter(blocks, manual.PAGES)), ids=lambda page: page.name)
def test_the_commands_run(page, workplace, finished_run, cli):
    for command in blocks(page):
        _, name, *arguments = command.words
        if not (arguments := scaled_down(name, arguments, str(finished_run))):
            continue
        options = parsed(COMMANDS[name], arguments)
        result = options.get("output") or options.get("dest") or options.get("model_dir")
        if name == "track" and result:  # Batch jobs are shown as alternatives, in one folder.
            shutil.rmtree(result, ignore_errors=True)
        if name == "train" and page.name != "README.md":  # Scaled down, they are all that one.
            shutil.copytree(finished_run, result, dirs_exist_ok=True)
            continue
        code, out, err = cli(name, *arguments)
        assert code == 0, f"{command}\n{err}"
        assert Path(result).exists() if result else out, command


@pytest.mark.parametrize(
    "snippet",
    [pytest.param(text, id=page.name) for page in manual.PAGES for text in manual.snippets(page)],
)
def test_a_snippet_runs(snippet, workplace, finished_run, monkeypatch):
    if snippet in (EXAMPLES / "mixture.py").read_text("utf-8"):
        return  # An excerpt of a file that the tests of mixtures run.
    load = Tracker.load
    monkeypatch.setattr(Tracker, "load", lambda model=None, **given: load(finished_run, **given))
    exec(snippet, {})
