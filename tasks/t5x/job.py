"""The settings of this run of train.py, eval.py or infer.py, checked as `set-jax` checks them."""

import re
from functools import cache
from typing import Any

import gin.config as gin
from etils import epath
from t5x import checkpoints

from set_jax import experiment as experiments
from set_jax import t5x_run
from set_jax.errors import InputError
from set_jax.experiment import Experiment

from .. import settings


@cache
def experiment() -> Experiment:
    """To predict: the settings of the checkpoint's run, under any that gin has been given."""
    # A macro that is no setting, and that no binding reads, is a mistake that `load` names.
    read = {"MODEL_DIR", *re.findall(r"%(\w+)", gin.config_str())} - set(experiments.NAMES)
    given = {name: value for name, value in macros().items() if name not in read}
    if not is_training():
        path = checkpoint(macros()["CHECKPOINT_PATH"])
        trained = t5x_run.settings(epath.Path(path).parent)
        given = trained | given | {"INITIAL_CHECKPOINT_PATH": path}
    chosen = experiments.load([], given)
    if chosen.method != "set" or chosen.teacher:
        raise InputError("T5X runs only METHOD 'set', with no TEACHER; use `set-jax train`")
    settings.use(chosen)
    return chosen


def is_training() -> bool:
    return "CHECKPOINT_PATH" not in macros()


def checkpoint(path: str | None) -> str:
    """A `checkpoint_N` folder, or the latest one in a `MODEL_DIR`."""
    folder = epath.Path(absolute(path, "CHECKPOINT_PATH"))
    if not folder.is_dir():
        raise InputError("no such folder", str(folder))
    if re.fullmatch(r"checkpoint_\d+", folder.name):
        return str(folder)
    if (step := checkpoints.latest_step(str(folder))) is None:
        raise InputError("is not a T5X checkpoint, and holds none", str(folder))
    return checkpoints.get_checkpoint_dir(str(folder), step)


def absolute(path: str | None, macro: str) -> str:
    """Orbax fails on a relative path, and only when it first saves."""
    if not path:
        raise InputError(f"give a folder with --gin.{macro}=\"'FOLDER'\"")
    return path if "://" in path else str(epath.Path(path).expanduser().resolve())


@cache
def macros() -> dict[str, Any]:
    return experiments.t5x_macros(gin.config_str(), "gin")
