"""IEN and NCET: recurrent networks over frozen word vectors."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxtyping import PRNGKeyArray

from set_jax.errors import InputError
from set_jax.experiment import BUILT_IN_VECTORS
from set_jax.mesh import place_parameters
from set_jax.methods.base import Calibration, Method, Part, Weights
from set_jax.methods.ien import decoding, vectors
from set_jax.methods.ien.batches import Batches
from set_jax.methods.ien.loss import Loss
from set_jax.methods.ien.network import Network, Scores
from set_jax.methods.ien.paragraphs import Paragraph, Shape, paragraph_of, stack
from set_jax.methods.ien.reading import Reading, candidate_recall, gold_locations, learn_labels
from set_jax.packing import cut
from set_jax.procedure import Attention, Grid, Procedure, Track
from set_jax.scoring.report import headline_f1
from set_jax.t5 import adapters
from set_jax.t5.network import Params

PART = "ien"
TOGETHER = 32  # The most entities in one pass, and so the most that attend to each other.
# Prediction pads to these, doubled as need be: positions, entities, and the rest all together.
SMALLEST = Shape(96, 11, 4, 24, 24, 48)
ROWS = 4


class Ien(Method):
    @property
    def adapts_base(self) -> bool:
        return True

    def parts(self, train: Sequence[Grid], dev: Sequence[Grid]) -> list[Part]:
        experiment, labels = self.experiment, learn_labels(train)
        words, own_vectors = self._file_vectors
        base = self.rounded(self.initial_params(adapters.BASE, experiment.dtype))
        frozen = place_parameters(self.mesh, base | own_vectors)
        readings = [Reading(g.procedure, labels, gold_locations(g)) for g in train if g.tracks]
        if not readings:
            raise InputError("there is nothing to train on", experiment.dataset)
        tracks = (track for grid in train for track in grid.tracks)
        paragraphs = [
            self._labelled(paragraph, reading, [next(tracks) for _ in paragraph.actions.T])
            for reading, own in self._read(readings, frozen, words)
            for paragraph in own
        ]
        held_out = self._read([Reading(g.procedure, labels) for g in dev], frozen, words)
        network, seed = self._network(labels), experiment.random_seed

        def dev_score(params: Params) -> float:
            return headline_f1(dev, self._grids(network, params, held_out))

        toy = stack(paragraphs[:1], Shape.of(paragraphs[0]), 1)
        initial = {"network": jax.device_get(_random_params(network, jax.random.key(seed), toy))}
        batches = partial(Batches, paragraphs, network.cost, experiment.batch_size, seed)
        return [Part(PART, (), initial, Loss(network), dev_score, frozen, seed, batches)]

    def calibrate(
        self, weights: Weights, train: Sequence[Grid], dev: Sequence[Grid]
    ) -> Calibration:
        labels = learn_labels(train)
        recall = round(candidate_recall(train, labels), 4)
        return {"labels": labels, "train_candidate_recall": recall, "words": self._file_vectors[0]}

    def predict(
        self, weights: Weights, calibration: Calibration, procedures: Sequence[Procedure]
    ) -> list[Grid]:
        labels, params = calibration["labels"], weights[PART]
        read = self._read([Reading(p, labels) for p in procedures], params, calibration["words"])
        return self._grids(self._network(labels), params, read)

    @cached_property
    def _file_vectors(self) -> tuple[list[str], Params]:
        """The words of the file that WORD_VECTORS names, if it names one, and their table."""
        if self.experiment.word_vectors in BUILT_IN_VECTORS:
            return [], {}
        words, table = vectors.read_vec(Path(self.experiment.word_vectors).expanduser())
        return words, {vectors.TABLE: table.astype(self.experiment.dtype)}

    def _network(self, labels: Sequence[str]) -> Network:
        settings = self.experiment.network, self.experiment.hidden_size
        return Network(*settings, len(decoding.ACTIONS), len(labels), self.t5.compute)

    def _read(
        self, readings: Sequence[Reading], frozen: Params, words: Sequence[str]
    ) -> list[tuple[Reading, list[Paragraph]]]:
        limit = self.experiment.input_length
        for reading in readings:
            if (count := len(reading.words)) > limit:
                cause = f"is too long for the model: it has {count:,} words"
                raise reading.procedure.error(f"{cause}, and INPUT_LENGTH is {limit}")
        embedded = vectors.word_vectors(self, frozen, words, [each.words for each in readings])
        return [
            (reading, [paragraph_of(reading, group, own) for group in _groups(reading.procedure)])
            for reading, own in zip(readings, embedded, strict=True)
        ]

    def _labelled(
        self, paragraph: Paragraph, reading: Reading, tracks: Sequence[Track]
    ) -> Paragraph:
        actions = [decoding.gold_actions(track, self.scheme) for track in tracks]
        places = [[*map(reading.number, track.locations)] for track in tracks]
        return paragraph._replace(
            actions=np.array(actions, np.int32).T, places=np.array(places, np.int32).T
        )

    def _grids(
        self, network: Network, params: Params, read: Sequence[tuple[Reading, list[Paragraph]]]
    ) -> list[Grid]:
        paragraphs = [paragraph for _, own in read for paragraph in own]
        scores, grids = iter(self._scores(network, params["network"], paragraphs)), []
        for reading, _ in read:
            tracks: list[Track] = []
            maps: list[Attention] = []
            for group, own in zip(_groups(reading.procedure), scores, strict=False):
                decode = partial(decoding.decode, reading, self.scheme, np.array(own.transitions))
                tracks += map(
                    decode, group, own.actions[1:].swapaxes(0, 1), own.places.swapaxes(0, 1)
                )
                maps += _attention(reading, group, own)
            grids.append(Grid(reading.procedure, tuple(tracks), self.scheme, tuple(maps)))
        return grids

    def _scores(
        self, network: Network, params: Params, paragraphs: Sequence[Paragraph]
    ) -> list[Scores]:
        by_shape: dict[Shape, list[int]] = defaultdict(list)
        for index, paragraph in enumerate(paragraphs):
            by_shape[_rounded_up(Shape.of(paragraph))].append(index)
        found: dict[int, Scores] = {}
        for shape, indices in by_shape.items():
            rows = ROWS if network.cost(shape) < 4 * network.cost(SMALLEST) else 1
            for chosen in cut(indices, rows):
                batch = stack([paragraphs[index] for index in chosen], shape, rows)
                scores = jax.device_get(_apply(network, params, batch))
                for row, index in enumerate(chosen):
                    found[index] = scores.unpadded(row, Shape.of(paragraphs[index]))
        return [found[index] for index in range(len(paragraphs))]


def _groups(procedure: Procedure) -> list[Sequence[str]]:
    return cut(procedure.entities, TOGETHER)


def _rounded_up(shape: Shape) -> Shape:
    doublings = {
        axis: (-(-size // least) - 1).bit_length()
        for axis, size, least in zip(Shape._fields, shape, SMALLEST, strict=True)
    }
    own = {axis: doublings.pop(axis) for axis in ("positions", "entities")}
    rest = max(doublings.values())
    return Shape(*(least << own.get(axis, rest) for axis, least in SMALLEST._asdict().items()))


def _attention(reading: Reading, entities: Sequence[str], scores: Scores) -> Iterator[Attention]:
    """For each step, of the entities and of the candidates that the step mentions."""
    for step in range(1, len(scores.actions)):
        if scores.entity_attention is not None:
            weights = scores.entity_attention[step].tolist()
            yield Attention(step, "entities", entities, entities, weights)
        named = [number for number, own in enumerate(reading.candidates) if step in own]
        if scores.location_attention is not None and named:
            places = [reading.place(number, step).text for number in named]
            weights = scores.location_attention[step, named].tolist()
            yield Attention(step, "locations", places, entities, weights)


@partial(jax.jit, static_argnums=0)
def _apply(network: Network, params: Params, batch: Paragraph) -> Any:
    return network.apply({"params": params}, batch)


@partial(jax.jit, static_argnums=0)
def _random_params(network: Network, key: PRNGKeyArray, batch: Paragraph) -> Params:
    return network.init(key, batch)["params"]
