"""Orbax checkpoints of one network: the latest, to resume from, and the best on dev."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import msgspec
import orbax.checkpoint as ocp
from jaxtyping import Array, PyTree

from set_jax.errors import InputError
from set_jax.t5.network import Params
from set_jax.training.step import TrainState


class _Notes(msgspec.Struct, forbid_unknown_fields=True):
    checksum: int
    score: float | None = None  # On dev.
    history: list[float] = []  # The scores that the schedule has seen.


class Checkpoints:
    """Saving goes on in the background, and a checkpoint counts only once it is complete."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        options = ocp.CheckpointManagerOptions(max_to_keep=1, cleanup_tmp_directories=True)
        self._latest, self._best = (
            ocp.CheckpointManager(self._folder / name, options=options)
            for name in ("latest", "best")
        )

    def __enter__(self) -> "Checkpoints":
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if not error or jax.process_count() == 1:  # A save would wait for a host that has died.
            self._best.close()
            self._latest.close()

    def wait(self) -> None:
        self._latest.wait_until_finished()

    @property
    def step(self) -> int:
        return self._latest.latest_step() or 0

    def best(self) -> tuple[int, float] | None:
        """The step and the dev score of the best weights so far."""
        if (step := self._best.latest_step()) is None:
            return None
        if (score := _notes(self._best).score) is None:
            raise _damaged(self._best)
        return step, score

    def latest_is_scored(self) -> bool:
        return _notes(self._latest).score is not None

    def history(self) -> list[float]:
        return _notes(self._latest).history if self.step else []

    def save(
        self, step: int, state: TrainState, score: float | None, history: Sequence[float] = ()
    ) -> None:
        """Of equal scores, the earliest stays the best. A saved step may be given a score later."""
        best = self.best()
        if score is not None and (best is None or (score > best[1] and step > best[0])):
            _save(self._best, step, state.params, score, ())
            # A run that resumes after this step must find it.
            self._best.wait_until_finished()
        if step > self.step:
            _save(self._latest, step, state._asdict(), score, history)

    def verify(self, like: TrainState) -> None:
        """Reads all that is saved, so that damage shows before training and not after it."""
        if self.best() or (self.step and self.latest_is_scored()):
            self.best_params(like.params)
        if self.step:
            self.latest_state(like)

    def latest_state(self, like: TrainState) -> TrainState:
        return TrainState(**_arrays(self._latest, like._asdict()))

    def best_params(self, like: Params) -> Params:
        return _arrays(self._best, like)


def _save(
    manager: ocp.CheckpointManager,
    step: int,
    arrays: PyTree,
    score: float | None,
    history: Sequence[float],
) -> None:
    notes = msgspec.to_builtins(_Notes(int(_checksum(arrays)), score, [*history]), enc_hook=float)
    items = ocp.args.Composite(arrays=ocp.args.StandardSave(arrays), notes=ocp.args.JsonSave(notes))
    manager.save(step, args=items, force=True)


def _arrays(manager: ocp.CheckpointManager, like: PyTree) -> PyTree:
    arrays = _restore(manager, "arrays", ocp.args.StandardRestore(like))
    if int(_checksum(arrays)) != _notes(manager).checksum:
        raise _damaged(manager)
    return arrays


def _notes(manager: ocp.CheckpointManager) -> _Notes:
    try:
        return msgspec.convert(_restore(manager, "notes", ocp.args.JsonRestore()), _Notes)
    except msgspec.ValidationError as error:
        raise _damaged(manager) from error


def _restore(manager: ocp.CheckpointManager, item: str, how: ocp.args.CheckpointArgs) -> Any:
    manager.wait_until_finished()  # A failure to save is not damage.
    try:
        return manager.restore(manager.latest_step(), args=ocp.args.Composite(**{item: how}))[item]
    except jax.errors.JaxRuntimeError:
        raise
    except Exception as error:  # Orbax and TensorStore raise many kinds, plain ones too.
        raise _damaged(manager) from error


def _damaged(manager: ocp.CheckpointManager) -> InputError:
    cause = "the checkpoint is damaged; restore it from a copy, or train in a new folder"
    return InputError(cause, f"{manager.directory}/{manager.latest_step() or ''}")


@jax.jit
def _checksum(arrays: PyTree) -> Array:
    """A wrapping sum of the bits, which is the same on any mesh."""
    return jnp.stack([leaf.view(jnp.uint32).sum() for leaf in jax.tree.leaves(arrays)]).sum()
