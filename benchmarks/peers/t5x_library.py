"""T5X's network, decoding and training step, called without its scripts and their input pipeline.

That lets it train on our packed batches and answer in sorted ones, which its scripts cannot.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
import seqio
import tensorflow as tf
from jaxtyping import Float
from t5x import checkpoints, decoding, models, optimizers, train_state, trainer
from t5x.examples.t5 import network

from benchmarks.peers import base
from benchmarks.peers.base import Batch, Tokens
from benchmarks.plan import PARTS, Question, Result, Work
from set_jax import conversion
from set_jax.experiment import Experiment
from set_jax.packing import SOURCE, Example, ladder, round_up
from set_jax.t5.config import Architecture
from set_jax.t5.vocabulary import END, Vocabulary
from set_jax.training import step
from set_jax.training.batches import Batches

FOLDER = "t5x"
_LENGTH_STEP = 32  # Sources are padded to a multiple of this, as each shape is compiled.


def convert(source: Path, destination: Path, on_cpu: bool) -> None:
    conversion.convert(str(source), destination, "t5x")


def measure(name: str, job: str, work: Work, folder: Path) -> list[Result]:
    tf.config.set_visible_devices([], "GPU")
    if job == "set_train":
        new_trainer = partial(Trainer, folder / FOLDER / "state", work.architecture)
        return base.train(name, new_trainer, work, folder)
    return base.infer(name, Answerer(folder / FOLDER, work), work, folder)


class Answerer:
    batch_tokens = 1024
    compiles = True

    def __init__(self, folder: Path, work: Work) -> None:
        model, candidates = _model(work.architecture, 0.0), np.array(work.candidates)
        self._state, self._location = (_params(folder / part, "bfloat16") for part in PARTS)
        longest = max(each.answer_length for each in work.questions["location"])

        def states(params: Any, sources: jax.Array) -> jax.Array:
            start = np.zeros((len(sources), 1), np.int32)
            inputs = {"params": params}, sources, start, start + 1
            return model.module.apply(*inputs, enable_dropout=False)[:, 0, candidates]

        def places(params: Any, sources: jax.Array, steps: jax.Array, room: int) -> jax.Array:
            blank = np.zeros((len(sources), room), np.int32)
            batch = {"encoder_input_tokens": sources, "decoder_input_tokens": blank}
            greedy = {"temperature": 0.0, "max_decode_steps": steps}
            return model.predict_batch_with_aux(params, batch, decoder_params=greedy)[0]

        self._states, self._places = jax.jit(states), jax.jit(places, static_argnums=3)
        self._room = longest

    def states(self, batches: Sequence[Batch]) -> Float[np.ndarray, "question candidate"]:
        outputs = [self._states(self._state, sources) for sources in _shaped(batches)]
        return np.array(_unpadded(outputs, batches), np.float32)

    def places(self, batches: Sequence[Batch]) -> list[Tokens]:
        room = max(self._room, *(max(batch.steps) for batch in batches))
        outputs = [
            self._places(self._location, sources, max(batch.steps), room)
            for sources, batch in zip(_shaped(batches), batches, strict=True)
        ]
        return [row.tolist() for row in _unpadded(outputs, batches)]


class Trainer:
    def __init__(
        self,
        folder: Path,
        sizes: Architecture,
        examples: list[Question],
        experiment: Experiment,
        vocabulary: Vocabulary,
    ) -> None:
        def tokens(text: str) -> dict[str, np.ndarray]:
            return {"tokens": np.array([*vocabulary.encode(text), END], np.int32)}

        tokenised = [
            Example(each.key, {SOURCE: tokens(each.text), "target": tokens(each.answer)})
            for each in examples
        ]
        self._batches = Batches([tokenised], experiment.batch_size, experiment.random_seed, 1)
        model, rate = _model(sizes, experiment.dropout_rate), experiment.learning_rate
        optimizer = optimizers.OptaxWrapper(step.optimizer(experiment, rate))
        self._state = train_state.FlaxOptimTrainState(optimizer.create(_params(folder, "float32")))

        def update(state: Any, batch: dict[str, jax.Array]) -> tuple[Any, Any]:
            key = jax.random.fold_in(jax.random.PRNGKey(0), state.step)
            state, metrics = trainer.train_with_lr(state, batch, rate, key, model, None)
            return state, metrics["loss_per_nonpadding_target_token"].compute()

        self._update = jax.jit(update, donate_argnums=0)

    def batches(self, count: int) -> list[dict[str, np.ndarray]]:
        return [_features(self._batches[number]) for number in range(count)]

    def update(self, batches: Sequence[dict[str, np.ndarray]]) -> float:
        for batch in batches:
            self._state, loss = self._update(self._state, batch)
        jax.block_until_ready(self._state)
        return float(loss)


def _model(sizes: Architecture, dropout_rate: float) -> Any:
    config = network.T5Config(
        sizes.vocabulary_size,
        "bfloat16",
        sizes.width,
        sizes.heads,
        sizes.encoder_layers,
        sizes.decoder_layers,
        sizes.head_size,
        sizes.mlp_size,
        ("gelu", "linear") if sizes.gated_gelu else ("relu",),
        dropout_rate,
        logits_via_embedding=sizes.scaled_output,
    )
    # Its end is a row that names no token, so that an answer runs for as many steps as it is given.
    words = seqio.PassThroughVocabulary(sizes.vocabulary_size, eos_id=sizes.vocabulary_size - 1)
    return models.EncoderDecoderModel(
        network.Transformer(config), words, words, None, decode_fn=decoding.temperature_sample
    )


def _params(folder: Path, dtype: str) -> Any:
    params = checkpoints.load_t5x_checkpoint(str(folder / "checkpoint_0"))["target"]
    return jax.device_put(jax.tree.map(lambda array: np.asarray(array).astype(dtype), params))


def _features(packed: dict[str, dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    source, target = packed[SOURCE], packed["target"]
    follows = np.diff(target["segments"], prepend=0) == 0
    return {
        "encoder_input_tokens": source["tokens"],
        "encoder_segment_ids": source["segments"],
        "decoder_input_tokens": np.roll(target["tokens"], 1, axis=1) * follows,
        "decoder_target_tokens": target["tokens"],
        "decoder_segment_ids": target["segments"],
        "decoder_loss_weights": (target["segments"] > 0).astype(np.float32),
    }


def _shaped(batches: Sequence[Batch]) -> list[np.ndarray]:
    arrays = []
    for sources, _ in batches:
        length = round_up(max(map(len, sources)), _LENGTH_STEP)
        spare: list[Tokens] = [[]] * (ladder(len(sources)) - len(sources))
        arrays.append(base.padded([*sources, *spare], length).astype(np.int32))
    return arrays


def _unpadded(outputs: list[jax.Array], batches: Sequence[Batch]) -> list[np.ndarray]:
    pairs = zip(jax.device_get(outputs), batches, strict=True)
    return [row for rows, batch in pairs for row in rows[: len(batch.sources)]]
