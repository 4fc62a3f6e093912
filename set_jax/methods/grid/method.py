"""The grid model: one encoder pass reads a procedure and answers for every entity and step."""

from collections.abc import Iterator, Sequence
from functools import partial

import jax
import numpy as np
from jaxtyping import Array, PRNGKeyArray

from set_jax.mesh import place_parameters
from set_jax.methods.base import Calibration, Method, Part, Weights
from set_jax.methods.cells import CELL_STATES
from set_jax.methods.grid import reading, tracks
from set_jax.methods.grid.decoding import Evidence, Weighting
from set_jax.methods.grid.layout import Layout
from set_jax.methods.grid.loss import grid_loss
from set_jax.methods.grid.network import GridNetwork
from set_jax.methods.grid.places import learn_labels
from set_jax.packing import Batch, pack
from set_jax.procedure import Grid, Procedure, Scheme
from set_jax.scoring.report import headline_f1
from set_jax.t5 import adapters
from set_jax.t5.network import Params, variables

VERSIONS = 8  # Augmented versions of the training set, which the epochs take in turn.


class GridMethod(Method):
    @property
    def decodings(self) -> Sequence[str]:
        return tracks.KINDS

    def parts(self, train: Sequence[Grid], dev: Sequence[Grid]) -> list[Part]:
        experiment, labels = self.experiment, learn_labels(train)
        network = self._network(labels)
        self.layouts([grid.procedure for grid in dev], labels)  # Refuses one that is too long.
        layouts = self.layouts([grid.procedure for grid in train], labels)
        rank = experiment.adapter_rank
        base = self.initial_params(adapters.BASE, experiment.dtype if rank else "float32")
        encoder = {"encoder": base["encoder"]}
        frozen = place_parameters(
            self.mesh, self.rounded(base) if rank else {"embedding": base["embedding"]}
        )
        loss = partial(_loss, network, experiment.chain_loss, self.scheme)

        def dev_score(params: Params) -> float:
            return self._f1(dev, {"": params | frozen}, labels, "likeliest")

        def part(member: int) -> Part:
            seed = experiment.random_seed + member
            random = np.random.default_rng(seed) if experiment.augment else None
            versions = [
                [
                    e
                    for layout, grid in zip(layouts, train, strict=True)
                    for e in layout.passes(grid.tracks, random)
                ]
                for _ in range(VERSIONS if random else 1)
            ]
            initial = {adapters.COLLECTION: adapters.new(encoder, rank, seed)} if rank else encoder
            initial = initial | {"heads": self._new_heads(labels, seed)}
            return Part(f"grid{member + 1}", versions, initial, loss, dev_score, frozen, seed)

        return [part(member) for member in range(experiment.members)]

    def calibrate(
        self, weights: Weights, train: Sequence[Grid], dev: Sequence[Grid]
    ) -> Calibration:
        labels = learn_labels(train)
        scores = {kind: self._f1(dev, weights, labels, kind) for kind in tracks.KINDS}
        return {"dev_f1": scores, "best": max(scores, key=scores.__getitem__), "labels": labels}

    def predict(
        self, weights: Weights, calibration: Calibration, procedures: Sequence[Procedure]
    ) -> list[Grid]:
        return self._predict(procedures, weights, calibration["labels"], self.decoding(calibration))

    def layouts(self, procedures: Sequence[Procedure], labels: Sequence[str]) -> list[Layout]:
        return [
            Layout(each, labels, self.vocabulary, self.experiment, self.scheme)
            for each in procedures
        ]

    def evidence(
        self, weights: Weights, layouts: Sequence[Layout]
    ) -> Iterator[tuple[int, list[Evidence]]]:
        """Each layout's number and its entities' evidence, averaged over the members.

        A layout comes as soon as it is read, so that it can be decoded while the others are.
        """
        network = self._network(layouts[0].places.labels)
        own_passes = [list(layout.passes()) for layout in layouts]
        owners = [number for number, own in enumerate(own_passes) for _ in own]
        passes = [example for own in own_passes for example in own]
        yield from ((number, []) for number, own in enumerate(own_passes) if not own)
        found: list[dict[int, list[Evidence]]] = [{} for _ in layouts]
        members = [reading.read(network, self.mesh, params, passes) for params in weights.values()]
        for readings in zip(*members, strict=True):
            (index, *_), by_member = zip(*readings, strict=True)
            read = found[number := owners[index]]
            read[index] = list(map(Evidence.average, zip(*by_member, strict=True)))
            if len(read) == len(own_passes[number]):
                yield number, [entity for index in sorted(read) for entity in read[index]]

    def _predict(
        self, procedures: Sequence[Procedure], weights: Weights, labels: Sequence[str], kind: str
    ) -> list[Grid]:
        layouts = self.layouts(procedures, labels)
        grids = {
            number: tracks.decode(layouts[number].places, own, kind, Weighting())
            for number, own in self.evidence(weights, layouts)
        }
        return [grids[number] for number in range(len(layouts))]

    def _f1(
        self, gold: Sequence[Grid], weights: Weights, labels: Sequence[str], kind: str
    ) -> float:
        predicted = self._predict([grid.procedure for grid in gold], weights, labels, kind)
        return headline_f1(gold, predicted)

    def _network(self, labels: Sequence[str]) -> GridNetwork:
        states = len(CELL_STATES[self.scheme].names)
        return GridNetwork(self.t5.architecture, self.t5.compute, len(labels), states)

    def _new_heads(self, labels: Sequence[str], seed: int) -> Params:
        (toy,) = self.layouts([Procedure("toy", ("a",), ("a",))], labels)[0].passes()
        batch = pack([[toy]], {axis: toy.length(axis) for axis in toy.features})
        return jax.device_get(_random_heads(self._network(labels), jax.random.key(seed), batch))


def _loss(
    network: GridNetwork,
    chain_share: float,
    scheme: Scheme,
    params: Params,
    batch: Batch,
    key: PRNGKeyArray,
) -> tuple[Array, Array]:
    scores = network.bind(variables(params), rngs={"dropout": key})(batch)
    return grid_loss(scores, batch["cells"], chain_share, scheme)


@partial(jax.jit, static_argnums=0)
def _random_heads(network: GridNetwork, key: PRNGKeyArray, batch: Batch) -> Params:
    return network.init(key, batch)["params"]["heads"]
