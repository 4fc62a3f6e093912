"""Loads single modules of nltk without running the package's `__init__`.

`import nltk` loads the whole toolkit and SciPy, which takes seconds; the stemmers need none of
it. The modules loaded here are private copies, so `sys.modules` and other users of nltk are
unaffected.
"""

import builtins
from functools import cache
from importlib import import_module
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any


def load_nltk_module(name: str) -> ModuleType:
    try:
        return _private_copy(name)
    except Exception:  # A release that is laid out differently still works, only slowly.
        return import_module(name)


@cache
def _private_copy(name: str) -> ModuleType:
    package = find_spec("nltk")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("nltk")
    path = Path(package.origin).parents[1] / f"{name.replace('.', '/')}.py"
    module = ModuleType(name)
    if path.is_file():
        vars(module)["__builtins__"] = {**vars(builtins), "__import__": _import_privately}
        SourceFileLoader(name, str(path)).exec_module(module)
    else:  # A package: its members are loaded on demand.
        vars(module)["__getattr__"] = lambda member: _private_copy(f"{name}.{member}")
    return module


def _import_privately(name: str, *arguments: Any, **keywords: Any) -> ModuleType:
    if name.partition(".")[0] == "nltk":
        return _private_copy(name)
    return builtins.__import__(name, *arguments, **keywords)
