"""Clocks, and processes whose time and memory are measured."""

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
_STARTED = "BENCHMARK_STARTED"


class Cost(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    peak_bytes: int


class ProcessError(Exception):
    """Holds the end of what the process printed."""


def run_python(
    arguments: Sequence[object],
    log: Path,
    environment: Mapping[str, str],
    python: str = sys.executable,
) -> Cost:
    """Waits for a new process. Its peak memory is at least this one's, so keep this one small."""
    paths = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    start = time.time()
    variables = {**os.environ, "PYTHONPATH": paths, _STARTED: str(start), **environment}
    with (
        log.open("w") as file,
        subprocess.Popen(
            [python, *map(str, arguments)], stdout=file, stderr=file, env=variables
        ) as process,
    ):
        _, status, usage = os.wait4(process.pid, 0)
    if code := os.waitstatus_to_exitcode(status):
        raise ProcessError(f"{log.read_text(errors='replace')[-3000:]}(exit status {code})")
    unit = 1 if sys.platform == "darwin" else 1024
    return Cost(time.time() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * unit)


def own_caches(folder: Path) -> dict[str, str]:
    """The variables that keep compiled programs in `folder`."""
    return {
        "JAX_COMPILATION_CACHE_DIR": str(folder / "jax"),
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
        "TORCHINDUCTOR_CACHE_DIR": str(folder / "torch"),
    }


def since_start() -> float:
    """Seconds since `run_python` started this process."""
    return time.time() - float(os.environ[_STARTED])


def seconds_of(work: Callable[[], object], at_least: float) -> float:
    """The median time of as many calls as fill `at_least` seconds."""
    times: list[float] = []
    while not times or sum(times) < at_least:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times)


def covered(spans: Iterable[tuple[float, float]]) -> float:
    """The time that lies in any of the spans, which may overlap."""
    total, reached = 0.0, float("-inf")
    for start, end in sorted(spans):
        total += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return total


def matrix_rate(multiplier: Callable[[int], Callable[[], object]], on_cpu: bool) -> float:
    """The best operations a second of a finished product of two square matrices."""
    rates = []
    for size in (1024, 2048) if on_cpu else (8192, 16384):
        multiply = multiplier(size)
        multiply()
        rates.append(2 * size**3 / seconds_of(multiply, 0.3))
    return max(rates)
