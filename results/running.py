"""Trains a row's models, and records what they predict on test."""

import json
import os
import platform
from itertools import pairwise
from pathlib import Path
from statistics import median

import jax

from results import records
from results.rows import Row
from set_jax import Tracker, experiment, model_folder, runtime
from set_jax.data import datasets
from set_jax.inference import evaluation
from set_jax.progress import console
from set_jax.training import run, seeds


def measure(row: Row, folder: Path, count: int, again: bool) -> None:
    """Training resumes, and a finished run is not trained again."""
    if len(records.read(row.name)) >= count and not again:
        console.print(f"{row.name} is recorded already; --again measures it anew")
        return
    runtime.keep_freed_memory()
    runtime.configure_compiler()
    settings = row.experiment()
    if row.after:
        first = run.train(experiment.load([f"{row.after}.gin"]), folder / row.after)
        settings = row.experiment(PRETRAINED=str(first))
    if row.shipped:
        models = {settings.random_seed: model_folder.located(row.name)}
    else:
        models = seeds.train(settings, folder / row.name, count)
    for seed, model in models.items():
        record(row, seed, model)


def record(row: Row, seed: int, model: Path) -> None:
    gold = datasets.load(row.experiment().dataset, "test")
    grids = evaluation.predict(Tracker.load(model), gold)
    minutes = None if row.shipped else training_minutes(model.parent)
    records.add(row.name, records.Record.of(grids, seed, hardware(), minutes))


def training_minutes(run: Path) -> float:
    """The updates at their median pace, which leaves out compilation and any pause."""
    logs = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    seconds = 0.0
    for part in {log["part"] for log in logs}:
        own = [log for log in logs if log["part"] == part and "loss" in log]
        paces = [(b["time"] - a["time"]) / (b["step"] - a["step"]) for a, b in pairwise(own)]
        seconds += median(paces or [0]) * own[-1]["step"]
    return round(seconds / 60, 1)


def hardware() -> str:
    if jax.default_backend() != "cpu":
        return f"{jax.device_count()} x {jax.devices()[0].device_kind}"
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return f"{cores} x {platform.machine()} core"
