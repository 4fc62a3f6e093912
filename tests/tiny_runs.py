"""One tiny experiment for all tests of training, so that they share its compiled programs."""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from set_jax import experiment
from set_jax.cli.main import main

ROOT = Path(__file__).parents[1]
EXAMPLES = ROOT / "examples"
GIN_FILE = "propara_tiny.gin"
ARCHITECTURE = {
    "width": 16,
    "heads": 2,
    "head_size": 8,
    "mlp_size": 32,
    "encoder_layers": 1,
    "decoder_layers": 1,
}
SETTINGS = {
    "DATASET": str(EXAMPLES),
    "RANDOM_ARCHITECTURE": ARCHITECTURE,
    "DTYPE": "float32",
    "DROPOUT_RATE": 0.1,
    "BATCH_SIZE": 8,
    "TRAIN_STEPS": 6,
    "CHECKPOINT_PERIOD": 3,
    "LOG_PERIOD": 2,
}
PARTS = ("state", "location")


class Result(NamedTuple):
    code: int
    out: str
    err: str


def tiny_experiment(**changes):
    return experiment.load([GIN_FILE], SETTINGS | changes)


def train_arguments(run, **changes):
    flags = [f"--gin.{name}={value!r}" for name, value in (SETTINGS | changes).items()]
    return ["train", f"--gin_file={GIN_FILE}", f"--model_dir={run}", *flags]


def run_main(arguments):
    """The command's exit status."""
    try:
        main([str(argument) for argument in arguments])
    except SystemExit as exit:
        return exit.code
    return 0


def run_python(script, *arguments, cwd=None, **environment):
    """Runs a script in a new process, to which the tests' reference libraries are hidden."""
    # As if they were not installed. A None in sys.modules would trip SciPy.
    hide = """import sys
from importlib.machinery import PathFinder
def find_spec(name, path=None, target=None, find=PathFinder.find_spec):
    return None if name in ("torch", "transformers") else find(name, path, target)
PathFinder.find_spec = find_spec
"""
    command = [sys.executable, "-c", hide + script, *map(str, arguments)]
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True
    )
    return Result(done.returncode, done.stdout, done.stderr)


def digests(folder):
    """The content of each file, by its path within the folder."""
    return {
        str(path.relative_to(folder)): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in folder.rglob("*")
        if path.is_file() and path.name != ".lock"
    }


def metrics(run):
    """The records of a run's log, without their times."""
    records = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return [{key: value for key, value in record.items() if key != "time"} for record in records]


def logged_steps(run, part, name="loss"):
    return [record["step"] for record in metrics(run) if record["part"] == part and name in record]


def largest_file(folder):
    return max((p for p in folder.rglob("*") if p.is_file()), key=lambda p: p.stat().st_size)


def truncate(path):
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2])


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
