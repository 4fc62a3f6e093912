"""The question-answering tasks of QA-FT, from SuperGLUE's JSON Lines or else from TFDS."""

import json
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow_datasets as tfds

from set_jax.data import superglue
from set_jax.data.download import DATA_DIR_VARIABLE
from set_jax.errors import InputError

from .texts import Columns, TextSource, add_task


def add_tasks() -> list[str]:
    """The names differ from those in the `t5` library, so that both can be registered."""
    return [
        add_task(
            f"qa_{name}",
            TextSource(partial(_read, name), superglue.FILES),
            postprocess_fn=_answer,
            metric_fns=[_accuracy],
        ).name
        for name in superglue.FOLDERS
    ]


def _read(name: str, split: str) -> Columns:
    return _columns(superglue.local_folder(), name, split)


@cache
def _columns(folder: Path | None, name: str, split: str) -> Columns:
    pairs = list(superglue.read(folder, name, split) if folder else _from_tfds(name, split))
    return {
        "inputs": [pair.inputs for pair in pairs],
        "targets": [pair.targets for pair in pairs],
        "accepted": [json.dumps(pair.accepted) for pair in pairs],
    }


def _from_tfds(name: str, split: str) -> Iterator[superglue.Pair]:
    try:
        dataset = tfds.load(f"super_glue/{name}", split=split)
    except (OSError, tfds.download.DownloadError) as error:
        folder = f"${DATA_DIR_VARIABLE}/superglue/{superglue.FOLDERS[name]}"
        raise InputError(
            f"TFDS could not get super_glue/{name} ({type(error).__name__}); put SuperGLUE's "
            f"{' and '.join(superglue.FILES.values())} in {folder}"
        ) from error
    for record in dataset.as_numpy_iterator():
        yield from superglue.pairs(name, {field: _plain(value) for field, value in record.items()})


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return [_plain(item) for item in value]
    return value.decode() if isinstance(value, bytes) else value


def _answer(text: str, example: Any = None, is_target: bool = False) -> list[str] | str:
    return json.loads(example["accepted"]) if is_target else text


def _accuracy(targets: Sequence[list[str]], predictions: Sequence[str]) -> dict[str, float]:
    right = [answer in accepted for accepted, answer in zip(targets, predictions, strict=True)]
    return {"accuracy": 100 * float(np.mean(right))}
