"""Measures set-jax against its peers. docs/benchmarks.md gives the method."""

import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from benchmarks import contestants, plan, report, timing, worker
from benchmarks.contestants import COMPARED, CONTESTANTS, JOBS, some
from benchmarks.plan import OURS, Options, Result, Size, Work

# `set-jax` has glibc keep freed memory, and that speeds the peers up too.
_ALLOCATOR = {"MALLOC_MMAP_THRESHOLD_": str(2**27), "MALLOC_TRIM_THRESHOLD_": str(2**34)}


def main(
    quick: Annotated[bool, Option("--quick", help="Under 10 minutes on two cores.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
    jobs: Annotated[str, Option(help=f"Some of {','.join(JOBS)}.")] = "",
    only: Annotated[str, Option(help=f"Some of {','.join(CONTESTANTS)}.")] = "",
    size: Annotated[Size | None, Option(help="By default base on a CPU, or else large.")] = None,
    model: Annotated[str | None, Option(help="A trained SET model, for every side.")] = None,
    random_weights: Annotated[bool, Option("--random-weights", help="Download none.")] = False,
    vocabulary: Annotated[
        str, Option(help="For random weights: a hub model, or a folder with T5's spiece.model.")
    ] = Options().vocabulary,
    dataset: Annotated[str, Option(help="As for `set-jax train`.")] = Options().dataset,
    large_batch: Annotated[int, Option(min=1, help="Its examples.")] = Options().large_batch,
    t5x_python: Annotated[str, Option(help="The Python that has T5X's needs.")] = sys.executable,
) -> None:
    """Runs each contestant in a process of its own, one at a time, and prints the results."""
    options = Options(size, quick, random_weights, model, vocabulary, dataset, large_batch)
    chosen, names = some(jobs, JOBS, "--jobs"), some(only, CONTESTANTS, "--only")
    with tempfile.TemporaryDirectory(prefix="set-jax-benchmark-") as scratch:
        try:
            summary = _run(options, chosen, names, Path(scratch), t5x_python)
        except timing.ProcessError as error:
            sys.exit(str(error))
    print(json.dumps(summary, indent=2) if as_json else report.markdown(summary))
    if as_json:
        print(report.markdown(summary), file=sys.stderr)
    if faults := report.faults(summary):
        sys.exit("\n".join(faults))


def _run(options: Options, jobs: list[str], names: list[str], folder: Path, t5x: str) -> dict:
    def step(kind: str, *arguments: str) -> timing.Cost:
        print(kind, *arguments, end=": ", file=sys.stderr, flush=True)
        environment = timing.own_caches(Path(tempfile.mkdtemp(dir=folder)))
        python, name = sys.executable, OURS if kind == "prepare" else arguments[0]
        if name != OURS:
            environment |= _ALLOCATOR
        if name == "t5x":
            paths = os.pathsep.join([str(timing.ROOT), os.environ["T5X_DIR"]])
            python, environment = t5x, environment | {"PYTHONPATH": paths}
        command = "-m", "benchmarks.worker", folder, kind, *arguments
        cost = timing.run_python(command, folder / "log", environment, python)
        print(f"{cost.wall_seconds:.0f} s", file=sys.stderr)
        return cost

    plan.write(folder / worker.OPTIONS, options)
    step("prepare", *(jobs or JOBS))
    work = plan.read(folder / plan.WORK, Work)
    jobs = jobs or list(COMPARED if work.on_cpu else JOBS)
    names = names or contestants.usual(work.on_cpu, options.quick)
    results: list[Result] = []
    rates, missing = [], {}
    for name, contestant in CONTESTANTS.items():  # We go first: the peers follow our answers.
        if reason := contestants.absence(name) or (name not in names and "not run"):
            missing[name] = reason
            continue
        own = contestants.jobs_of(name, jobs)
        setup = ["multiply"] * contestant.multiplies + ["convert"] * contestant.converts
        for kind in setup + own if own else ():
            try:
                cost = step(kind, name)
            except timing.ProcessError as error:  # The others' figures are still worth having.
                print(error, file=sys.stderr)
                missing[f"{name} {kind}"] = report.FAILED
                continue
            if kind == "multiply":
                rates.append(plan.read(folder / worker.OUTPUT, float))
            elif kind != "convert":
                for result in plan.read(folder / worker.OUTPUT, list[Result]):
                    result.peak_bytes = cost.peak_bytes
                    results.append(result)
                    print(f"  {report.progress(result)}", file=sys.stderr)
    if (answers := folder / plan.OUR_ANSWERS).exists():
        work.questions = plan.read(answers, plan.Questions)
    return report.summarise(work, results, max(rates, default=None), missing)


if __name__ == "__main__":
    typer.run(main)
