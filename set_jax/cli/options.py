"""What several commands take."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from set_jax.errors import InputError

if TYPE_CHECKING:
    from set_jax.inference.tracker import Tracker

Model = Annotated[
    str, Option(help="A model folder, a training run, or a shipped model: default or fast.")
]
Dataset = Annotated[
    str, Option(help="propara, recipes, or labelled JSON Lines: a folder or a file.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
SPLIT_HELP = "train, dev (or validation) or test."


def load_tracker(context: typer.Context, model: str | Path) -> "Tracker":
    from set_jax import runtime
    from set_jax.inference.tracker import Tracker

    runtime.keep_freed_memory()
    return Tracker.load(model, **overrides(context))


def overrides(context: typer.Context) -> dict[str, Any]:
    from set_jax.experiment import parse_value

    settings = {}
    for flag in context.obj:
        if not (match := re.fullmatch(r"--gin\.([^=]+)=(.+)", flag, re.DOTALL)):
            raise InputError("write a setting as --gin.NAME=VALUE", flag)
        settings[match[1]] = parse_value(match[2])
    return settings
