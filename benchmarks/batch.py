"""Checks that a batch job's memory is constant and its time linear: 10,000 procedures, 100,000.

uv run set-jax train --gin_file=propara_grid_tiny.gin --model_dir runs/tiny
uv run python -m benchmarks.batch runs/tiny [SMALL_COUNT]
"""

import json
import sys
import tempfile
from pathlib import Path

from benchmarks import corpus, timing

MOST_MEMORY, MOST_TIME = 1.2, 11  # Of the large job, as multiples of the small one.


def measure(model: str, count: int, folder: Path) -> timing.Cost:
    source, output = folder / f"{count}.jsonl", folder / str(count)
    corpus.write(source, count, "short")
    command = "-m", "set_jax", "track", source, f"--output={output}/", f"--model={model}"
    arguments = *command, "--gin.DECODING=likeliest"
    cost = timing.run_python(arguments, folder / "log", timing.own_caches(folder))
    parts = sorted(output.glob("part-*.jsonl"))
    ids = [int(json.loads(line)["id"]) for part in parts for line in part.read_bytes().splitlines()]
    if ids != list(range(count)):
        sys.exit(f"the job of {count:,} did not write each id once, in order")
    wall, cpu, peak = cost
    print(f"{count:,}: {wall:.1f} s, {cpu:.1f} s of CPU, {peak / 2**20:.0f} MiB", flush=True)
    return cost


def main(model: str, small_count: str = "10000") -> None:
    with tempfile.TemporaryDirectory() as scratch:
        # The first job only fills the cache of compiled programs.
        counts = int(small_count) // 10, int(small_count), int(small_count) * 10
        _, small, large = (measure(model, count, Path(scratch)) for count in counts)
    wall, cpu, memory = (after / before for before, after in zip(small, large, strict=True))
    print(f"Ten times the input: {wall:.1f} times the time, {cpu:.1f} CPU, {memory:.2f} memory")
    if memory > MOST_MEMORY or cpu > MOST_TIME:
        sys.exit(f"the bounds are {MOST_TIME} for CPU time and {MOST_MEMORY} for memory")


if __name__ == "__main__":
    main(*sys.argv[1:])
