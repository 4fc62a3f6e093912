"""Times one model through the command line and through Python, start-up included.

uv run python -m benchmarks.interfaces MODEL
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import set_jax
from set_jax.data import propara

TEA = Path(__file__).parents[1] / "examples" / "tea.txt"
ENTITIES = ["water", "tea bag", "tea"]


def time_command(name: str, *arguments: str | Path) -> None:
    start = time.perf_counter()
    command = [sys.executable, "-m", "set_jax", *arguments]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"{name} failed")
    print(f"{name}: {time.perf_counter() - start:.2f} s, {usage.ru_maxrss / 2**20:.2f} GiB")


def warm_seconds(work: Callable[[], object], repeats: int) -> float:
    """The median, leaving out a first call that compiles."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times[1:])


def main(model: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["JAX_COMPILATION_CACHE_DIR"] = scratch
        os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
        track = "track", TEA, "--model", model, "--entities", ",".join(ENTITIES)
        time_command("track one procedure, compiling", *track)
        time_command("track one procedure, compiled", *track)
        dev, predictions = ("--dataset", "propara", "--split", "dev"), Path(scratch, "dev.tsv")
        time_command(
            "evaluate dev, compiling", "evaluate", *dev, "--model", model, "--output", predictions
        )
        time_command("score dev", "score", predictions, *dev)

        tracker = set_jax.Tracker.load(model)
        steps = next(set_jax.read(TEA)).steps
        print(f"Tracker.track: {warm_seconds(lambda: tracker.track(steps, ENTITIES), 5):.3f} s")
        procedures = [grid.procedure for grid in propara.load("dev")]
        seconds = warm_seconds(lambda: list(tracker.track_all(procedures)), 2)
        print(f"Tracker.track_all: {len(procedures) / seconds:.1f} procedures a second")


if __name__ == "__main__":
    main(*sys.argv[1:])
