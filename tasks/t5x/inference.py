"""infer.py's folder."""

import json
import uuid

import jax
import seqio
from etils import epath
from t5x import utils

from set_jax.errors import InputError

from . import job


def output_dir(path: str | None, checkpoint: str, dataset: utils.DatasetConfig) -> str:
    """infer.py skips a task whose output is there, even if it is of another checkpoint or split."""
    folder = epath.Path(job.absolute(path, "INFER_OUTPUT_DIR"))
    origin = json.dumps({"checkpoint": checkpoint, "split": dataset.split})
    tasks = seqio.get_subtasks(seqio.get_mixture_or_task(dataset.mixture_or_task_name))
    notes = [folder / f"{task.name}.origin.json" for task in tasks] * (jax.process_index() == 0)
    for note in notes:
        if note.exists() and (earlier := note.read_text()) != origin:
            raise InputError(f"holds the output for {earlier}; use another folder", str(folder))
    for note in notes:
        folder.mkdir(parents=True, exist_ok=True)
        draft = folder / f".{uuid.uuid4()}"  # Another shard must never read half a note.
        draft.write_text(origin)
        draft.replace(note)
    return str(folder)
