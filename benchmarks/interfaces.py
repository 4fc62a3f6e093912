"""Times every command and `Tracker` on made-up procedures, start-up and compilation included."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from benchmarks import corpus, timing
from benchmarks.contestants import some
from results.markdown import table

_TRACKER = "import sys, set_jax; tracker = set_jax.Tracker.load(sys.argv[1])\n"
_TRACK_ALL = _TRACKER + "for grid in tracker.track_all(set_jax.read(sys.argv[2])): pass"
_TRACK_EACH = _TRACKER + "for p in set_jax.read(sys.argv[2]): tracker.track(p.steps, p.entities)"
_WRITE = """import sys, pathlib; from set_jax.data import jsonl; from set_jax.output import writers
writers.write(jsonl.read_grids(pathlib.Path(sys.argv[1])), sys.argv[2], pathlib.Path(sys.argv[3]))
"""
_FORMATS = ("table", "jsonl", "tsv", "csv", "html")
JOBS = (
    *("track-cold", "track", "track-batch", "track-find", "evaluate", "score", "train"),
    *("Tracker.track", "Tracker.track_all", *(f"write-{name}" for name in _FORMATS), "convert"),
)


def main(
    model: Annotated[str, Option(help="As for `set-jax track`.")] = "fast",
    counts: Annotated[str, Option(help="Numbers of procedures.")] = "1,100,10000",
    shapes: Annotated[str, Option(help=f"Some of {','.join(corpus.SHAPES)}.")] = "",
    jobs: Annotated[str, Option(help=f"Some of {','.join(JOBS)}.")] = "",
    gin_file: Annotated[str, Option(help="What `train` trains.")] = "propara_grid_tiny.gin",
    convert: Annotated[str, Option(help="What `convert` converts.")] = "google-t5/t5-small",
    limit: Annotated[float, Option(help="Seconds; a run expected to take more is skipped.")] = 300,
) -> None:
    """Prints a Markdown table of wall time and peak memory. Each run is a new process."""
    if not all(count.strip().isdigit() and int(count) for count in counts.split(",")):
        raise typer.BadParameter("give positive whole numbers", param_hint="--counts")
    numbers = sorted(set(map(int, counts.split(","))))
    chosen = some(jobs, JOBS, "--jobs") or JOBS
    cells: dict[str, list[str]] = {job: [] for job in JOBS if job in chosen}
    header = ["Job"]
    with tempfile.TemporaryDirectory(prefix="set-jax-benchmark-") as scratch:
        folder = Path(scratch)
        for shape in some(shapes, corpus.SHAPES, "--shapes") or corpus.SHAPES:
            earlier: dict[str, list[tuple[int, float]]] = {job: [] for job in cells}
            for count in numbers:
                header.append(f"{count:,} {shape}")
                commands = dict(_commands(folder, count, shape, model, gin_file, convert))
                for job, row in cells.items():
                    if job == "convert" and row:  # It reads no procedures.
                        row.append("")
                    elif (seconds := expected_seconds(earlier[job], count)) > limit:
                        row.append(f"not run: about {seconds / 60:,.0f} min")
                    else:
                        cost = _timed(job, commands[job], folder)
                        earlier[job].append((count, cost.wall_seconds))
                        row.append(f"{cost.wall_seconds:.1f} s, {cost.peak_bytes / 2**20:,.0f} MiB")
                        shown = f"{row[-1]}, {cost.cpu_seconds:.1f} s of CPU"
                        print(f"{job}, {header[-1]}: {shown}", file=sys.stderr)
    print(table(header, ([f"`{job}`", *row] for job, row in cells.items())))


def expected_seconds(earlier: list[tuple[int, float]], count: int) -> float:
    """On the line through the last two counts and their times; 0 if there are not two."""
    if len(earlier) < 2:
        return 0
    (fewer, shorter), (more, longer) = earlier[-2:]
    return longer + (longer - shorter) * (count - more) / (more - fewer)


def _commands(
    folder: Path, count: int, shape: str, model: str, gin_file: str, convert: str
) -> Iterator[tuple[str, tuple]]:
    """Writes the input, and yields each job's arguments to Python."""
    labelled, bare, out = folder / "test.jsonl", folder / "bare.jsonl", folder / "out"
    corpus.write(labelled, count, shape)
    corpus.write(bare, count, shape, with_entities=False)
    shutil.copyfile(labelled, folder / "train.jsonl")
    corpus.write(folder / "dev.jsonl", min(count, 10), shape)
    command, test = ("-m", "set_jax"), (f"--dataset={folder}", "--split=test")
    track = *command, "track", f"--model={model}"
    yield "track-cold", (*track, labelled, f"--output={out}/tracked.jsonl")
    yield "track", (*track, labelled, f"--output={out}/tracked.jsonl")
    yield "track-batch", (*track, labelled, f"--output={out}/parts/")
    yield "track-find", (*track, bare, f"--output={out}/tracked.jsonl")
    yield "evaluate", (*command, "evaluate", f"--model={model}", *test)
    yield "score", (*command, "score", labelled, *test)
    training = f"--gin_file={gin_file}", f"--gin.DATASET='{folder}'", "--gin.INPUT_LENGTH=2048"
    yield "train", (*command, "train", *training, f"--model_dir={out}/run")
    yield "Tracker.track", ("-c", _TRACK_EACH, model, labelled)
    yield "Tracker.track_all", ("-c", _TRACK_ALL, model, labelled)
    for name in _FORMATS:
        yield f"write-{name}", ("-c", _WRITE, labelled, name, out / f"written.{name}")
    yield "convert", (*command, "convert", convert, out / "converted", "--to=t5x")


def _timed(job: str, arguments: tuple, folder: Path) -> timing.Cost:
    """The jobs share compiled programs, as a user's runs do. `track-cold` finds none."""
    if job == "track-cold":
        shutil.rmtree(folder / "compiled", ignore_errors=True)
    shutil.rmtree(folder / "out", ignore_errors=True)
    try:
        return timing.run_python(arguments, folder / "log", timing.own_caches(folder / "compiled"))
    except timing.ProcessError as error:
        sys.exit(f"{job} failed: {error}")


if __name__ == "__main__":
    typer.run(main)
