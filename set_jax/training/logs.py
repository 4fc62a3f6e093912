"""A run's metrics, for TensorBoard and as JSON Lines."""

import json
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.summary import scalar

from set_jax import hosts
from set_jax.output.atomic import open_atomically


class Logs:
    """Each record is written at once, so that a killed run leaves no gap before its checkpoint.

    Steps after `first_step` are about to be done again, so what was logged of them is dropped.
    Only the leading host writes.
    """

    def __init__(self, run: Path, part: str, first_step: int) -> None:
        self._part, self._path = part, run / "metrics.jsonl"
        if not hosts.leads():
            return
        if self._path.exists():
            lines = self._path.read_text("utf-8", errors="replace").splitlines()
            with open_atomically(self._path) as file:
                file.writelines(f"{line}\n" for line in lines if _stands(line, part, first_step))
        folder = run / "tensorboard" / part
        folder.mkdir(parents=True, exist_ok=True)
        # Without the suffix, a restart within one second would overwrite the file before.
        self._board = EventsWriter(str(folder / "events"), f".{first_step:09}")
        self._add_event(first_step + 1, session_log=SessionLog(status=SessionLog.START))

    def __enter__(self) -> "Logs":
        return self

    def __exit__(self, *_: object) -> None:
        if hosts.leads():
            self._board.close()

    def write(self, step: int, metrics: Mapping[str, float]) -> None:
        if not hosts.leads():
            return
        for name, value in metrics.items():
            self._add_event(step, summary=scalar(name, value))
        record = {"part": self._part, "step": step, "time": round(time.time(), 1), **metrics}
        with self._path.open("a") as file:
            print(json.dumps(record), file=file)

    def _add_event(self, step: int, **content: Any) -> None:
        self._board.write_event(Event(step=step, wall_time=time.time(), **content))
        self._board.flush()


def _stands(line: str, part: str, first_step: int) -> bool:
    try:
        record = json.loads(line)
        return record["part"] != part or record["step"] <= first_step
    except (ValueError, KeyError, TypeError):  # A kill may tear the last line.
        return False
