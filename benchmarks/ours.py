"""Our side: `Tracker` and the training loop, with the product's defaults."""

import tempfile
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import jax
import jax.numpy as jnp
import msgspec
import numpy as np

from benchmarks import flops, plan, prepare, timing
from benchmarks.plan import OURS, Questions, Result, Work
from set_jax import Tracker, model_folder, runtime
from set_jax import experiment as experiments
from set_jax.data import datasets
from set_jax.experiment import Experiment
from set_jax.methods.base import Method, Part
from set_jax.methods.set.decoding import Decoder
from set_jax.methods.set.prompts import Prompts
from set_jax.procedure import Grid, Procedure
from set_jax.t5.vocabulary import FILE_NAME, Vocabulary
from set_jax.training import loop, run
from set_jax.training.logs import Logs

NEVER = 10**9


class _EnoughError(Exception):
    """Ends a training run before it scores dev and saves."""


class _Reading(NamedTuple):
    elapsed: float  # Since the process started.
    working: float  # The same, less the time that JAX was seen to trace and compile.


class _Clock:
    def __init__(self) -> None:
        self._compiling: list[tuple[float, float]] = []
        jax.monitoring.register_event_time_span_listener(self._note)

    def read(self) -> _Reading:
        elapsed = timing.since_start()
        return _Reading(elapsed, elapsed - timing.covered(self._compiling))

    def _note(self, event: str, start_time: float, end_time: float, **_: Any) -> None:
        if event.startswith("/jax/core/compile/"):
            self._compiling.append((start_time, end_time))


def measure(job: str, work: Work, folder: Path) -> list[Result]:
    runtime.keep_freed_memory()
    runtime.configure_compiler()
    result = _JOBS[job](work, folder)
    result.device_peak_bytes = (jax.devices()[0].memory_stats() or {}).get("peak_bytes_in_use")
    return [result]


def multiplier(size: int) -> Callable[[], object]:
    matrix = jax.random.normal(jax.random.key(0), (size, size), jnp.bfloat16)
    multiply = jax.jit(lambda a, b: jnp.matmul(a, b, preferred_element_type=jnp.float32))
    return lambda: multiply(matrix, matrix).block_until_ready()


def set_infer(work: Work, folder: Path) -> Result:
    """Leaves the peers a list of the location questions that we asked, and of our answers."""
    gold = {grid.procedure.id: grid for grid in datasets.load(work.options.dataset, "test")}
    sample = [gold[id].procedure for id in _ids(work)]
    states: dict[str, list[float]] = {}
    asked: dict[tuple[str, str], list[int]] = {}
    decode = Decoder.states

    def watched(decoder: Decoder, scores: Any, procedure: Procedure, entity: str) -> list[str]:
        chosen = decode(decoder, scores, procedure, entity)
        if not work.options.model:  # An untrained model's states would call for other questions.
            chosen = list(gold[procedure.id][entity].states)
        asked[procedure.id, entity] = decoder.asked_steps(chosen)
        for step, row in enumerate(scores.tolist(), 1):
            states[f"{procedure.id}/{entity}/{step}"] = row
        return chosen

    with patch.object(Decoder, "states", watched):
        first, seconds, grids = _tracking(work, work.set_model, sample)
    answered = _answered(work, folder, {grid.procedure.id: grid for grid in grids}, asked)
    plan.write(folder / plan.OUR_ANSWERS, answered)
    places = [each for each in answered["location"] if each.needed]
    operations = flops.answering(work.architecture, [*answered["state"], *places])
    result = Result("set_infer", OURS, work.procedures / seconds, operations / seconds, first)
    result.states, result.places = states, {each.key: each.answer for each in places}
    return result


def grid_infer(work: Work, folder: Path) -> Result:
    procedures = [grid.procedure for grid in datasets.load(work.options.dataset, "test")]
    procedures.sort(key=lambda procedure: procedure.id != _ids(work)[0])
    first, seconds, _ = _tracking(work, work.grid_model, procedures)
    method: Any
    method, _, calibration = model_folder.load(work.grid_model, {})
    operations = sum(
        flops.encoder(method.t5.architecture, example.length())
        for layout in method.layouts(procedures, calibration["labels"])
        for example in layout.passes()
    )
    return Result("grid_infer", OURS, len(procedures) / seconds, operations / seconds, first)


def set_train(work: Work, folder: Path) -> Result:
    return _set_training("set_train", work, folder)


def large_batch_train(work: Work, folder: Path) -> Result:
    """The state model alone: the location model's share of the matrix rate is much the same."""
    work.effort.warm_updates = min(work.effort.warm_updates, 10)
    work.effort.timed_updates = min(work.effort.timed_updates, 20)
    batch = work.options.large_batch
    return _set_training("large_batch_train", work, folder, 1, BATCH_SIZE=batch)


def grid_train(work: Work, folder: Path) -> Result:
    experiment = prepare.grid_experiment(work.options, work.size, ADAPTER_RANK=None)
    work.effort.warm_updates *= 2  # Its updates are short.
    work.effort.timed_updates *= 2
    method, parts, first, seconds = _training(work, experiment)
    sizes = method.t5.architecture
    operations = sum(flops.encoder(sizes, e.length()) for p in parts for e in p.versions[0])
    rates = work.training_procedures / seconds, flops.TRAINING * operations / seconds
    return Result("grid_train", OURS, *rates, first)


def grid_run(work: Work, folder: Path) -> Result:
    """All of `set-jax train` on the grid model's own gin file, less the time spent compiling."""
    experiment = prepare.grid_experiment(work.options, work.size)
    clock, logged = _Clock(), []
    start = clock.read()
    with patch.object(Logs, "write", lambda *_: logged.append(clock.read())):
        run.train(experiment, folder / "grid_run")
    end = clock.read()
    details = {
        "training_seconds": logged[-1].working - start.working,
        "whole_seconds": end.working - start.working,
        "compiling_seconds": end.elapsed - end.working,
    }
    return Result("grid_run", OURS, 0, 0, logged[0].elapsed, details=details)


def _ids(work: Work) -> list[str]:
    return list(dict.fromkeys(each.procedure for each in work.questions["state"]))


def _tracking(
    work: Work, model: str, procedures: list[Procedure]
) -> tuple[float, float, list[Grid]]:
    """The time to the first procedure's grid, that of a compiled pass over all, and their grids."""
    tracker = Tracker.load(model)
    list(tracker.track_all(procedures[:1]))
    first = timing.since_start()
    grids = list(tracker.track_all(procedures))
    seconds = timing.seconds_of(lambda: list(tracker.track_all(procedures)), work.effort.seconds)
    return first, seconds, grids


def _answered(
    work: Work, folder: Path, grids: Mapping[str, Grid], asked: Mapping[tuple[str, str], list[int]]
) -> Questions:
    vocabulary = Vocabulary(folder / "hf" / "location" / FILE_NAME)
    limit = NEVER if work.options.model else prepare.UNTRAINED_ANSWER_LENGTH
    for each in work.questions["location"]:
        each.needed = each.step in asked[each.procedure, each.entity]
        if each.needed:
            place = grids[each.procedure][each.entity].locations[each.step]
            each.answer = Prompts().location_target(place)
            each.answer_length = min(len(vocabulary.encode(each.answer)) + 1, limit)
    return work.questions


def _set_training(job: str, work: Work, folder: Path, count: int = 2, **changes: Any) -> Result:
    changes |= {"PRETRAINED": str(folder / "hf" / "state"), "RANDOM_ARCHITECTURE": None}
    experiment = prepare.set_experiment(work.options, work.size, **changes)
    _, parts, first, seconds = _training(work, experiment, count)
    examples = plan.read(folder / plan.TRAINING, Questions)
    operations = sum(flops.answering(work.architecture, examples[part.name]) for part in parts)
    rate = work.training_procedures / seconds if count == len(examples) else 0
    return Result(job, OURS, rate, flops.TRAINING * operations / seconds, first)


def _training(
    work: Work, experiment: Experiment, count: int | None = None
) -> tuple[Method, list[Part], float, float]:
    """Also returns the time to the first loss, and that of an epoch of the first `count` parts."""
    warm, timed = work.effort.warm_updates, work.effort.timed_updates
    periods = {"EVAL_PERIOD": NEVER, "CHECKPOINT_PERIOD": None, "TRAIN_STEPS": NEVER}
    periods["LOG_PERIOD"] = int(np.gcd(warm, experiment.log_period))
    experiment = experiments.load([], msgspec.to_builtins(experiment) | periods)
    train = datasets.load(experiment.dataset, "train")
    method = prepare.method_of(experiment, train)
    parts = method.parts(train, [])[:count]
    firsts, seconds = [], 0.0
    for part in parts:
        times = _logged_times(method, part, warm + timed)
        firsts.append(min(times.values()).elapsed)
        updates = -(-len(part.versions[0]) // experiment.batch_size)
        seconds += updates * (times[warm + timed].working - times[warm].working) / timed
    return method, parts, firsts[0], seconds


def _logged_times(method: Method, part: Part, updates: int) -> dict[int, _Reading]:
    """The loop logs a loss only once the device has finished that update."""
    clock, times = _Clock(), {}

    def note(logs: Logs, step: int, metrics: object) -> None:
        times[step] = clock.read()
        if step >= updates:
            raise _EnoughError

    with (
        tempfile.TemporaryDirectory() as scratch,
        patch.object(Logs, "write", note),
        suppress(_EnoughError),
    ):
        loop.train_part(method.experiment, method.mesh, part, Path(scratch))
    return times


_JOBS = {
    job.__name__: job
    for job in (set_infer, grid_infer, set_train, grid_train, large_batch_train, grid_run)
}
