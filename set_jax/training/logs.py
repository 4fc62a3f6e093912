"""A run's metrics, for TensorBoard and as JSON Lines."""

import json
import time
from collections.abc import Mapping
from pathlib import Path

from tensorboardX import SummaryWriter


class Logs:
    def __init__(self, run: Path, part: str, first_step: int) -> None:
        self._part, self._path = part, run / "metrics.jsonl"
        # Steps after the checkpoint that this run resumes from are about to be done again.
        folder = run / "tensorboard" / part
        self._board = SummaryWriter(str(folder), purge_step=first_step + 1)

    def __enter__(self) -> "Logs":
        return self

    def __exit__(self, *_: object) -> None:
        self._board.close()

    def write(self, step: int, metrics: Mapping[str, float]) -> None:
        for name, value in metrics.items():
            self._board.add_scalar(name, value, step)
        record = {"part": self._part, "step": step, "time": round(time.time(), 1), **metrics}
        with self._path.open("a") as file:
            print(json.dumps(record), file=file)
