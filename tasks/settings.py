"""The experiment that the tasks follow, for its prompts and its vocabulary.

SeqIO's tasks are registered on import, before any gin file has been read, so they look it up late.
"""

import importlib.util
from functools import cache
from pathlib import Path

import gin.config as gin

from set_jax import experiment as experiments
from set_jax.errors import InputError
from set_jax.experiment import Experiment

_chosen: Experiment | None = None


def use(experiment: Experiment | None) -> None:
    """With None, the tasks follow gin's macros again."""
    global _chosen
    _chosen = experiment


def current() -> Experiment:
    """The one in use; else the defaults, with whatever gin's macros say about the questions."""
    if _chosen:
        return _chosen
    experiment = _from_gin(gin.config_str())
    if gin.config_is_locked():
        use(experiment)
    return experiment


@cache
def import_tasks(module: str) -> None:
    """Runs the user's registrations: a module, or the path of a Python file."""
    try:
        if not module.endswith(".py"):
            importlib.import_module(module)
        elif Path(module).is_file():
            spec = importlib.util.spec_from_file_location(Path(module).stem, module)
            assert spec
            assert spec.loader
            spec.loader.exec_module(importlib.util.module_from_spec(spec))
        else:
            raise InputError("MIXTURE_OR_TASK_MODULE names no such file", module)
    except ModuleNotFoundError as error:
        cause = f"cannot be imported ({error}); name an installed module, or a .py file's path"
        raise InputError(cause, module) from error


@cache
def _from_gin(config: str) -> Experiment:
    macros = experiments.t5x_macros(config, "gin")
    return experiments.load([], {n: v for n, v in macros.items() if n in experiments.QUESTIONS})
