"""Who takes part, and in which jobs."""

import os
from collections.abc import Collection
from importlib.util import find_spec
from typing import NamedTuple

import typer

from benchmarks.plan import OURS

# Each of our jobs that has a ratio, with the peers' job that it is set against.
COMPARED = {
    "set_infer": "set_infer",
    "grid_infer": "set_infer",
    "set_train": "set_train",
    "grid_train": "set_train",
}
JOBS = (*COMPARED, "large_batch_train", "grid_run")
_BOTH, _TORCH = ("set_infer", "set_train"), ("torch", "transformers")


class Contestant(NamedTuple):
    module: str
    jobs: tuple[str, ...]
    packages: tuple[str, ...] = ()
    converts: bool = False  # Whether it needs the weights in a format of its own.
    multiplies: bool = False  # Whether it measures the device's matrix rate.


CONTESTANTS = {
    OURS: Contestant("ours", JOBS, multiplies=True),
    "transformers": Contestant("peers.pytorch", _BOTH, _TORCH, multiplies=True),
    "transformers-compiled": Contestant("peers.pytorch", _BOTH, _TORCH),
    "transformers-graphs": Contestant("peers.pytorch", ("set_train",), _TORCH),
    "ctranslate2": Contestant("peers.ctranslate", ("set_infer",), ("ctranslate2", *_TORCH), True),
    "t5x": Contestant("peers.t5x_library", _BOTH, converts=True),
}


def usual(on_cpu: bool, quick: bool) -> list[str]:
    """A quick run has no time for the peers that compile for minutes."""
    slow = ["transformers-compiled", "t5x", *([] if on_cpu else ["transformers-graphs"])]
    return [OURS, "transformers", "ctranslate2", *([] if quick else slow)]


def absence(name: str) -> str | None:
    """Why a contestant cannot run here."""
    if name == "t5x" and not os.environ.get("T5X_DIR"):
        return "absent: T5X_DIR is not set"
    missing = [package for package in CONTESTANTS[name].packages if not find_spec(package)]
    return f"absent: {', '.join(missing)} not installed" if missing else None


def jobs_of(name: str, jobs: list[str]) -> list[str]:
    wanted = jobs if name == OURS else [COMPARED.get(job) for job in jobs]
    return [job for job in CONTESTANTS[name].jobs if job in wanted]


def some(text: str, known: Collection[str], flag: str) -> list[str]:
    """The names in an option's value."""
    names = [name.strip() for name in text.split(",") if name.strip()]
    for name in set(names) - set(known):
        raise typer.BadParameter(f"{name} is none of {', '.join(known)}", param_hint=flag)
    return names
