"""How fast SeqIO yields a task's or mixture's examples: `python -m benchmarks.seqio_speed NAME`."""

import sys
import time
from itertools import islice

from set_jax.tasks.mixtures import Mixture

from set_jax import experiment

WARM_UP, TIMED = 1_000, 20_000


def main(name: str = "propara") -> None:
    examples = Mixture(experiment.load([], {"INPUT_LENGTH": 768}), "train", name).examples()
    list(islice(examples, WARM_UP))
    wall, cpu = time.perf_counter(), time.process_time()
    list(islice(examples, TIMED))
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    print(f"{name}: {TIMED / wall:,.0f} examples a second, {TIMED / cpu:,.0f} a CPU-second")


if __name__ == "__main__":
    main(*sys.argv[1:])
