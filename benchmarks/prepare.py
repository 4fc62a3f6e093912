"""Writes the weights, in each contestant's format, and the questions that all of them get."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import jax
import msgspec

from benchmarks import plan
from benchmarks.plan import PARTS, Effort, Options, Question, Questions, Size, Work
from set_jax import experiment as experiments
from set_jax import model_folder
from set_jax.data import datasets
from set_jax.errors import InputError
from set_jax.experiment import Experiment
from set_jax.methods import windows
from set_jax.methods.base import Method
from set_jax.methods.grid.places import learn_labels
from set_jax.methods.registry import build_method
from set_jax.methods.set import decoding, merging, texts
from set_jax.methods.set.prompts import Prompts
from set_jax.model import Model
from set_jax.procedure import Grid
from set_jax.t5 import hf_checkpoint
from set_jax.t5.config import Architecture
from set_jax.t5.network import Params
from set_jax.t5.pretrained import Pretrained

# An untrained T5 does not know when to stop. A batch of gold answers takes about this many steps.
UNTRAINED_ANSWER_LENGTH = 4
T5_SIZES: dict[Size, Architecture] = {
    "tiny": Architecture(64, 4, 16, 128, 2, 1),
    "small": Architecture(512, 8, 64, 2048, 6, 6),
    "base": Architecture(768, 12, 64, 3072, 12, 12),
    "large": Architecture(1024, 16, 64, 4096, 24, 24),
}
_FLAN_CHANGES: dict[Size, dict[str, Any]] = {
    "tiny": {},
    "small": {"heads": 6, "mlp_size": 1024, "encoder_layers": 8, "decoder_layers": 8},
    "base": {"mlp_size": 2048},
    "large": {"mlp_size": 2816},
}


def set_experiment(options: Options, size: Size, **changes: Any) -> Experiment:
    return experiments.load([f"propara_{size}.gin"], {"DATASET": options.dataset} | changes)


def grid_experiment(options: Options, size: Size, **changes: Any) -> Experiment:
    flan = replace(T5_SIZES[size], **_FLAN_CHANGES[size], gated_gelu=True)
    settings = {"DATASET": options.dataset} | _random(options, flan) | changes
    return experiments.load([f"propara_grid_{size}.gin"], settings)


def method_of(experiment: Experiment, grids: Sequence[Grid]) -> Method:
    source = Pretrained(experiment.pretrained)
    architecture = experiment.random_architecture or source.architecture()
    return build_method(experiment, architecture, source.vocabulary(), grids[0].scheme)


def prepare(options: Options, jobs: Sequence[str], folder: Path) -> None:
    on_cpu = jax.default_backend() == "cpu"
    train, test = (datasets.load(options.dataset, split) for split in ("train", "test"))
    reach = windows.Reach.of([grid.procedure for grid in (*train, *test)])._asdict()
    set_model = options.model or str(folder / "set")
    if options.model:
        method, size, networks = _trained(options.model, options.size)
    else:
        size = options.size or ("base" if on_cpu else "large")
        changes = _random(options, T5_SIZES[size]) | {"TARGET_LENGTH": UNTRAINED_ANSWER_LENGTH}
        method = method_of(set_experiment(options, size, **changes), train)
        networks = dict.fromkeys(PARTS, method.initial_params())
        if "set_infer" in jobs:
            calibration = decoding.counted(train, method.scheme) | {"reach": reach}
            model_folder.save(Model(method, networks, calibration), Path(set_model))
    _export(method, networks, folder / "hf")

    grid_model = None if options.random_weights else plan.SHIPPED_GRIDS.get(size)
    if not grid_model and "grid_infer" in jobs:
        grid_model = str(folder / "grid")
        _save_untrained_grid(grid_experiment(options, size), train, reach, Path(grid_model))

    effort, prompts = _effort(on_cpu, size, options.quick), _prompts(method.experiment, method)
    every = [_questions(method, prompts, [grid], "all") for grid in test if grid.tracks]
    ranked = sorted(every, key=_tokens)
    sample = plan.spread(ranked, min(effort.procedures or len(ranked), len(ranked)))
    questions = {part: [each for own in sample for each in own[part]] for part in PARTS}
    for each in questions["state"]:
        each.answer_length = 1  # Its first token tells the state.
    work = Work(
        options,
        size,
        jax.devices()[0].device_kind,
        on_cpu,
        effort,
        method.t5.architecture,
        set_model,
        grid_model or "",
        [method.vocabulary.encode(target)[0] for target in prompts.state_targets],
        questions,
        procedures=_tokens(questions) * len(test) / sum(map(_tokens, every)),
        training_procedures=len(train),
    )
    plan.write(folder / plan.WORK, work)
    if any("train" in job for job in jobs):
        training = set_experiment(options, size)
        examples = _questions(method, _prompts(training, method), train, training.location_examples)
        plan.write(folder / plan.TRAINING, examples)


def _effort(on_cpu: bool, size: Size, quick: bool) -> Effort:
    if size == "tiny":  # Only a rehearsal.
        return Effort(3, 0, 1, 2)
    if on_cpu:
        return Effort(6, 4, 1, 4) if quick else Effort(18, 10, 10, 10)
    return Effort(None, 1, 20, 20) if quick else Effort(None, 3, 60, 60)


def _random(options: Options, sizes: Architecture) -> dict[str, Any]:
    if not options.random_weights:
        return {}
    return {"PRETRAINED": options.vocabulary, "RANDOM_ARCHITECTURE": asdict(sizes)}


def _trained(model: str, size: Size | None) -> tuple[Method, Size, dict[str, Params]]:
    """The weights are read as stored, before prediction rounds them."""
    folder = model_folder.located(model)
    folder = folder / model_folder.IN_RUN if (folder / model_folder.IN_RUN).is_dir() else folder
    scheme = model_folder.scheme(folder)
    experiment = experiments.load([folder / model_folder.GIN], {"FSDP_SHARDS": 1})
    if experiment.method != "set" or experiment.prompts == "process":
        raise InputError("is not a SET model that asks about one step at a time", model)
    shared = experiment.mixture_or_task_name
    sources = {part: Pretrained(str(folder if shared else folder / part)) for part in PARTS}
    architecture = sources["state"].architecture()
    size = size or min(T5_SIZES, key=lambda name: abs(T5_SIZES[name].width - architecture.width))
    method = build_method(experiment, architecture, sources["state"].vocabulary(), scheme)
    return method, size, {part: source.params() for part, source in sources.items()}


def _export(method: Method, networks: dict[str, Params], folder: Path) -> None:
    for part, params in networks.items():
        if part != "state" and params is networks["state"]:
            (folder / part).symlink_to("state")
            continue
        (folder / part).mkdir(parents=True)
        method.vocabulary.save(folder / part)
        hf_checkpoint.write(params, method.t5.architecture, folder / part)


def _save_untrained_grid(
    experiment: Experiment, train: Sequence[Grid], reach: dict[str, int], folder: Path
) -> None:
    method = method_of(msgspec.structs.replace(experiment, augment=False), train)
    weights = {part.name: part.initial | part.frozen for part in method.parts(train, [])}
    calibration = {"best": "risk", "labels": learn_labels(train), "reach": reach}
    model_folder.save(Model(method, weights, calibration), folder)


def _prompts(experiment: Experiment, method: Method) -> Prompts:
    return Prompts(experiment.prompts, experiment.num_states, method.scheme)


def _questions(method: Method, prompts: Prompts, grids: Sequence[Grid], taught: Any) -> Questions:
    tokens = method.vocabulary.phrase

    def question(grid: Grid, text: texts.Text, needed: bool = True) -> Question:
        entity, step, lead, context, answer = text
        length = len(tokens(lead)) + len(tokens(context)) + 1
        asked = grid.procedure.id, entity, step, f"{lead} {context}", length
        return Question(*asked, answer, len(tokens(answer)) + 1, needed)

    def is_needed(grid: Grid, text: texts.Text) -> bool:
        return text.step in merging.asked_steps(grid[text.entity].states, grid.scheme)

    return {
        "state": [question(g, text) for g in grids for text in texts.state_texts(g, prompts)],
        "location": [
            question(grid, text, is_needed(grid, text))
            for grid in grids
            for text in texts.location_texts(grid, prompts, taught)
        ],
    }


def _tokens(questions: Questions) -> int:
    return sum(each.length for own in questions.values() for each in own)
