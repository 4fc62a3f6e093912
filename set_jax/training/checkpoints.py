"""Orbax checkpoints of one network: the latest, to resume from, and the best on dev."""

from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import orbax.checkpoint as ocp
from jaxtyping import Array, PyTree

from set_jax.errors import InputError
from set_jax.t5.network import Params
from set_jax.training.step import TrainState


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

    def __exit__(self, *_: object) -> None:
        self._best.close()
        self._latest.close()

    @property
    def step(self) -> int:
        return self._latest.latest_step() or 0

    def best(self) -> tuple[int, float] | None:
        """The step and the dev score of the best weights so far."""
        if (step := self._best.latest_step()) is None:
            return None
        return step, self._restore(self._best, step, notes=ocp.args.JsonRestore())["notes"]["score"]

    def save(self, step: int, state: TrainState, score: float | None) -> None:
        """Of equal scores, the earliest stays the best."""
        self._best.wait_until_finished()
        best = self.best()
        if score is not None and (best is None or (score > best[1] and step > best[0])):
            _save(self._best, step, state.params, score=score)
            # A run that resumes after this step must find it.
            self._best.wait_until_finished()
        _save(self._latest, step, state._asdict())

    def latest_state(self, like: TrainState) -> TrainState:
        return TrainState(**self._arrays(self._latest, like._asdict()))

    def best_params(self, like: Params) -> Params:
        return self._arrays(self._best, like)

    def _arrays(self, manager: ocp.CheckpointManager, like: PyTree) -> PyTree:
        step = manager.latest_step()
        items = self._restore(
            manager, step, arrays=ocp.args.StandardRestore(like), notes=ocp.args.JsonRestore()
        )
        if int(_checksum(items["arrays"])) != items["notes"]["checksum"]:
            raise _damaged(manager, step)
        return items["arrays"]

    def _restore(self, manager: ocp.CheckpointManager, step: int | None, **items: Any) -> Any:
        try:
            return manager.restore(step, args=ocp.args.Composite(**items))
        except jax.errors.JaxRuntimeError:
            raise
        except Exception as error:  # Orbax and TensorStore raise many kinds, plain ones too.
            raise _damaged(manager, step) from error


def _save(manager: ocp.CheckpointManager, step: int, arrays: PyTree, **notes: float) -> None:
    notes["checksum"] = int(_checksum(arrays))
    items = ocp.args.Composite(arrays=ocp.args.StandardSave(arrays), notes=ocp.args.JsonSave(notes))
    manager.save(step, args=items, force=True)


def _damaged(manager: ocp.CheckpointManager, step: int | None) -> InputError:
    cause = "the checkpoint is damaged; restore it from a copy, or train in a new folder"
    return InputError(cause, f"{manager.directory}/{step or ''}")


@jax.jit
def _checksum(arrays: PyTree) -> Array:
    """A wrapping sum of the bits, which is the same on any mesh."""
    return sum(leaf.view(jnp.uint32).sum() for leaf in jax.tree.leaves(arrays))
