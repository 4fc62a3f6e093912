"""Tracks entities with a trained model."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from set_jax import model_folder, runtime
from set_jax.errors import InputError
from set_jax.model import CHUNK, Model
from set_jax.procedure import Grid, Procedure

_NOT_PROCEDURES = "track_all takes a list or a stream of procedures, such as set_jax.read(path)"


class Tracker:
    def __init__(self, model: Model) -> None:
        self._model = model

    @classmethod
    def load(cls, model: str | Path | None = None, **settings: Any) -> "Tracker":
        """Opens a model folder, a training run, or by default the shipped model.

        `settings` are gin macros, such as `DTYPE="float32"`.
        """
        runtime.configure_compiler()
        return cls(model_folder.load(model or "default", settings))

    @property
    def chunk_size(self) -> int:
        """How many procedures the model takes at a time."""
        return CHUNK

    def track(self, steps: Sequence[str], entities: Sequence[str] | None = None) -> Grid:
        if isinstance(steps, str) or isinstance(entities, str):
            raise InputError("steps and entities must each be a list of strings, not one string")
        texts: tuple = (steps,) if isinstance(steps, Procedure) else tuple(steps)
        if any(isinstance(text, Procedure) for text in texts):
            raise InputError("track takes one procedure's steps; give procedures to track_all")
        return next(self.track_all([Procedure("procedure", texts, tuple(entities or ()))]))

    def track_all(self, procedures: Iterable[Procedure]) -> Iterator[Grid]:
        """Yields a grid for each procedure, in order, reading only a little ahead."""
        if isinstance(procedures, (str, Path, Procedure)):
            raise InputError(_NOT_PROCEDURES)
        return self._model.predict(map(_checked, procedures))


def _checked(procedure: object) -> Procedure:
    if not isinstance(procedure, Procedure):
        raise InputError(_NOT_PROCEDURES)
    return procedure
