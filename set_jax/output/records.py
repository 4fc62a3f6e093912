"""JSON Lines output: the record that reads back as labelled data, with its summary added."""

import json
from collections.abc import Iterable
from typing import TextIO

from set_jax.data import jsonl
from set_jax.output.summary import summarise
from set_jax.procedure import Grid


def write(grids: Iterable[Grid], file: TextIO) -> None:
    for grid in grids:
        record, summary = jsonl.encode(grid), summarise(grid)
        record["summary"] = {
            **summary._asdict(),
            "conversions": [conversion._asdict() for conversion in summary.conversions],
            "moves": [move._asdict() for move in summary.moves],
        }
        file.write(json.dumps(record, ensure_ascii=False) + "\n")
