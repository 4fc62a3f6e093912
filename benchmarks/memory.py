"""Compiles SET's programs for each size on its mesh, and prints what a device needs, in GiB.

uv run python -m benchmarks.memory [SIZE:DEVICES ...] [NAME=VALUE ...]

No weights are read or allocated. The devices are simulated CPUs, unless JAX_PLATFORMS names others.
"""

import os
import sys
from functools import partial
from typing import Any

import jax
import numpy as np
from jax.sharding import AbstractMesh, Mesh
from jax.stages import Traced

from set_jax import experiment as experiments
from set_jax.experiment import Experiment
from set_jax.mesh import batch_sharding, make_mesh, placed_like, shards
from set_jax.methods.set import answering
from set_jax.packing import SOURCE, round_up
from set_jax.t5.config import Architecture, Compute
from set_jax.t5.network import T5
from set_jax.training.step import Stint, TrainState, initial_state, updates

# Of PRETRAINED in each propara_SIZE.gin.
ARCHITECTURES = {
    "small": Architecture(512, 8, 64, 2048, 6, 6),
    "base": Architecture(768, 12, 64, 3072, 12, 12),
    "large": Architecture(1024, 16, 64, 4096, 24, 24),
    "3b": Architecture(1024, 32, 128, 16384, 24, 24),
    "11b": Architecture(
        4096, 64, 64, 10240, 24, 24, gated_gelu=True, tied_head=False, scaled_output=False
    ),
}
CASES = ("small:1", "base:1", "large:1", "3b:4", "3b:8", "11b:8", "11b:16")


def traced(
    experiment: Experiment, architecture: Architecture, mesh: Mesh | AbstractMesh
) -> tuple[TrainState, dict[str, Traced]]:
    """The shapes of the state, and the programs for a batch of inputs of the greatest length."""
    t5 = T5(architecture, Compute(experiment.dtype, experiment.dropout_rate, experiment.remat))
    key = jax.eval_shape(jax.random.key, 0)
    shapes = jax.eval_shape(lambda key: initial_state(experiment, mesh, t5.random_params(key)), key)
    state = placed_like(mesh, shapes)
    multiple = shards(mesh, "batch") * experiment.microbatches
    rows = round_up(experiment.batch_size, multiple)

    def axis(length: int, *names: str, stack: tuple[int, ...] = ()) -> dict[str, Any]:
        sharding = batch_sharding(mesh, len(stack))
        array = jax.ShapeDtypeStruct((*stack, rows, length), np.int32, sharding=sharding)
        return dict.fromkeys(("tokens", "segments", *names), array)

    lengths = {SOURCE: experiment.input_length, "target": experiment.target_length}
    batches = {name: axis(length, stack=(1,)) for name, length in lengths.items()}
    loss, stint = partial(answering.loss, t5), Stint(0, 1, batches, np.zeros(1))
    source = {SOURCE: axis(experiment.input_length)}
    table = axis(experiment.input_length, "to_end")
    choices = {"choices": table | {"starts": table["tokens"].update(dtype=bool)}}
    slots = answering.SLOTS
    return state, {
        "training": updates.trace(experiment, loss, state, {}, key, stint),
        "states": answering._score_states.trace(t5, state.params, np.arange(6), source, slots),
        "locations": answering._find_spans.trace(
            t5, experiment.target_length, state.params, source | choices, slots
        ),
    }


def gibibytes(program: Traced) -> tuple[float, float]:
    """Of the arguments, and in all."""
    use: Any = program.lower().compile().memory_analysis()
    made = use.output_size_in_bytes - use.alias_size_in_bytes + use.temp_size_in_bytes
    return use.argument_size_in_bytes / 2**30, (use.argument_size_in_bytes + made) / 2**30


def main(*arguments: str) -> None:
    pairs = (argument.split("=", 1) for argument in arguments if "=" in argument)
    settings = {name: experiments.parse_value(value) for name, value in pairs}
    cases = [case.split(":") for case in [a for a in arguments if "=" not in a] or CASES]
    jax.config.update("jax_platforms", os.environ.get("JAX_PLATFORMS", "cpu"))
    jax.config.update("jax_num_cpu_devices", max(int(count) for _, count in cases))
    print("| Size | Data, FSDP, tensor | Weights and optimizer | Training | Inference |")
    print("|---|---|---|---|---|")
    for size, count in cases:
        experiment = experiments.load([f"propara_{size}.gin"], settings)
        devices = jax.devices()[: int(count)]
        mesh = make_mesh(experiment.fsdp_shards, experiment.tensor_shards, devices)
        with jax.set_mesh(mesh):
            _, programs = traced(experiment, ARCHITECTURES[size], mesh)
            (state, training), *asking = map(gibibytes, programs.values())
        shape = ", ".join(map(str, mesh.devices.shape))
        inference = max(total for _, total in asking)
        print(f"| {size} | {shape} | {state:.1f} | {training:.1f} | {inference:.1f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
