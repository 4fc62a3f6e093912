"""Tells, for every entity and step of a procedure, whether it exists and where it is."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from set_jax.errors import InputError
from set_jax.procedure import Grid, Procedure, Span, Track

if TYPE_CHECKING:
    from set_jax.data.documents import read
    from set_jax.inference.tracker import Tracker

__all__ = ["Grid", "InputError", "Procedure", "Span", "Track", "Tracker", "read"]

# Imported on first use, so that scoring never waits for JAX.
_LAZY = {"Tracker": "set_jax.inference.tracker", "read": "set_jax.data.documents"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)
