"""Progress and messages, on standard error."""

import time
from collections.abc import Iterable, Iterator
from datetime import timedelta
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

Item = TypeVar("Item")

console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)


class ProgressBar:
    """A bar with the time left; where there is no terminal, a line every half minute."""

    def __init__(self, name: str, total: int, done: int = 0) -> None:
        self._bar = Progress(
            *Progress.get_default_columns(),
            MofNCompleteColumn(),
            "{task.fields[note]}",
            console=console,
            disable=not console.is_terminal,
            speed_estimate_period=120,
            redirect_stdout=False,
            refresh_per_second=2,
        )
        self._id = self._bar.add_task(name, total=total, completed=done, note="")
        self._last_line = time.monotonic()

    def __enter__(self) -> "ProgressBar":
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if console.is_terminal:
            self._bar.stop()

    def advance(self) -> None:
        self.update(int(self._bar.tasks[0].completed) + 1)

    def update(self, done: int, note: str = "") -> None:
        self._bar.update(self._id, completed=done, note=note)
        if not console.is_terminal and time.monotonic() - self._last_line > 30:
            self._last_line, task = time.monotonic(), self._bar.tasks[0]
            left = "?" if task.time_remaining is None else timedelta(seconds=task.time_remaining)
            console.print(f"{task.description}: {done}/{task.total}, {left} left. {note}")


def with_progress(items: Iterable[Item], name: str, total: int) -> Iterator[Item]:
    with ProgressBar(name, total) as bar:
        for done, item in enumerate(items, 1):
            bar.update(done)
            yield item
