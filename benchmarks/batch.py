"""Checks that a batch job's memory is constant and its time linear: 10,000 procedures, 100,000.

uv run set-jax train --gin_file=propara_grid_tiny.gin --model_dir runs/tiny
uv run python -m benchmarks.batch runs/tiny [SMALL_COUNT]
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

THINGS = ("water", "salt", "flour", "sand", "oil", "juice", "rice", "clay", "milk", "ash")
PLACES = ("pot", "jar", "bowl", "oven", "river", "tray", "sieve", "freezer")
VERBS = ("Pour", "Tip", "Move", "Drop")
MOST_MEMORY, MOST_TIME = 1.2, 11  # Of the large job, as multiples of the small one.


class Cost(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    peak_mebibytes: float


def write_corpus(path: Path, count: int) -> None:
    """Procedures of three to five steps and two entities. Each id is also a word in the text."""
    pick = random.Random(0)
    with path.open("w") as file:
        for number in range(count):
            things = pick.sample(THINGS, 2)
            steps = [
                f"{pick.choice(VERBS)} the {pick.choice(things)} into the {pick.choice(PLACES)}."
                for _ in range(pick.randint(2, 4))
            ]
            record = {"id": number, "steps": [*steps, f"Label it {number}."], "entities": things}
            file.write(json.dumps(record) + "\n")


def measure(model: str, count: int, folder: Path) -> Cost:
    corpus, output = folder / f"{count}.jsonl", folder / str(count)
    write_corpus(corpus, count)
    command = [sys.executable, "-m", "set_jax", "track", str(corpus), f"--output={output}/"]
    start = time.perf_counter()
    job = subprocess.Popen([*command, f"--model={model}", "--gin.DECODING=likeliest"])
    _, status, usage = os.wait4(job.pid, 0)
    cost = Cost(
        time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    )
    parts = sorted(output.glob("part-*.jsonl"))
    ids = [int(json.loads(line)["id"]) for part in parts for line in part.read_bytes().splitlines()]
    if status or ids != list(range(count)):
        sys.exit(f"the job of {count:,} did not write each id once, in order")
    print("{:,}: {:.1f} s, {:.1f} s of CPU, {:.0f} MiB".format(count, *cost), flush=True)
    return cost


def main(model: str, small_count: str = "10000") -> None:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["JAX_COMPILATION_CACHE_DIR"] = scratch
        os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
        # The first job only fills the cache of compiled programs.
        counts = int(small_count) // 10, int(small_count), int(small_count) * 10
        _, small, large = (measure(model, count, Path(scratch)) for count in counts)
    wall, cpu, memory = (after / before for before, after in zip(small, large, strict=True))
    print(f"Ten times the input: {wall:.1f} times the time, {cpu:.1f} CPU, {memory:.2f} memory")
    if memory > MOST_MEMORY or cpu > MOST_TIME:
        sys.exit(f"the bounds are {MOST_TIME} for CPU time and {MOST_MEMORY} for memory")


if __name__ == "__main__":
    main(*sys.argv[1:])
